"""Runs clang-tidy in parallel, skipping each file whose inputs have passed before, in this clone or another."""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from precompile import precompiled_headers

TIDY = ("clang-tidy", "--quiet", "--config-file=.clang-tidy")


@functools.cache
def content_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def read_commands(build: Path) -> dict[Path, list[str]]:
    """The arguments that each source is compiled with, free of the quoting that depends on the clone's path."""
    commands: dict[Path, list[str]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        commands[Path(entry["file"]).resolve()] += shlex.split(entry["command"])
    return dict(commands)


def unity_files(units: list[Path]) -> dict[Path, list[Path]]:
    """For each source that CMake compiles together with others, the files that include it."""
    found: dict[Path, list[Path]] = defaultdict(list)
    for unit in units:
        if unit.parent.name == "Unity":
            for source in re.findall(r'^#include "(.+)"', unit.read_text(), re.MULTILINE):
                found[Path(source).resolve()].append(unit)
    return dict(found)


def scan_inputs(build: Path, jobs: int) -> dict[Path, list[str]]:
    """Each source and every header that it reads, the system's too. One that can't be preprocessed is left out."""
    database = f"-compilation-database={build / 'compile_commands.json'}"
    command = ["clang-scan-deps", database, "-format=experimental-full", "-j", str(jobs)]
    scan = subprocess.run(command, capture_output=True, text=True, check=False)
    if not scan.stdout:
        sys.exit(f"clang-scan-deps failed: {scan.stderr}")
    inputs: dict[Path, list[str]] = defaultdict(list)
    for unit in json.loads(scan.stdout)["translation-units"]:
        for step in unit["commands"]:
            inputs[Path(step["input-file"]).resolve()] += step["file-deps"]
    return dict(inputs)


class Checker:
    def __init__(self, build: Path, cache: Path, jobs: int) -> None:
        self.build = build
        self.cache = cache
        self.commands = read_commands(build)
        self.inputs = scan_inputs(build, jobs)
        about = subprocess.check_output([*TIDY, "--version"], text=True)
        self.version = [line for line in about.splitlines() if "version" in line]  # others describe the host
        self.configuration = subprocess.check_output([*TIDY, "--dump-config"], text=True)

    def pass_marker(self, source: Path) -> Path | None:
        """The file whose presence says that these very inputs passed."""
        if source not in self.inputs:
            return None
        contents = [f"{path} {content_digest(path)}" for path in self.inputs[source]]
        text = "\0".join([*TIDY, *self.version, self.configuration, *self.commands[source], *contents])
        text = text.replace(str(self.build), "BUILD").replace(f"{Path.cwd()}/", "ROOT/")
        return self.cache / hashlib.sha256(text.encode()).hexdigest()

    def unchanged(self, source: Path) -> bool:
        return all(content_digest(path) == content_digest.__wrapped__(path) for path in self.inputs[source])

    def check(self, source: Path, marker: Path | None, header: Path | None) -> bool:
        if source not in self.commands:
            print(f"{source}: no CMake target builds this file", flush=True)
            return False
        extra = ["--extra-arg=-include-pch", f"--extra-arg={header}"] if header else []
        done = subprocess.run([*TIDY, *extra, "-p", self.build, source], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(f"{done.stdout}{done.stderr}{source}: clang-tidy ended with status {done.returncode}", flush=True)
        elif marker and self.unchanged(source):  # after an edit meanwhile, it is other inputs that passed
            marker.touch()
        return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that records what has passed")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("sources", type=Path, nargs="+")
    args = parser.parse_args()

    args.cache.mkdir(parents=True, exist_ok=True)
    checker = Checker(args.build.resolve(), args.cache, args.jobs)
    unities = unity_files(list(checker.commands))
    units = [unit for source in map(Path.resolve, args.sources) for unit in unities.get(source, [source])]
    markers = {unit: checker.pass_marker(unit) for unit in dict.fromkeys(units)}
    pending = {source: marker for source, marker in markers.items() if not (marker and marker.exists())}
    print(f"clang-tidy: {len(pending)} to check, {len(markers) - len(pending)} passed before", flush=True)
    commands = {source: command for source, command in checker.commands.items() if source in pending}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        headers = precompiled_headers(commands, checker.inputs, Path(folder), pool)
        passed = list(pool.map(checker.check, pending, pending.values(), map(headers.get, pending)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
