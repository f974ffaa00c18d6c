"""Compiles each source of candor that uses libtorch against another version's headers, and keeps no object."""

import argparse
import functools
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def compiles(headers: Path, entry: dict[str, str]) -> bool:
    compiler, *words = shlex.split(entry["command"])
    first = [f"-isystem{folder}" for folder in (headers, headers / "torch/csrc/api/include")]
    command = [compiler, *first, *words, "-fsyntax-only"]
    return subprocess.run(command, cwd=entry["directory"], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("headers", type=Path, help="the other version's include folder")
    args = parser.parse_args()

    entries = [
        entry
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if "torch/csrc/api" in entry["command"]
        and Path(entry["output"]).relative_to(args.build).parts[0] == "src"
        and not any(kind in entry["output"] for kind in ("_test.dir/", "box_kernels.dir/"))
    ]
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(functools.partial(compiles, args.headers), entries))
    print(f"{sum(passed)} of {len(passed)} compile against {args.headers}")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
