"""Kills a run again and again, and resumes it."""

import collections
import random
import time
from pathlib import Path

from candor_cli import candor, start
from small_runs import assert_same_bytes, small_run

MOMENTS = ("start", "step", "write", "step", "write")


def lines_of(run):
    log = Path(run, "metrics.jsonl")
    return log.read_bytes().count(b"\n") if log.exists() else 0


def is_writing(run):
    return any(Path(run, "checkpoints").glob("*safetensors*partial*"))


def wait_until(process, is_time):
    while process.poll() is None and not is_time():
        time.sleep(0.0001)


def kill_once(flags, run, moment, draw):
    """Returns what the kill hit, or None if the run finished first."""
    reached = lines_of(run) + draw.randint(1, 4)
    process = start(flags, "--resume --save-every 2 --out", run)
    if moment == "start":
        time.sleep(draw.uniform(0, 1.5))
    else:
        wait_until(process, lambda: lines_of(run) >= reached)
        time.sleep(draw.uniform(0, 0.004))
    if moment == "write":
        wait_until(process, lambda: is_writing(run))
    process.kill()
    _, stderr = process.communicate()
    assert process.returncode in {0, -9}, stderr
    if process.returncode == 0:
        return None
    return "in a checkpoint's write" if moment != "start" and is_writing(run) else "elsewhere"


def survive_kills(recipe, kills, seed, epochs=8):
    """In the working folder. Each broken run must end as the unbroken one does. Returns what the kills hit."""
    draw = random.Random(f"{recipe} {seed}")
    flags = f"{small_run(recipe)} --epochs {epochs}"
    candor(flags, "--out whole").succeeded()
    hits = collections.Counter()
    while hits.total() < kills:
        run = f"broken-{hits.total()}-{draw.getrandbits(32)}"
        while hits.total() < kills and (hit := kill_once(flags, run, MOMENTS[(hits.total() + seed) % 5], draw)):
            hits[hit] += 1
        assert not candor(flags, "--resume --out", run).succeeded().findings("resume-inexact")
        assert_same_bytes("whole", run)
        assert not list(Path(run).rglob("*partial*"))
    return hits
