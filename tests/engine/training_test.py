"""Schedules, stopping, the best checkpoint, and what happens when a step goes wrong."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from candor_cli import ON_LIBTORCH, TINY, candor, command_line, planted, records, steps
from clips import frames_of, write_clips, write_frames


def evaluations(run="run"):
    return [record for record in records(run) if "metrics" in record]


@pytest.mark.parametrize(
    ("flags", "scheduler", "options"),
    [
        ("--schedule cosine --warmup 0", "CosineAnnealingLR", {"T_max": 12}),
        ("--schedule step", "MultiStepLR", {"milestones": [6, 9]}),
        ("--milestones 2,5", "MultiStepLR", {"milestones": [2, 5]}),
        ("--schedule plateau --plateau-patience 1", "ReduceLROnPlateau", {"patience": 1, "eps": 0}),
    ],
)
def test_rates_are_pytorchs(data, flags, scheduler, options):
    write_frames("clips/run/run_03", frames_of("wave_04"))  # so that the validation loss stops falling
    write_frames("clips/wave/wave_03", frames_of("run_04"))
    candor("train video", data, TINY, "--batch-size 6 --epochs 12 --lr 0.01 --out run", flags).succeeded()
    rates = [step["lr"] for step in steps("run")]
    optimizer = torch.optim.SGD([torch.zeros(1)], rates[0])
    schedule = getattr(torch.optim.lr_scheduler, scheduler)(optimizer, **options)
    for rate, evaluation in zip(rates, evaluations(), strict=True):
        assert rate == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        schedule.step(*([evaluation["metrics"]["loss"]] if "plateau" in flags else []))
    assert rates[-1] < rates[0]


def test_early_stopping_keeps_the_best_epoch(data):
    outcome = candor("train video", data, TINY, "--epochs 200 --lr 0.03 --patience 3 --batch-size 2 --out run")
    best = max(evaluations(), key=lambda record: (record["metrics"]["accuracy"], -record["metrics"]["loss"]))
    assert outcome["best_step"] == best["step"]
    assert evaluations()[-1]["epoch"] == best["epoch"] + 3
    candor("export run best.pth").succeeded()
    assert torch.load("best.pth", weights_only=True)["epoch"] == best["epoch"]


def test_max_steps_alone_sets_the_length_and_beside_epochs_the_first_wins(data):
    for flags, expected in [("--max-steps 70", 70), ("--max-steps 70 --epochs 2", 2), ("--max-steps 3 --epochs 9", 3)]:
        assert candor("train video", data, TINY, "--batch-size 6 --no-val", flags).succeeded()["steps"] == expected
    assert sorted(os.listdir("runs")) == ["video-1", "video-2", "video-3"]


def test_a_hold_out_is_the_same_in_eval(work):
    write_clips(per_class=10)
    trained = candor("train video --video-path clips", TINY, "--epochs 1 --val-fraction 0.3 --seed 5 --out run")
    assert trained["data"] == {"train": 21, "val": 9, "classes": 3}
    Path("elsewhere").mkdir()
    assert candor("eval ../run", cwd="elsewhere").succeeded()["metrics"] == trained["metrics"]


def test_the_stored_config_repeats_the_run(data):
    candor("train video", data, TINY, "--epochs 2 --out run").succeeded()
    candor("train video --config run/config.toml --out again").succeeded()
    assert records("again") == records("run")


def assert_finite(run):
    for name, tensor in safetensors.torch.load_file(f"{run}/checkpoints/last.safetensors").items():
        assert tensor.isfinite().all(), name


def test_a_nan_is_traced_to_its_sample_and_never_reaches_the_weights(work):
    write_clips(per_class=8)
    write_frames("clips/run/run_05", np.zeros((6, 32, 32, 3), np.uint8))
    flags = "--video-path clips --no-val --batch-size 3 --accumulate 2 --out run"
    outcome = candor("train video", flags, TINY, ON_LIBTORCH, env=planted("nan-on-blank-clip"))
    finding = outcome.finding("non-finite")
    assert finding["where"] == {"file": "clips/run/run_05", "sample": "run/run_05", "layer": "conv1"}
    assert "count" not in finding
    assert_finite("run")


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_run_that_diverges_says_why_and_keeps_finite_weights(data, optimizer):
    outcome = candor("train video", data, TINY, f"--optimizer {optimizer} --lr 1e20 --batch-size 2 --out run")
    assert outcome.status == 1
    assert "--lr" in outcome.finding("non-finite")["fix"]
    assert_finite("run")
    assert "non-finite" in Path("run/report.html").read_text()


def test_a_crash_is_reported_as_our_own_fault(data):
    outcome = candor("train video", data, TINY, "--optimizer sgd", env=planted("crash"))
    assert outcome.status == 1
    assert outcome.finding("internal-error")["cause"] == "it made a bad memory access while taking a trial step"


def test_a_terminal_gets_a_bar_and_a_pipe_gets_plain_lines(data):
    command = command_line("train video", data, TINY, "--batch-size 2 --epochs 30")
    piped = subprocess.run(command, capture_output=True, check=True)
    assert b"epoch 30/30" in piped.stderr
    assert not set(b"\r\x1b") & set(piped.stderr + piped.stdout)

    reader, writer = pty.openpty()
    with subprocess.Popen(command, stderr=writer, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}):
        shown = b""
        while b"epoch 30/30" not in shown:
            shown += os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
    assert all(part in shown for part in (b"step [", b"loss ", b"samples/s", b" left"))
