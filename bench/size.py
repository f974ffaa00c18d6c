"""Measures how time and memory grow with the data and with the steps. docs/size.md has the method.

It needs 12 GB under the temporary folder, and leaves nothing there. It exits with 1 if a figure misses its bound.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import large_data
from metered import candor
from workloads import WORKLOADS

Writer = Callable[[Path, int], str]
MB = 1e6
FEW = 240
STEPS = 10_000
SETTLING_SECONDS = 2  # candor caches nothing of a file that is newer

LARGE: dict[str, tuple[Writer, int]] = {
    "clips": (large_data.write_clips, 250_000),
    "voc": (large_data.write_voc, 120_000),
    "coco": (large_data.write_coco, 120_000),
    "masks": (large_data.write_masks, 120_000),
    "pairs": (large_data.write_pairs, 1_000_000),
    "scans": (large_data.write_scans, 5635),
    "patches": (large_data.write_patches, 421_000),
}
HDF5 = ("scans", "patches")
DEAR_TO_DECODE: dict[str, tuple[Writer, int]] = {
    "clips": (large_data.write_real_clips, 600),
    "photos": (large_data.write_real_photos, 17_000),
}
LONG_RUNS: dict[str, Writer] = {
    "video": large_data.write_clips,
    "segment": lambda folder, count: large_data.write_scans(folder, count, (32, 32)),
    "chat": large_data.write_pairs,
    "caffe": large_data.write_patches,
    "detect": lambda folder, count: large_data.write_voc(folder, count // 4),  # as many steps an epoch as the others
}
REAL_MODELS = {name: f"{workload.flags} --batch-size {workload.batch_size}" for name, workload in WORKLOADS.items()}
REAL_MODELS["detect"] = "--voc voc --scale 600 --batch-size 2"  # needs no download


@contextmanager
def generated(write: Writer, count: int) -> Iterator[tuple[str, Path]]:
    with tempfile.TemporaryDirectory() as name:
        flags = write(Path(name), count)
        time.sleep(SETTLING_SECONDS)
        yield flags, Path(name)


def report(line: str, holds: bool) -> bool:
    print(line + ("" if holds else "  MISSED"), flush=True)
    return holds


def evict(folder: Path) -> None:
    """Or else a small set would be read from the page cache, and a large one partly from the disk."""
    os.sync()
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def growth(name: str) -> bool:
    write, count = LARGE[name]
    training = "train {} --max-steps 5 --out run"
    with generated(write, FEW) as (flags, folder):
        small_run = candor(training.format(flags), folder)  # verifies the kernels, once for all the sizes
    with generated(write, FEW) as (flags, folder):
        few = candor(f"check {flags}", folder)
    with generated(write, count // 10) as (flags, folder):
        evict(folder)
        tenth = candor(f"check {flags}", folder)
    with generated(write, count) as (flags, folder):
        evict(folder)
        whole, again = candor(f"check {flags}", folder), candor(f"check {flags}", folder)
        large_run = candor(training.format(flags), folder) if name in HDF5 else None
    times = f"{few.seconds:.1f} s for {FEW}, {tenth.seconds:.1f} s for a tenth, {whole.seconds:.1f} s for {count}"
    ratio, added = whole.seconds / tenth.seconds, (whole.peak_bytes - few.peak_bytes) / MB
    holds = report(f"{name}: {times}: {ratio:.1f}x; {again.seconds:.1f} s again; adds {added:.0f} MB", ratio <= 12)
    if large_run is None:
        return holds
    in_training = (large_run.peak_bytes - small_run.peak_bytes) / MB
    return report(f"{name}: adds {in_training:.0f} MB to a run", max(added, in_training) < 300) and holds


def second_check(name: str) -> bool:
    write, count = DEAR_TO_DECODE[name]
    with generated(write, 50) as (flags, folder):
        candor(f"check {flags}", folder)
    with generated(write, count) as (flags, folder):
        first, second = (candor(f"check {flags}", folder).seconds for _ in range(2))
    return report(f"{count} {name}: {first:.1f} s, then {second:.2f} s: {second / first:.1%}", second < first / 10)


def flatness(recipe: str) -> bool:
    with generated(LONG_RUNS[recipe], 2000) as (flags, folder):
        run = candor(f"train {flags} --max-steps {STEPS} --threads 1 --workers 1 --out run", folder)
    early, late = (
        statistics.median(size for lines, size in run.resident_bytes if first <= lines < first + STEPS // 10) / MB
        for first in (STEPS // 10, STEPS * 9 // 10)
    )
    return report(f"{recipe}: {early:.1f} MB in the second thousand steps, {late:.1f} in the last", late < early + 2)


def prediction(recipe: str) -> bool:
    with tempfile.TemporaryDirectory() as name:
        WORKLOADS[recipe].write_data(Path(name))
        predicted = candor(f"check {recipe} {REAL_MODELS[recipe]}", Path(name)).result["memory"]["peak_bytes"]
        real = candor(f"train {recipe} {REAL_MODELS[recipe]} --max-steps 6 --out run", Path(name)).peak_bytes
    error = predicted / real - 1
    return report(
        f"{recipe}: {predicted / MB:.0f} MB predicted, {real / MB:.0f} real: {error:+.1%}", abs(error) <= 0.15
    )


PARTS: dict[str, tuple[Callable[[str], bool], list[str]]] = {
    "growth": (growth, list(LARGE)),
    "second-check": (second_check, list(DEAR_TO_DECODE)),
    "flatness": (flatness, list(LONG_RUNS)),
    "prediction": (prediction, list(REAL_MODELS)),
}


def main() -> None:
    cases = [f"{part}:{name}" for part, (_, names) in PARTS.items() for name in names]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="PART[:CASE]", help=f"else all: {', '.join(cases)}")
    asked = parser.parse_args().cases or list(PARTS)
    if unknown := set(asked) - {*PARTS, *cases}:
        parser.error(f"there is no case {min(unknown)}")
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("CANDOR_CACHE", cache)
        os.environ["OMP_WAIT_POLICY"] = "passive"  # a thread that spins while it waits would count as work
        chosen = [case.split(":") for case in cases if case in asked or case.split(":")[0] in asked]
        held = [PARTS[part][0](name) for part, name in chosen]
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
