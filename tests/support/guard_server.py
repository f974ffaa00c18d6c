"""Imports torch once, and forks for each script that standard input names: importing takes longer than most tests.

A request is a line of JSON with the script's folder and environment. The reply is the exit status.
"""

import atexit
import json
import os
import runpy
import sys
from pathlib import Path

if "simulated" in sys.argv:
    sys.path.insert(0, str(Path(__file__).parents[1] / "simulated_cuda/python"))
    import simulated_cuda

import torch
import torch._dynamo  # optimizers import it

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
import candor.session


def leave_at_once():
    sys.stdout.flush()
    os._exit(int(hasattr(sys, "last_value")))


def run_script(folder, environment):
    os.chdir(folder)
    os.environ.update(environment)
    for stream, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream)
    atexit.register(leave_at_once)  # runs after the guard's own handler
    if "CANDOR_GUARD_SPOOL" in environment:
        candor.session.start_or_exit()
    if environment.get("PLACES_MODELS"):
        simulated_cuda.run_on_device()
    runpy.run_path(os.path.abspath("train.py"), run_name="__main__")


torch.set_num_threads(1)
for line in sys.stdin:
    if (child := os.fork()) == 0:
        run_script(*json.loads(line))
        break
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
