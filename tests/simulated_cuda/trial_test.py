"""Rehearses bench/gpu_trial.py, so that a real GPU's few minutes are not spent on its own faults."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from guarded import environment
from simulated import simulating

HERE = Path(__file__).parent
RECIPES = ["segment", "video", "chat", "caffe", "detect"]
ABSENT_ON_A_BARE_NODE = ["PIL", "h5py", "lmdb", "numpy", "pytest", "torchvision"]
SANITIZER = """#!/bin/sh
while [ "$1" != candor ]; do shift; done
echo "caching off: $PYTORCH_NO_CUDA_MEMORY_CACHING"
"$@" || exit
echo "========= ERROR SUMMARY: {errors} errors"
exit {status}
"""

pytestmark = pytest.mark.usefixtures("work")


def trial(*flags, **variables):
    """Gives the exit status and the JSON file."""
    with simulating():
        command = [sys.executable, HERE.parents[1] / "bench/gpu_trial.py", "trial.json", *flags]
        variables = {"PYTHONPATH": str(HERE / "python")} | variables
        done = subprocess.run(command, env=environment() | variables, check=False)
    return done.returncode, json.loads(Path("trial.json").read_text())


def bare_node():
    """Variables under which Python finds torch but none of its usual companions, and the PATH has no ffmpeg."""
    Path("node").mkdir()
    hide = f"import sys\nsys.modules.update(dict.fromkeys({ABSENT_ON_A_BARE_NODE}))\nimport simulated_cuda\n"
    Path("node/sitecustomize.py").write_text(hide)
    with simulating():
        Path("node/candor").symlink_to(shutil.which("candor"))
    node = Path("node").resolve()
    return {"PYTHONPATH": f"{node}{os.pathsep}{HERE / 'python'}", "PATH": str(node), "CUDA_HOME": str(node)}


def test_the_trial_passes_and_writes_its_file():
    status, results = trial("--only", "^caffe|guard")
    assert {name: result["passed"] for name, result in results.items()} == dict.fromkeys(
        ["caffe learns", "caffe agrees_with_cpu", "caffe resumes", "guard"], True
    ), results
    assert status == 0


@pytest.mark.parametrize("errors", [0, 2])
def test_the_sanitizer_trains_detect_and_its_errors_fail_the_trial(errors, monkeypatch):
    Path("compute-sanitizer").write_text(SANITIZER.format(errors=errors, status=9 if errors else 0))
    Path("compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    status, results = trial("--tiny", "--only", "sanitizer")
    result = results["detect sanitizer"]
    assert (status, result["passed"]) == ((1, False) if errors else (0, True)), result
    assert "caching off: 1" in result["output"]
    assert f"ERROR SUMMARY: {errors} errors" in result["output"]


def test_a_bare_node_runs_the_races_and_names_what_it_skips():
    status, results = trial("--tiny", "--only", "race|sanitizer", **bare_node())
    assert status == 0, results
    assert "compute-sanitizer is neither on the PATH" in results["detect sanitizer"]["skipped"]
    races = {recipe: results[f"race of {recipe}"] for recipe in RECIPES}
    assert all(race["passed"] and "candor" in race for race in races.values())
    assert [recipe for recipe, race in races.items() if "ratio" not in race] == ["detect"]
    assert "torchvision" in races["detect"]["skipped"]
    assert races["video"]["file_types"] == [".y4m"]
