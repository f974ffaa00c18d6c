"""Times a training step with and without the guard, and prints a Markdown table.

    ./dev exec python bench/guard.py [WORKLOAD...]

Each side has its own process and one thread. They take turns, and CPU time is counted, so other work on the machine
touches both alike. A ratio is the median over all turns of all pairs of processes.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import torch
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import candor


@dataclass
class Workload:
    model: Callable[[], nn.Module]
    input_shape: tuple[int, ...]
    steps_in_a_turn: int
    turns: int


def tiny_mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 10))


def resnet18() -> nn.Module:
    import torchvision

    model: nn.Module = torchvision.models.resnet18(num_classes=10)
    return model


WORKLOADS = {
    "mlp": Workload(tiny_mlp, (32, 32), steps_in_a_turn=500, turns=20),
    "resnet18-64": Workload(resnet18, (16, 3, 64, 64), steps_in_a_turn=1, turns=20),
    "resnet18-224": Workload(resnet18, (8, 3, 224, 224), steps_in_a_turn=1, turns=8),
}
WARM_UP_TURNS = 2


def serve(workload: Workload, is_guarded: bool, pipe: Connection) -> None:
    if is_guarded:
        candor.guard()
    torch.manual_seed(0)
    model = workload.model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs, labels = torch.randn(workload.input_shape), torch.randint(10, workload.input_shape[:1])
    while pipe.recv():
        start = time.process_time()
        for _ in range(workload.steps_in_a_turn):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs), labels).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        pipe.send((time.process_time() - start) / workload.steps_in_a_turn)


def time_pair(workload: Workload) -> list[list[float]]:
    """For each turn, the seconds of a plain step and of a guarded one."""
    context = multiprocessing.get_context("fork")
    pipes = []
    for is_guarded in (False, True):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(workload, is_guarded, theirs), daemon=True).start()
        pipes.append(ours)

    def take_turn(pipe: Connection) -> float:
        pipe.send(True)
        return float(pipe.recv())

    turns = [[take_turn(pipe) for pipe in pipes] for _ in range(WARM_UP_TURNS + workload.turns)]
    for pipe in pipes:
        pipe.send(False)
    return turns[WARM_UP_TURNS:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", choices=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--pairs", type=int, default=3, help="pairs of processes")
    args = parser.parse_args()
    if "CANDOR_BUILD" in os.environ:
        os.environ.setdefault("CANDOR_GUARD_PREBUILT", os.path.join(os.environ["CANDOR_BUILD"], "lib", "candor"))
    torch.set_num_threads(1)
    print("| workload | plain | guarded | ratio | quartiles |\n|---|---|---|---|---|")
    for name in args.workloads or WORKLOADS:
        turns = [turn for _ in range(args.pairs) for turn in time_pair(WORKLOADS[name])]
        plain, guarded = (statistics.median(side) * 1e3 for side in zip(*turns, strict=True))
        low, ratio, high = statistics.quantiles([turn[1] / turn[0] for turn in turns], n=4)
        print(f"| {name} | {plain:.4g} ms | {guarded:.4g} ms | {ratio:.3f} | {low:.3f} to {high:.3f} |", flush=True)


if __name__ == "__main__":
    main()
