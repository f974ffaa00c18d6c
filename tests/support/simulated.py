"""Runs candor on the simulated CUDA device of tests/simulated_cuda."""

import contextlib
import os
from collections import Counter
from pathlib import Path

import pytest
from candor_cli import PLAIN, build_path, candor

DEVICES = ["cpu", "simulated"]


@contextlib.contextmanager
def simulating():
    """Within it, `candor` is the one on the simulated device, and takes that."""
    folder = build_path("simulated")
    if not folder.exists():
        pytest.skip("this libtorch has CUDA of its own, so there is no simulated device")
    place = PLAIN.index("--device") + 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        before, PLAIN[place] = PLAIN[place], "cuda"
        try:
            yield
        finally:
            PLAIN[place] = before


def using(device):
    return simulating() if device == "simulated" else contextlib.nullcontext()


def on_device(*parts, **options):
    with simulating():
        return candor(*parts, **options)


def events_in(trace):
    """How often each kind of event is in a trace, and each kind with its name."""
    lines = Path(trace).read_text().splitlines() if Path(trace).exists() else []
    return Counter(lines) + Counter(line.split()[0] for line in lines)


def events_a_step(*parts, steps=(2, 3)):
    """The difference between two runs of those lengths, which must end in one epoch and have no validation."""
    counts = []
    for number, length in enumerate([steps[1], *steps]):  # the first fills the cache of verified kernels
        trace = f"trace{number}"
        on_device(
            *parts, f"--max-steps {length} --out run --overwrite", env={"SIMULATED_CUDA_TRACE": trace}
        ).succeeded()
        counts.append(events_in(trace))
    return Counter({event: count / (steps[1] - steps[0]) for event, count in (counts[2] - counts[1]).items()})
