"""Starts ranks as the launchers do, on loopback."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from candor_cli import command_line, finish, records, start
from small_runs import tensors_of


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def variables(rank, port, host="127.0.0.1", count=2):
    return {"RANK": str(rank), "WORLD_SIZE": str(count), "MASTER_ADDR": host, "MASTER_PORT": str(port)}


def start_ranks(*commands, envs=({}, {}), folders=(None, None)):
    """One rank for each command."""
    port = free_port()
    return [
        start(command, env=variables(rank, port) | {"LOCAL_WORLD_SIZE": "2"} | envs[rank], cwd=folders[rank])
        for rank, command in enumerate(commands)
    ]


def finish_ranks(processes):
    """The outcome of rank 0. The others must end with its status, and print nothing."""
    try:
        outcome = finish(processes[0], timeout=120)
        for other in processes[1:]:
            said = other.communicate(timeout=30)
            assert said == ("", ""), said
            assert other.returncode == outcome.status
    finally:
        for process in processes:
            process.kill()
    return outcome


def torchrun(command, *options):
    meeting = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    words = ["torchrun", "--no-python", "--nproc-per-node", "2", *meeting, *options, *command_line(command), "--json"]
    return subprocess.Popen(words, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def children_of(pid):
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                children.append(int(status.parent.name))
    return children


def process_of_rank(parent, marker):
    return next(
        child for child in children_of(parent.pid) if marker.encode() in Path(f"/proc/{child}/environ").read_bytes()
    )


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_alike(run, other):
    """Equal but for rounding: each record, and each tensor of the weights and the optimizer."""
    for one, two in zip(records(run), records(other), strict=True):
        assert two.pop("metrics", {}) == pytest.approx(one.pop("metrics", {}), rel=1e-3, abs=1e-5)
        assert two == pytest.approx(one, rel=1e-3, abs=1e-5)
    theirs = tensors_of(other)
    for name, tensor in tensors_of(run).items():
        assert np.linalg.norm(theirs[name] - tensor) <= 1e-3 * np.linalg.norm(tensor) + 1e-5, name


def kill_if_running(pid):
    if is_running(pid):
        os.kill(pid, 9)
