"""Times candor, reading files with every check on, against tuned PyTorch with its batch in memory."""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from workloads import TINY_WORKLOADS, WORKLOADS, Workload

UNTIMED_STEPS = 2
# Without this, glibc hands large tensors back to the system at each step, which nearly halves PyTorch's speed.
KEPT_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


def time_pytorch(workload: Workload, device: str, precision: str) -> float:
    torch.backends.cudnn.benchmark = True
    peer = workload.peer(device, workload.batch_size)
    times = []
    for _ in range(UNTIMED_STEPS + workload.steps):
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
            loss = peer.loss()
        torch.autograd.backward(loss)
        peer.optimizer.step()
        peer.optimizer.zero_grad()
        loss.item()  # waits for the device
        times.append(time.perf_counter())
    return workload.batch_size * workload.steps / (times[-1] - times[UNTIMED_STEPS - 1])


def race(name: str, workload: Workload, args: argparse.Namespace, theirs: list[str]) -> dict[str, Any]:
    """`theirs` is the command that prints PyTorch's speed. Speeds are in samples a second.

    If PyTorch's side lacks a package, candor is timed alone.
    """
    shared_flags = ["--device", args.device, "--precision", args.precision]
    ours = ["candor", "train", name, *workload.flags.split(), *shared_flags, "--no-val", "--overwrite", "--json"]
    ours += ["--batch-size", str(workload.batch_size), "--max-steps", str(UNTIMED_STEPS + workload.steps)]
    has_peer = workload.peer_needs is None or importlib.util.find_spec(workload.peer_needs) is not None
    candor = pytorch = 0.0
    with tempfile.TemporaryDirectory() as folder:
        workload.write_data(Path(folder))
        file_types = sorted({path.suffix for path in Path(folder).rglob("*")} - {""})
        for _ in range(args.rounds):
            done = subprocess.run(ours, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                sys.exit(done.stderr + done.stdout)
            candor = max(candor, json.loads(done.stdout)["samples_per_second"])
            if has_peer:
                pytorch = max(pytorch, float(subprocess.check_output(theirs, env=os.environ | KEPT_MEMORY)))
    result = {"file_types": file_types, "candor": candor}
    if not has_peer:
        return result | {"skipped": f"PyTorch's side, which needs {workload.peer_needs}"}
    return result | {"pytorch": pytorch, "ratio": candor / pytorch}


def summary(result: dict[str, Any]) -> str:
    if "skipped" in result:
        return "candor {candor:.1f} samples a second; skipped {skipped}".format_map(result)
    return "candor {candor:.1f}, PyTorch {pytorch:.1f} samples a second: {ratio:.2f}x".format_map(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=2, help="the two take turns, and each keeps its best")
    parser.add_argument("--pytorch-alone", action="store_true", help="print only PyTorch's samples a second")
    parser.add_argument("--tiny", action="store_true", help="take tiny models and one step, to test this script")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each workload")
    args = parser.parse_args()
    for name in args.workloads:
        workload = (TINY_WORKLOADS if args.tiny else WORKLOADS)[name]
        if args.pytorch_alone:
            print(time_pytorch(workload, args.device, args.precision), flush=True)
            os._exit(0)  # autograd's device thread aborts if it frees a tensor while Python shuts down
        else:
            theirs = [sys.executable, __file__, name, "--pytorch-alone", "--device", args.device]
            theirs += ["--precision", args.precision, *(["--tiny"] if args.tiny else [])]
            result = race(name, workload, args, theirs)
            print(json.dumps(result) if args.json else f"{name}: {summary(result)}", flush=True)


if __name__ == "__main__":
    main()
