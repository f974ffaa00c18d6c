"""Rehearses bench/gpu_trial.py, so that a real GPU's few minutes are not spent on its own faults."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from guarded import environment
from simulated import simulating

HERE = Path(__file__).parent


@pytest.mark.usefixtures("work")
def test_the_trial_passes_and_writes_its_file():
    with simulating():
        python = {"PYTHONPATH": str(HERE / "python")}
        command = [sys.executable, HERE.parents[1] / "bench/gpu_trial.py", "trial.json", "--only", "^caffe|guard"]
        done = subprocess.run(command, env=environment() | python, check=False)
    results = json.loads(Path("trial.json").read_text())
    assert {name: result["passed"] for name, result in results.items()} == dict.fromkeys(
        ["caffe learns", "caffe agrees_with_cpu", "caffe resumes", "guard"], True
    ), results
    assert done.returncode == 0
