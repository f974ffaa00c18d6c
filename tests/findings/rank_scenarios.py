"""Scenarios for several processes, and faults in mid-run."""

import os
import shutil
import signal

from candor_cli import TINY, candor, finish, start, wait_for_records
from launchers import finish_ranks, process_of_rank, start_ranks
from scenarios import DATA, SETTLED, scenario, train
from small_runs import least_squares


@scenario
def sample_changed(faulty):
    process = train("--epochs 9999" if faulty else "", run=start)
    if faulty:
        wait_for_records(process, "run", 1)
        shutil.move("clips/run/run_02", "aside")
    return finish(process)


@scenario
def diverged(faulty):
    return candor(least_squares(30 if faulty else 1), "--on-diverge stop --out run")


@scenario
def rank_mismatch(faulty):
    flags = f"check video {DATA} {TINY} {SETTLED} --batch-size 4"
    return finish_ranks(start_ranks(flags, flags + " --lr 0.1" * faulty))


@scenario
def rank_lost(faulty):
    process = train("--nproc 2 --batch-size 4", "--epochs 9999" if faulty else "", run=start)
    if faulty:
        wait_for_records(process, "run", 1)
        os.kill(process_of_rank(process, "CANDOR_RANK=1"), signal.SIGKILL)
    return finish(process)
