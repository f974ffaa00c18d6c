"""eval, predict and export, against the same protocol written with Pillow and PyTorch."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from candor_cli import TINY, candor
from clips import CLASSES, database, frames_of, write_annotations, write_clips, write_frames
from PIL import Image
from reference_models import as_input, reference_model, settle_statistics

LABELS = [*CLASSES, "a", "b", "c", "d"]


def centre_windows(pixels, starts, stride=1):
    height, width = pixels.shape[1:3]
    size = (32 * width // min(height, width), 32 * height // min(height, width))
    left, top = round((size[0] - 32) / 2), round((size[1] - 32) / 2)
    # As planes of floats: with bytes, Pillow would round between its two passes too.
    planes = [
        [Image.fromarray(plane).resize(size, Image.BILINEAR) for plane in frame]
        for frame in np.float32(pixels).transpose(0, 3, 1, 2)
    ]
    frames = np.uint8(np.array(planes).round()).transpose(0, 2, 3, 1)
    windows = [np.resize(np.arange(start, len(frames), stride)[:4], 4) for start in starts]
    return as_input(frames[np.array(windows), top : top + 32, left : left + 32])


@pytest.fixture
def videos(work):
    """Seven classes of videos of many lengths and shapes, all for validation, and weights with no names."""
    rng = np.random.default_rng(0)
    entries = database(4, LABELS)
    pixels = {name: frames_of(name, rng.integers(1, 45), rng.integers(32, 70, 2)) for name in entries}
    for name, entry in entries.items():
        entry["subset"] = "validation"
        write_frames(f"clips/{entry['annotations']['label']}/{name}", pixels[name])
    write_annotations(entries, LABELS)
    inputs = torch.cat([centre_windows(video, [0]) for video in pixels.values()])
    model = settle_statistics(reference_model(classes=7, widen=0.125), inputs).requires_grad_(False)
    torch.save(model.state_dict(), "weights.pth")
    return model, pixels


@pytest.mark.parametrize("stride", [1, 2])
def test_eval_scores_each_clip_and_each_video(videos, stride):
    model, pixels = videos
    flags = f"--video-path clips --annotation-path labels.json --sample-t-stride {stride} --out scores"
    outcome = candor("eval video --weights weights.pth", TINY, flags).succeeded()
    results = json.loads(Path("scores/val.json").read_text())["results"]
    assert list(results) == list(pixels)

    clip_ranks, video_ranks, losses = [], [], []
    for name, video in pixels.items():
        label = LABELS.index(name.split("_")[0])
        scores = model(centre_windows(video, range(0, len(video), 4 * stride), stride)).softmax(1)
        clip_ranks += (scores > scores[:, [label]]).sum(1).tolist()
        video_ranks.append((scores.mean(0) > scores.mean(0)[label]).sum().item())
        losses += (-scores[:, label].log()).tolist()
        for entry in results[name]:
            assert entry["score"] == pytest.approx(scores.mean(0)[LABELS.index(entry["label"])].item(), abs=2e-3)
    metrics = outcome["metrics"]
    assert metrics["loss"] == pytest.approx(np.mean(losses), abs=2e-3)
    for prefix, ranks in [("", video_ranks), ("clip_", clip_ranks)]:
        # Resizing may differ by a grey level, which can turn one near tie.
        assert metrics[f"{prefix}accuracy"] == pytest.approx(np.mean(np.less(ranks, 1)), abs=1.01 / len(ranks))
        assert metrics[f"{prefix}accuracy_top5"] == pytest.approx(np.mean(np.less(ranks, 5)), abs=1.01 / len(ranks))
    assert outcome["baseline"]["accuracy"] == pytest.approx(1 / 7)
    assert [row["samples"] for row in outcome["by_class"]] == [4] * 7


def test_predict_takes_names_windows_and_whole_frames(videos):
    model, pixels = videos
    Path("names.txt").write_bytes("\r\n".join(LABELS).encode("utf-16"))
    flags = "--classes names.txt --inference-no-average --inference-stride 3 --top-k 2"
    outcome = candor("predict video --weights weights.pth", TINY, flags, "-", stdin="clips/run/run_01\n").succeeded()
    [prediction] = outcome["predictions"]
    starts = range(0, len(pixels["run_01"]), 3)
    assert [window["segment"][0] for window in prediction["windows"]] == [start + 1 for start in starts]
    expected = model(centre_windows(pixels["run_01"], starts)).softmax(1).mean(0).topk(2)
    assert [entry["label"] for entry in prediction["top"]] == [LABELS[index] for index in expected.indices]

    wide = frames_of("wide", 4, (32, 56))
    write_frames("wide", wide)
    whole = candor("predict video --weights weights.pth", TINY, "--inference-crop nocrop --features wide clips/a")
    assert whole["predictions"][0]["features"] == pytest.approx(model.embed(as_input(wide[None]))[0].tolist(), abs=1e-4)
    assert len(whole["predictions"]) == 5


@pytest.fixture
def run(data):
    return candor("train video", data, TINY, "--epochs 25 --batch-size 6 --lr 0.01 --out run").succeeded()


def test_other_data_is_scored_by_the_names_of_its_classes(run):
    assert run["metrics"]["accuracy"] == 1
    write_clips("other", classes=["wave", "run"], per_class=4)
    outcome = candor("eval run --video-path other").succeeded()
    assert outcome["data"]["val"] == 8
    assert outcome["metrics"]["accuracy"] == 1
    write_clips("other", classes=["swim"])
    assert candor("eval run --video-path other").finding("label-unknown")["count"] == 3


@pytest.mark.usefixtures("run")
def test_a_bad_input_costs_the_others_nothing():
    Path("broken.mp4").write_bytes(b"not a video")
    outcome = candor("predict run broken.mp4 absent.mp4 clips/wave/wave_03")
    assert outcome.status == 1
    assert sorted(outcome.faults()) == ["file-missing", "sample-unreadable"]
    assert [prediction["top"][0]["label"] for prediction in outcome["predictions"]] == ["wave"]


@pytest.mark.usefixtures("run")
def test_exports_load_in_pytorch_and_keep_their_names_and_sizes():
    clips = "clips --inference-batch-size 6"  # batches of another size round differently
    expected = candor("predict run", clips).succeeded()["predictions"]
    for name in ("out.pth", "out.safetensors"):
        candor("export run", name).succeeded()
        assert candor("predict video --weights", name, clips).succeeded()["predictions"] == expected
    saved = torch.load("out.pth", weights_only=True)
    assert saved["arch"] == "resnet-10"
    model = reference_model(widen=0.125).eval()
    for state in (saved["state_dict"], safetensors.torch.load_file("out.safetensors")):
        model.load_state_dict(state, strict=True)
        score = model(centre_windows(frames_of("clap_01"), [0, 4])).softmax(1).mean(0)[0].item()
        assert expected[0]["top"][0] == {"label": "clap", "score": pytest.approx(score, abs=1e-5)}
    assert candor("export run run/checkpoints/best.safetensors --overwrite").faults() == ["run-exists"]


def test_eval_warns_of_clips_that_the_run_trained_on(data):
    candor("train video", data, TINY, "--epochs 1 --out run").succeeded()
    assert candor("eval run --video-path clips").succeeded().finding("split-leak")["count"] == 6
    assert not candor("eval run").findings("split-leak")
    assert not candor("eval run --inference-subset train").findings("split-leak")


def test_eval_replaces_only_earlier_results(data):
    candor("train video", data, TINY, "--epochs 1 --out run").succeeded()
    candor("eval run --out run").succeeded()
    Path("val.json").write_text(labels := Path("labels.json").read_text())
    assert "run-exists" in candor("eval run --out .").faults()
    assert "run-exists" in candor("eval run --out . --overwrite --annotation-path val.json").faults()
    assert Path("val.json").read_text() == labels


def test_outputs_that_overflow_are_named(data):
    state = reference_model(widen=0.125).state_dict()
    for name in ("bn1.weight", "layer1.0.bn1.weight"):
        state[name].fill_(1e30)
    torch.save({"state_dict": state}, "weights.pth")
    outcome = candor("eval video --weights weights.pth --sample-size 32 --sample-duration 4", data)
    assert outcome.faults() == ["non-finite"]
    assert outcome.finding("non-finite")["count"] == 3


def test_runs_inside_the_data_are_not_classes(data, monkeypatch):
    monkeypatch.chdir("clips")
    for out in ("", "--out mine", ""):
        outcome = candor("train video --video-path .", TINY, "--epochs 1", out).succeeded()
        assert outcome["data"]["classes"] == 3
        assert set(outcome.faults()) <= {"below-baseline"}
