"""What the check promises: all faults at once, a cache that is never stale, the memory, and verified kernels."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
import torch
from candor_cli import ON_LIBTORCH, TINY, candor, peak_bytes_of, planted, steps
from clips import CLASSES, database, frames_of, write_annotations, write_clips, write_frames


def test_all_faults_are_listed_in_one_pass(data):
    entries = database()
    entries["wave_02"]["annotations"]["label"] = "swim"
    write_annotations(entries, ["", *CLASSES])
    shutil.rmtree("clips/clap/clap_02")
    Path("clips/run/run_02/image_00002.png").write_bytes(b"")
    write_frames("clips/run/run_03", frames_of("run_01"))
    outcome = candor("check video", data, TINY, "--n-classes 3 --memory-limit 10MB --device cuda:99")
    assert sorted(outcome.faults()) == [
        "device-unavailable",
        "label-out-of-range",
        "label-unknown",
        "out-of-memory",
        "sample-missing",
        "sample-truncated",
        "split-leak",
    ]


def test_train_writes_nothing_when_the_check_fails(data):
    assert candor("train video", data, TINY, "--n-classes 2 --out run").faults() == ["label-out-of-range"]
    assert not Path("run").exists()


def test_the_cache_is_used_and_sees_a_change_that_keeps_size_and_time(data, work):
    env = {"CANDOR_CACHE": str(work / "cache")}
    time.sleep(2.1)  # files that have only just changed are not cached
    candor("check video", data, TINY, env=env).succeeded()
    caches = {path: path.read_bytes() for path in Path("cache").glob("*/*")}
    assert [content.count(b"\n") for path, content in caches.items() if "samples" in str(path.parent)] == [9]
    candor("check video", data, TINY, env=env).succeeded()
    assert caches == {path: path.read_bytes() for path in caches}

    frame = Path("clips/run/run_02/image_00003.png")
    status = frame.stat()
    frame.write_bytes(bytes(status.st_size))
    os.utime(frame, ns=(status.st_atime_ns, status.st_mtime_ns))
    time.sleep(2.1)
    assert candor("check video", data, TINY, env=env)["findings"][0]["where"]["file"] == str(frame)


def test_a_cache_that_cannot_be_written_is_no_fault(data):
    assert candor("check video", data, TINY, env={"CANDOR_CACHE": "labels.json/cache"}).succeeded().faults() == []


@pytest.mark.parametrize(
    "flags",
    [
        "--model-depth 10 --sample-size 32 --sample-duration 4 --batch-size 4",
        "--model-depth 10 --resnet-widen-factor 0.5 --conv1-t-size 1 --sample-size 96 --batch-size 12 --accumulate 2",
    ],
)
def test_the_predicted_peak_is_within_15_percent(work, flags):
    write_clips(per_class=10)
    flags += " --video-path clips --epochs 2"
    cache = {"CANDOR_CACHE": str(work / "cache")}
    cold = peak_bytes_of("train video", flags, env=cache)
    predicted = candor("check video", flags).succeeded()["memory"]["peak_bytes"]
    for actual in (cold, peak_bytes_of("train video", flags, env=cache)):
        assert predicted == pytest.approx(actual, rel=0.15)


def test_the_batch_that_is_advised_does_fit(work):
    write_clips(per_class=16)
    flags = "--video-path clips --no-val --model-depth 10 --resnet-widen-factor 0.25 --conv1-t-size 1 --max-steps 2"
    limit = candor("check video", flags, "--batch-size 2").succeeded()["memory"]["peak_bytes"] + 250_000_000
    flags += f" --memory-limit {limit}"
    refused = candor("check video", flags, "--batch-size 48")
    assert refused["memory"]["peak_bytes"] > limit
    advice = re.search(r"--batch-size (\d+) --accumulate (\d+)", refused.finding("out-of-memory")["fix"])
    assert int(advice.group(1)) * int(advice.group(2)) == 48
    assert peak_bytes_of("train video", flags, advice.group()) < limit


def test_an_input_larger_than_any_memory_is_a_finding(data):
    outcome = candor("check video", data, "--model-depth 10 --sample-size 4096 --sample-duration 4096 --workers 0")
    assert outcome.faults() == ["out-of-memory"]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_training_goes_round_a_broken_kernel(data, precision):
    flags = f"train video {data} {TINY} --conv1-t-size 3 --batch-size 6 --optimizer sgd --lr 0.01 --max-steps 1"
    flags += f" --precision {precision} {ON_LIBTORCH}"
    candor(flags, "--out healthy").succeeded()
    for run in ("found", "remembered"):
        outcome = candor(flags, "--out", run, env=planted("weight-gradient")).succeeded()
        assert outcome.finding("kernel-avoided")["where"]["layer"] == "layer1.0.conv1"
    assert steps("found") == steps("remembered")

    candor(flags, "--lr 0 --out start").succeeded()
    weights = []
    for run in ("healthy", "found", "start"):
        candor("export", run, f"{run}.pth").succeeded()
        weights.append(torch.load(f"{run}.pth", weights_only=True)["state_dict"]["layer1.0.conv1.weight"])
    healthy, found, initial = weights
    # The planted gradient is off by 1.4 of its norm.
    assert (found - healthy).norm() < (1e-3 if precision == "fp32" else 0.05) * (healthy - initial).norm()


@pytest.mark.parametrize(
    ("fault", "symptom"), [("crash", "it crashes"), ("spin", "it hangs"), ("deadlock", "it hangs")]
)
def test_training_goes_round_a_kernel_that_crashes_or_hangs(data, fault, symptom):
    outcome = candor(
        "train video", data, TINY, "--batch-size 2 --max-steps 2", ON_LIBTORCH, env=planted(f"kernel-{fault}")
    ).succeeded()
    assert symptom in outcome.finding("kernel-avoided")["message"]
    assert outcome["steps"] == 2


def test_a_short_clip_trains_in_bf16(data):
    """On AVX-512, oneDNN 3.12 hangs in this stem's weight gradient."""
    assert (
        candor("train video", data, TINY, "--batch-size 2 --max-steps 2 --precision bf16", ON_LIBTORCH).succeeded()[
            "steps"
        ]
        == 2
    )


def test_cuda_graphs_have_no_effect_on_a_cpu(data):
    outcome = candor("check video", data, TINY, "--device cpu --cuda-graphs").succeeded()
    assert outcome.finding("flag-no-effect")["cause"] == "the device is no GPU"
