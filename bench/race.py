"""Times candor, reading files with every check on, against tuned PyTorch with its batch in memory."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from workloads import WORKLOADS

UNTIMED_STEPS = 2
# Without this, glibc hands large tensors back to the system at each step, which nearly halves PyTorch's speed.
KEPT_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


def time_pytorch(name: str, device: str, precision: str) -> float:
    workload = WORKLOADS[name]
    peer = workload.peer(device)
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


def race(name: str, shared_flags: list[str], rounds: int) -> None:
    workload = WORKLOADS[name]
    ours = ["candor", "train", name, *workload.flags.split(), *shared_flags, "--no-val", "--json"]
    ours += ["--batch-size", str(workload.batch_size), "--max-steps", str(UNTIMED_STEPS + workload.steps)]
    theirs = [sys.executable, __file__, name, "--pytorch-alone", *shared_flags]
    candor = pytorch = 0.0
    with tempfile.TemporaryDirectory() as folder:
        workload.write_data(Path(folder))
        for _ in range(rounds):
            done = subprocess.run(ours, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                sys.exit(done.stderr)
            candor = max(candor, json.loads(done.stdout)["samples_per_second"])
            pytorch = max(pytorch, float(subprocess.check_output(theirs, env=os.environ | KEPT_MEMORY)))
    print(f"{name}: candor {candor:.1f}, PyTorch {pytorch:.1f} samples a second: {candor / pytorch:.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=2, help="the two take turns, and each keeps its best")
    parser.add_argument("--pytorch-alone", action="store_true", help="print only PyTorch's samples a second")
    args = parser.parse_args()
    for name in args.workloads:
        if args.pytorch_alone:
            print(time_pytorch(name, args.device, args.precision))
        else:
            race(name, ["--device", args.device, "--precision", args.precision], args.rounds)


if __name__ == "__main__":
    main()
