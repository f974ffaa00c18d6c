"""Precompiles the heavy headers that many sources share, which halves clang-tidy's time on them."""

import subprocess
from collections import defaultdict
from concurrent.futures import Executor, Future
from pathlib import Path

HEAVY_HEADERS = ("ATen/core/Tensor.h", "nlohmann/json.hpp", "gmock/gmock.h", "fmt/format.h")
LEAST_SHARERS = 4


def heavy_headers_among(inputs: list[str]) -> tuple[str, ...]:
    return tuple(name for name in HEAVY_HEADERS if any(path.endswith(f"/{name}") for path in inputs))


def precompile(command: list[str], headers: tuple[str, ...], output: Path) -> bool:
    """With the flags of `command`, and with its GCC's own headers, as clang-tidy would take them."""
    gcc = command[0]
    target, sysroot = (
        subprocess.check_output([gcc, ask], text=True).strip() for ask in ("-dumpmachine", "-print-sysroot")
    )
    source = output.with_suffix(".h")
    source.write_text("".join(f"#include <{name}>\n" for name in ("algorithm", "filesystem", "map", *headers)))
    clang = ["clang++-22", "--no-default-config", f"--target={target}", f"--sysroot={sysroot}"]
    clang += [f"--gcc-toolchain={Path(gcc).parents[1]}", *command[1 : command.index("-o")]]
    clang += ["-fpch-instantiate-templates", "-x", "c++-header", str(source), "-o", str(output)]
    return subprocess.run(clang, capture_output=True, check=False).returncode == 0


def precompiled_headers(
    commands: dict[Path, list[str]], inputs: dict[Path, list[str]], folder: Path, pool: Executor
) -> dict[Path, Path]:
    """The file in `folder` to include first, for each source that gains from one."""
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[Path]] = defaultdict(list)
    for source, command in commands.items():
        if headers := heavy_headers_among(inputs.get(source, [])):
            language = tuple(flag for flag in command if flag.startswith(("-O", "-f", "-std", "-pthread")))
            groups[headers, language].append(source)
    jobs: list[tuple[list[Path], Path, Future[bool]]] = []
    for (headers, _), sources in groups.items():
        if len(sources) >= LEAST_SHARERS:
            output = folder / f"{len(jobs)}.pch"
            plainest = min((commands[source] for source in sources), key=len)
            jobs.append((sources, output, pool.submit(precompile, plainest, headers, output)))
    return {source: output for sources, output, job in jobs if job.result() for source in sources}
