"""However a run is stopped, it ends with the same bytes as an unbroken one."""

import random
import resource
import shutil
import signal
from pathlib import Path

import pytest
from candor_cli import TINY, candor, finish, records, start, steps, wait_for_records

FILES = ["checkpoints/last.safetensors", "checkpoints/best.safetensors", "metrics.jsonl", "train.log", "val.json"]


@pytest.fixture
def flags(data):
    return f"train video {data} {TINY} --batch-size 2 --epochs 12 --colorjitter --clip 2"


def assert_same(run, other):
    for name in FILES:
        assert Path(run, name).read_bytes() == Path(other, name).read_bytes(), name


@pytest.mark.parametrize(
    "extra", ["", "--optimizer sgd --dampening 0.5 --schedule plateau --plateau-patience 1 --precision bf16"]
)
def test_after_kills_at_random_steps(flags, extra):
    candor(flags, extra, "--out whole").succeeded()
    for count in sorted(random.Random(extra).sample(range(1, 36), 5)):
        process = start(flags, extra, "--out broken --resume --save-every 2")
        wait_for_records(process, "broken", count)
        process.kill()
        process.communicate()
    assert "resume-inexact" not in candor(flags, extra, "--out broken --resume").succeeded().faults()
    assert_same("whole", "broken")
    assert not list(Path("broken").rglob("*partial*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_every_step_that_was_taken(flags, number):
    flags += " --epochs 30"
    candor(flags, "--out whole").succeeded()
    process = start(flags, "--out broken")
    wait_for_records(process, "broken", 2)
    process.send_signal(number)
    stopped = finish(process)
    assert stopped.status == 128 + number
    assert stopped["steps"] == len(steps("broken")) < 90
    # The flags need not be typed again.
    resumed = candor("train video --out broken --resume").succeeded()
    assert f"resuming from step {stopped['steps']}\n" in resumed.stderr
    assert_same("whole", "broken")


def test_workers_and_a_move_of_the_data_change_nothing(flags):
    candor(flags, "--out whole --workers 0").succeeded()
    process = start(flags, "--out broken --workers 3 --save-every 1")
    wait_for_records(process, "broken", 6)
    process.kill()
    process.communicate()
    shutil.move("clips", "moved")
    candor(flags, "--out broken --workers 1 --resume --video-path moved").succeeded()
    assert_same("whole", "broken")


def test_a_run_cut_short_inside_an_epoch_can_be_lengthened(flags):
    candor(flags, "--out whole").succeeded()
    assert candor(flags, "--out short --max-steps 4").succeeded()["steps"] == 4
    candor(flags, "--out short --resume").succeeded()
    assert steps("short") == steps("whole")


def test_a_finished_run_is_left_alone_and_needs_no_data(flags):
    first = candor(flags, "--out run --resume").succeeded()
    stamps = {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}
    shutil.rmtree("clips")
    assert candor(flags, "--out run --resume").succeeded().result == first.result
    assert stamps == {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}


def test_a_failed_write_leaves_the_last_checkpoint_whole(flags):
    candor(flags, "--out run --max-steps 3").succeeded()
    before = Path("run/checkpoints/last.safetensors").read_bytes()
    limit = len(before) // 2
    full = candor(
        flags, "--out run --resume", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit,) * 2)
    )
    assert full.faults() == ["write-failed"]
    assert Path("run/checkpoints/last.safetensors").read_bytes() == before
    candor(flags, "--out run --resume").succeeded()
    candor(flags, "--out whole").succeeded()
    assert records("run") == records("whole")


def test_a_clip_that_vanishes_is_named_and_the_run_is_saved(flags):
    process = start(flags, "--out run --epochs 9999")
    wait_for_records(process, "run", 2)
    shutil.move("clips/run/run_02", "aside")
    outcome = finish(process)
    assert outcome.status == 1
    assert outcome["findings"][0]["where"]["sample"] == "run/run_02"
    shutil.move("aside", "clips/run/run_02")
    resumed = candor(flags, f"--out run --epochs 9999 --resume --max-steps {outcome['steps'] + 1}").succeeded()
    assert f"resuming from step {outcome['steps']}\n" in resumed.stderr
