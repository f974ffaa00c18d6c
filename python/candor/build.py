"""Finds the guard's library for the torch that is loaded, and compiles it if there is none."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

PACKAGE = Path(__file__).resolve().parent
LAYERS = ("diag", "rules", "guard")
OLDEST_TORCH = (2, 10)
FLAGS = ["-std=c++20", "-O2", "-DNDEBUG", "-DFMT_HEADER_ONLY", "-w", "-shared", "-fPIC", "-fvisibility=hidden"]


class GuardUnavailableError(RuntimeError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"the guard cannot be loaded: {cause}; {fix}")
        self.cause, self.fix = cause, fix


def libtorch() -> Path:
    """Resolves the path, because conda's Python package holds only a link to libtorch."""
    return Path(torch.__file__).with_name("lib").joinpath("libtorch_cpu.so").resolve()


def source_folder() -> Path:
    installed = PACKAGE / "src"
    return installed if installed.is_dir() else PACKAGE.parents[1] / "src"


def prebuilt_library() -> Path | None:
    """Returns the library that was built with the candor program, if it was built for this torch."""
    folder = os.environ.get("CANDOR_GUARD_PREBUILT")
    if not folder or not Path(folder, "guard.so").exists():
        return None
    version, path = Path(folder, "guard.torch").read_text().splitlines()
    is_same = Path(path).resolve() == libtorch() and torch.__version__.split("+")[0] == version
    return Path(folder, "guard.so") if is_same else None


def cached_library() -> Path:
    digest = hashlib.sha256(ascii((str(libtorch()), torch.version.git_version, FLAGS)).encode())
    for layer in LAYERS:
        for source in sorted(file for file in (source_folder() / layer).iterdir() if file.suffix in (".h", ".cpp")):
            digest.update(source.read_bytes())
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("CANDOR_CACHE") or home / "candor")
    return cache / "guard" / f"torch-{torch.__version__}-{digest.hexdigest()[:16]}.so"


def compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for command in [named] if named else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    cause = f"CXX names {named[0]!r}, which is not there" if named else "there is no C++ compiler"
    raise GuardUnavailableError(cause, "install g++ 11 or later, or name a compiler in CXX")


def compile_to(library: Path) -> None:
    command = compiler()
    print(f"candor: compiling the guard for torch {torch.__version__}; this takes a minute, once", file=sys.stderr)
    root = libtorch().parents[1]
    log = library.with_suffix(".log")
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        sources = sorted(file for layer in LAYERS for file in (source_folder() / layer).glob("*.cpp"))
        unit = Path(scratch, "guard.cpp")  # A unity build parses torch's headers only once.
        unit.write_text("".join(f'#include "{file.parent.name}/{file.name}"\n' for file in sources))
        Path(scratch, "pages.inc").touch()  # `candor explain` is not part of the guard
        command += [*FLAGS, f"-I{scratch}", f"-I{source_folder()}", "-isystem", str(root / "include"), str(unit)]
        command += [f"-L{root / 'lib'}", "-lc10", "-ltorch_cpu", "-o", f"{scratch}/guard.so"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode != 0:
            log.write_bytes(shlex.join(command).encode() + b"\n" + done.stdout + done.stderr)
            raise GuardUnavailableError(f"{command[0]} fails, as {log} shows", "name g++ 11 or later in CXX")
        Path(scratch, "guard.so").replace(library)


def find_library() -> Path:
    if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_TORCH:
        raise GuardUnavailableError(f"torch is {torch.__version__}", "install torch 2.10 or later")
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        raise GuardUnavailableError("this Python runs without the GIL", "set PYTHON_GIL=1")
    library = prebuilt_library() or cached_library()
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with open(library.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Several ranks may start at once.
            if not library.exists():
                compile_to(library)
    return library
