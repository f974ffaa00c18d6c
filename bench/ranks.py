"""Times two ranks against one, with one thread and the same batch on each."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import WORKLOADS

UNTIMED_STEPS = 2
HAVE_BATCH_NORM = {"video", "segment"}


def samples_per_second(name: str, folder: str, processes: int, ranks: int, *flags: str) -> float:
    """Of that many runs at once, together."""
    workload = WORKLOADS[name]
    command = ["candor", "train", name, *workload.flags.split(), *flags, "--no-val", "--json", "--overwrite"]
    command += ["--precision", "fp32", "--threads", "1", "--workers", "0", "--nproc", str(ranks)]
    command += ["--batch-size", str(ranks * workload.batch_size), "--max-steps", str(UNTIMED_STEPS + workload.steps)]
    runs = [
        subprocess.Popen([*command, "--out", f"run{index}"], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        for index in range(processes)
    ]
    total = 0.0
    for run in runs:
        stdout, stderr = run.communicate()
        if run.returncode != 0:
            sys.exit(stderr.decode())
        total += json.loads(stdout)["samples_per_second"]
    return total


def measure(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        WORKLOADS[name].write_data(Path(folder))
        one = samples_per_second(name, folder, 1, 1)
        speeds = {"two runs apart": samples_per_second(name, folder, 2, 1)}
        speeds["two ranks"] = samples_per_second(name, folder, 1, 2)
        if name in HAVE_BATCH_NORM:
            speeds["with local batch norm"] = samples_per_second(name, folder, 1, 2, "--batch-norm", "local")
    shares = ", ".join(f"{label} {speed / (2 * one):.0%}" for label, speed in speeds.items())
    print(f"{name}: one rank {one:.1f} samples a second; of twice that, {shares}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    for name in parser.parse_args().workloads:
        measure(name)


if __name__ == "__main__":
    main()
