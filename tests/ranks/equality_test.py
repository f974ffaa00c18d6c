"""Several ranks learn what one does at the same total batch."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from candor_cli import candor, finish, start, steps, wait_for_records
from launchers import assert_alike, finish_ranks, free_port, process_of_rank, torchrun
from small_runs import RECIPES, assert_same_bytes, small_run, summary_of, tensors_of

pytestmark = pytest.mark.usefixtures("work")


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_ranks_equal_one(recipe):
    # At the higher rate, a tiny ResNet makes each step's rounding ten times larger, on two threads of one rank too.
    flags = small_run(recipe) + " --max-steps 5" + " --lr 0.0001" * (recipe in ("video", "classify"))
    one = candor(flags, "--out one").succeeded()
    two = candor(flags, "--out two --nproc 2").succeeded()
    assert two["device"]["ranks"] == 2
    assert_alike("one", "two")
    assert two["metrics"] == pytest.approx(one["metrics"], rel=1e-3)
    assert (two["data"], two.faults()) == (one["data"], one.faults())
    names = [{path.name for path in Path(run).rglob("*") if "tfevents" not in path.name} for run in ("one", "two")]
    assert names[0] == names[1]
    shared = candor("eval two --nproc 2 --threads 1").succeeded()
    assert shared["metrics"] == pytest.approx(one["metrics"], rel=1e-3)


@pytest.mark.parametrize(
    "extra",
    ["--nproc 3 --batch-size 7 --sample-size 64 --lr 0.001", "--nproc 2 --batch-size 3 --accumulate 2 --clip 0.5"],
    ids=["stand-in", "uneven"],
)
def test_parts_of_any_size_add_up(extra):
    """Nine clips in batches of 7 leave two for three ranks. In smaller frames, batch norm would see only two values."""
    flags = f"{small_run('video')} --max-steps 3 {extra}"
    candor(flags, "--out one --nproc 1").succeeded()
    candor(flags, "--out several").succeeded()
    assert_alike("one", "several")


def test_local_batch_norm_sees_only_the_ranks_own_rows():
    flags = small_run("video") + " --max-steps 1"
    candor(flags, "--out one").succeeded()
    candor(flags, "--out local --nproc 2 --batch-norm local").succeeded()
    candor(flags, "--out half --batch-size 2").succeeded()
    one, local, half = (tensors_of(run)["model/bn1.running_mean"] for run in ("one", "local", "half"))
    assert np.allclose(local, half, atol=1e-6)
    assert not np.allclose(local, one, atol=1e-6)


def test_a_prototxts_batch_is_each_ranks():
    flags = f"train {RECIPES['caffe']()} --max-steps 3 --threads 1"
    candor(flags, "--out two --nproc 2").succeeded()
    candor(flags, "--out one --batch-size 4").succeeded()
    assert_alike("one", "two")


@pytest.mark.parametrize("recipe", ["chat", "caffe"])
def test_a_run_resumes_with_another_number_of_ranks(recipe):
    flags = small_run(recipe) + " --epochs 2 --schedule constant"
    candor(flags, "--out whole").succeeded()
    stop = f"--max-steps {len(steps('whole')) // 2}"
    for name, before, after in (("more", 1, 2), ("fewer", 2, 1)):
        candor(flags, f"--out {name} --nproc {before} {stop}").succeeded()
        resumed = candor(f"train {recipe} --out {name} --resume --epochs 2 --nproc {after}").succeeded()
        assert f"the number of ranks was {before} and is {after}" in resumed.finding("resume-inexact")["cause"]
        assert_alike("whole", name)


def test_a_restart_by_torchrun_resumes_to_the_same_bytes():
    flags = small_run("chat") + " --epochs 40 --save-every 3"
    candor(flags, "--out whole --nproc 2").succeeded()
    launcher = torchrun(flags + " --out restarted", "--max-restarts", "1")
    try:
        wait_for_records(launcher, "restarted", 10)
        os.kill(process_of_rank(launcher, "\0RANK=1"), signal.SIGKILL)
        stdout, stderr = launcher.communicate(timeout=200)
    finally:
        launcher.terminate()
    assert launcher.returncode == 0, stderr
    assert "resuming from step" in stderr
    assert json.loads(stdout.splitlines()[-1])["steps"] == summary_of("whole")["steps"]
    assert_same_bytes("whole", "restarted")


def test_a_restart_leaves_a_run_that_was_in_the_way_alone():
    flags = small_run("chat") + " --max-steps 2 --out run"
    launch = {"TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_RESTART_COUNT": "0"}
    candor(flags, env=launch).succeeded()
    assert candor(flags, env=launch).faults() == ["run-exists"]
    assert candor(flags, env=launch | {"TORCHELASTIC_RESTART_COUNT": "1"}).faults() == ["run-exists"]


@pytest.mark.parametrize("launcher", ["slurm", "mpirun"])
def test_other_launchers_variables(launcher):
    flags = small_run("chat") + " --max-steps 3"
    candor(flags, "--out one").succeeded()
    port = free_port()

    def variables(rank):
        if launcher == "mpirun":
            values = {"RANK": rank, "SIZE": 2, "LOCAL_RANK": rank, "LOCAL_SIZE": 2}
            return {f"OMPI_COMM_WORLD_{name}": str(value) for name, value in values.items()}
        values = {"JOB_ID": 7, "STEP_ID": 0, "PROCID": rank, "LOCALID": rank, "NTASKS": 2, "STEP_NUM_TASKS": 2}
        values |= {"STEP_NODELIST": "127.0.0.[1-2]", "STEP_NUM_NODES": 1}
        return {f"SLURM_{name}": str(value) for name, value in values.items()} | {"MASTER_PORT": str(port)}

    meeting = f"--rendezvous 127.0.0.1:{port}" if launcher == "mpirun" else ""
    finish_ranks([start(flags, meeting, "--out two", env=variables(rank)) for rank in (0, 1)]).succeeded()
    assert_alike("one", "two")


def test_a_batch_script_of_slurm_is_no_rank():
    script = {"ENVIRONMENT": "BATCH", "SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}  # as sbatch sets
    assert finish(start(small_run("chat"), "--max-steps 1 --out run", env=script)).succeeded()["device"]["ranks"] == 1
