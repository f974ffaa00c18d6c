"""Runs scripts under the guard, in the working folder."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from candor_cli import Outcome

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
from candor.publish import STOPPED, gathered

PRELUDE = """\
import hashlib, math, torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import *
torch.manual_seed(0)
X, Y = torch.randn(64, 6), torch.arange(64) % 3
def mlp(outputs=3): return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, outputs))
def batches(*tensors, size=8, **options): return DataLoader(TensorDataset(*tensors), size, shuffle=True, **options)
def show(*models):
    for model in models:
        print(hashlib.sha256(repr([t.tolist() for t in model.state_dict().values()]).encode()).hexdigest())
def fit(model, loader, loss_of, epochs=1, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), 0.05)
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            loss_of(*batch if isinstance(batch, (list, tuple)) else [batch]).backward()
            optimizer.step()
    show(model)
model = mlp()
"""
MARK = "# here"


@dataclass
class Run(Outcome):
    stdout: str


def environment():
    settings = {"OMP_NUM_THREADS": "1"}
    if "CANDOR_BUILD" in os.environ:
        settings["CANDOR_GUARD_PREBUILT"] = os.path.join(os.environ["CANDOR_BUILD"], "lib", "candor")
    return settings | os.environ


@functools.cache
def server(*words):
    command = [sys.executable, Path(__file__).with_name("guard_server.py"), *words]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment())


def write(script):
    Path("train.py").write_text(PRELUDE + textwrap.dedent(script).lstrip("\n"))


def marked_line():
    """The line of the last script at which its fault lies."""
    return next(n for n, line in enumerate(Path("train.py").read_text().splitlines(), 1) if line.endswith(MARK))


def run(script, *, guard=True, device=None, env=None, **settings):
    """Settings are strict and verify. The simulated `device` is "there" to be used, or "used" for all models."""
    python = server("simulated") if device else server()
    write(script)
    with tempfile.TemporaryDirectory() as spool:
        variables = {f"CANDOR_GUARD_{name.upper()}": str(int(value)) for name, value in settings.items()}
        variables |= {"CANDOR_GUARD_SPOOL": spool} if guard else {}
        variables |= {"PLACES_MODELS": "1"} if device == "used" else {}
        print(json.dumps([os.getcwd(), variables | (env or {})]), file=python.stdin, flush=True)
        status = int(python.stdout.readline())
        status = status or int(bool(device) and Path(spool, STOPPED).exists())  # as `candor run` does for a late error
        return Run(status, {"findings": gathered(Path(spool))}, Path("stderr").read_text(), Path("stdout").read_text())


def start(*command, flags=(), env=None, **options):
    """The real `candor run`."""
    words = ["candor", "run", "--findings", "findings.json", *flags, "--", *command]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(words, env=environment() | (env or {}), text=True, **pipes, **options)


def finish(process, stdin=""):
    try:
        stdout, stderr = process.communicate(stdin, timeout=600)
    finally:
        process.kill()
    return Run(process.returncode, json.loads(Path("findings.json").read_text()), stderr, stdout)


def launch(*command, **options):
    return finish(start(*command, **options))
