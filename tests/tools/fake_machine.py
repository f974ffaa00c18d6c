"""A copy of ./dev on a machine whose solvers, GPU and build tools are scripts that only record their calls."""

import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BASICS = """
bash cat chmod cp dirname env flock grep mkdir mktemp nice nproc readlink realpath rm sed
sha256sum sleep sort touch uname
"""

CMAKE = """
while [[ $1 != -B ]]; do shift; done
touch "$2/CMakeCache.txt" "$2/build.ninja"
env >"$2/variables"
"""
NINJA = """
cat >/dev/null
echo "[1/1] Linking"
mkdir -p bin
printf '#!/bin/sh\\necho candor "$@"\\n' >bin/candor
chmod +x bin/candor
"""


class Machine:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checkout = folder / "my checkout"
        self.bin = folder / "bin"
        self.template = folder / "template"  # what a solver installs
        self.log = folder / "calls"
        self.variables = {"PATH": str(self.bin), "HOME": str(folder / "home")}

        shutil.copytree(ROOT / "tools", self.checkout / "tools")
        shutil.copytree(ROOT / ".ci", self.checkout / ".ci")
        for name in ("dev", "environment.yml"):
            shutil.copy(ROOT / name, self.checkout)
        self.bin.mkdir()
        for name in BASICS.split():
            (self.bin / name).symlink_to(shutil.which(name))
        self.log.touch()
        (self.template / "lib/python3.12/site-packages").mkdir(parents=True)
        for name, body in {"cmake": CMAKE, "ninja": NINJA, "ctest": "", "python": ""}.items():
            self.add_program(self.template / "bin" / name, body)

    def add_program(self, path: Path | str, body: str = "") -> None:
        """A bare name goes on the PATH."""
        path = self.bin / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#!/usr/bin/env bash\necho "{path.name} $*" >>{shlex.quote(str(self.log))}\n{body}\n')
        path.chmod(0o755)

    def install_into(self, prefix: str) -> str:
        return f'cp -rT {shlex.quote(str(self.template))} "{prefix}"'

    def add_solver(self, name: Path | str = "micromamba", then: str = "") -> None:
        self.add_program(name, f"while [[ $1 != --prefix ]]; do shift; done\n{self.install_into('$2')}\n{then}")

    def add_gpus(self, *lines: str) -> None:
        self.add_program("nvidia-smi", "\n".join(f"echo '{line}'" for line in lines))

    def calls(self, program: str) -> list[str]:
        return [line for line in self.log.read_text().splitlines() if line.startswith(f"{program} ")]

    def dev(self, *arguments: str, stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.checkout / "dev", *arguments],
            cwd=self.folder,
            env=self.variables | variables,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
