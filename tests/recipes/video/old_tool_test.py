"""Command lines, logs and checkpoints of 3D-ResNets-PyTorch, and its traps."""

import csv
import io
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from candor_cli import TINY, candor, records, steps
from clips import CLASSES, database, frames_of, write_annotations, write_frames, write_video
from PIL import Image
from reference_models import as_input, reference_model, save_as_2018

OLD = "--video_path clips --annotation_path labels.json --result_path results --sample_size 32 --sample_duration 4"
SMALL = "--model_depth 10 --resnet-widen-factor 0.125"


def log(name):
    return list(csv.DictReader(Path("results", name).read_text().splitlines(), delimiter="\t"))


def options():
    return json.loads(Path("results/opts.json").read_text())


@pytest.mark.usefixtures("data")
def test_a_command_line_of_2018():
    save_as_2018(reference_model(classes=400, widen=0.125, shortcut="A"), "kinetics.pth")
    flags = """--dataset hmdb51 --n_classes 400 --n_finetune_classes 3 --pretrain_path kinetics.pth --ft_begin_index 4
        --model resnet --model_depth 10 --resnet_shortcut A --batch_size 2 --n_threads 2 --checkpoint 2 --n_epochs 3
        --no_cuda --manual_seed 3 --test"""
    root = Path.cwd()
    Path("elsewhere").mkdir()
    outcome = candor("train video --root_path", root, OLD, flags, cwd="elsewhere").succeeded()
    assert outcome.finding("flag-no-effect")["where"]["flag"] == "--dataset"
    expected = {"learning_rate": 0.1, "dampening": 0.9, "lr_scheduler": "plateau", "train_crop": "corner"}
    assert options().items() >= expected.items()

    assert [list(log(name)[0]) for name in ("train.log", "train_batch.log", "val.log")] == [
        ["epoch", "loss", "acc", "lr"],
        ["epoch", "batch", "iter", "loss", "acc", "lr"],
        ["epoch", "loss", "acc"],
    ]
    assert [(row["epoch"], row["lr"]) for row in log("train.log")] == [("1", "0.1"), ("2", "0.1"), ("3", "0.1")]
    assert [row["batch"] for row in log("train_batch.log")] == ["1", "2", "3"] * 3
    assert float(log("train.log")[0]["loss"]) == pytest.approx(np.mean([step["loss"] for step in steps("results")[:3]]))
    per_clip = [record["metrics"]["clip_accuracy"] for record in records("results") if "metrics" in record]
    assert [float(row["acc"]) for row in log("val.log")] == per_clip
    results = json.loads(Path("results/val.json").read_text())["results"]
    assert {name: len(top) for name, top in results.items()} == {"clap_03": 3, "run_03": 3, "wave_03": 3}

    # Frozen layers keep their statistics too.
    before = torch.load("kinetics.pth", weights_only=True)["state_dict"]
    after = torch.load("results/save_2.pth", weights_only=True)["state_dict"]
    for name, value in before.items():
        name = name.removeprefix("module.")
        assert torch.equal(value, after[name]) != name.startswith(("layer4", "fc")), name


@pytest.mark.usefixtures("data")
def test_a_command_line_of_2020_and_its_inference():
    entries = database() | {"mystery": {"subset": "testing"}}
    write_annotations(entries)
    write_frames("clips/test/mystery", frames_of("wave_mystery", 20))
    flags = "--n_classes 3 --batch_size 6 --n_epochs 4 --multistep_milestones 1 3 --checkpoint 4 --output_topk 2"
    trained = candor("train video", OLD, SMALL, flags, "--no_val").succeeded()
    assert "metrics" not in trained.result
    assert [step["lr"] for step in steps("results")] == pytest.approx([0.1, 0.01, 0.01, 0.001])
    assert options().items() >= {"dampening": 0, "weight_decay": 1e-3, "train_crop": "random"}.items()

    flags = "--resume_path results/save_4.pth --no_train --no_val --inference --output_topk 2 --inference_subset test"
    candor("train video", OLD, flags, "--inference_no_average").succeeded()
    [windows] = json.loads(Path("results/test.json").read_text())["results"].values()
    assert [(window["segment"], len(window["result"])) for window in windows] == [([1, 5], 2), ([17, 21], 2)]
    assert len(steps("results")) == 4


@pytest.mark.usefixtures("data")
def test_a_checkpoint_of_the_old_tool_goes_on_with_its_momentum():
    inputs = as_input(np.stack([frames_of(f"{label}_0{index}")[:4] for label in CLASSES for index in (1, 2)]))
    model = reference_model(widen=0.125)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9, weight_decay=1e-3)
    for epoch in range(1, 4):
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), torch.tensor([0, 0, 1, 1, 2, 2])).backward()
        optimizer.step()
        saved = {"epoch": epoch, "state_dict": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(saved, f"save_{epoch}.pth")
    for label in CLASSES:
        for index in (1, 2):
            write_frames(f"short/{label}/{label}_0{index}", frames_of(f"{label}_0{index}")[:4])
    flags = "--resume_path save_2.pth --n_epochs 3 --learning_rate 0.001 --train_crop center --no_hflip --checkpoint 1"
    candor("train video --video_path short --no_val --result_path results", TINY, flags).succeeded()
    assert [step["epoch"] for step in steps("results")] == [3]
    paths = ("save_2.pth", "save_3.pth", "results/save_3.pth")
    start, theirs, ours = (torch.load(path, weights_only=True)["state_dict"]["conv1.weight"] for path in paths)
    assert (ours - theirs).norm() < 0.02 * (theirs - start).norm()


@pytest.mark.usefixtures("data")
def test_resume_path_into_its_own_run_goes_on_and_keeps_the_logs():
    flags = f"train video {OLD} {SMALL} --batch_size 6 --checkpoint 2"
    candor(flags, "--n_epochs 3").succeeded()
    candor(flags, "--n_epochs 5 --resume_path results/save_2.pth").succeeded()
    assert [row["epoch"] for row in log("train.log")] == ["1", "2", "3", "4", "5"]
    assert candor(flags, "--n_epochs 3 --resume_path results/save_2.pth --overwrite").faults() == ["run-exists"]
    assert Path("results/save_2.pth").exists()

    Path("old").mkdir()
    shutil.copy("results/save_2.pth", "old")
    Path("old/train.log").write_text("weeks of work")
    in_place = "--resume_path old/save_2.pth --result_path old"
    assert candor(flags, in_place, "--n_epochs 2").faults() == ["flag-conflict"]
    assert candor(flags, in_place, "--n_epochs 3").succeeded()["run"] == "old/resumed"
    assert Path("old/train.log").read_text() == "weeks of work"


def test_the_old_tools_results_are_not_overwritten(data):
    Path("results").mkdir()
    Path("results/train.log").write_text("weeks of work")
    assert candor("train video", data, TINY, "--out results --resume").faults() == ["run-exists"]
    assert Path("results/train.log").read_text() == "weeks of work"


@pytest.mark.parametrize(
    "flags",
    ["--no-hflip", "--colorjitter", "--sample-t-stride 2", "--train-crop corner", "--train-t-crop center",
     "--train-crop-min-scale 0.1", "--no-mean-norm", "--no-max-pool", "--conv1-t-stride 2", "--seed 2"],
)  # fmt: skip
def test_a_flag_has_an_effect(data, flags):
    for run, extra in [("plain", ""), ("flagged", flags)]:
        candor("train video", data, TINY, "--max-steps 1 --no-val --batch-size 6 --out", run, extra).succeeded()
    assert steps("plain")[0]["loss"] != steps("flagged")[0]["loss"]


def test_one_validation_clip_a_video_and_equal_ids_in_two_classes(work):
    for label in CLASSES:
        for side in ("train", "val"):
            write_frames(f"clips/{side}/{label}/take.1", frames_of(f"{label} {side}"))
    outcome = candor("train video --video-path clips", TINY, "--n-val-samples 1 --epochs 1 --out run").succeeded()
    assert outcome["data"] == {"train": 3, "val": 3, "classes": 3}
    assert len(json.loads(Path("run/val.json").read_text())["results"]) == 3


def write_hdf5(path, **streams):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, pixels in streams.items():
            rows = file.create_dataset(name, (len(pixels),), dtype=h5py.vlen_dtype(np.uint8))
            for index, frame in enumerate(pixels):
                Image.fromarray(frame).save(encoded := io.BytesIO(), "JPEG")
                rows[index] = np.frombuffer(encoded.getvalue(), np.uint8)


def test_frames_hdf5_and_lossless_video_train_alike(data):
    for name, entry in database().items():
        clip = f"{entry['annotations']['label']}/{name}"
        write_frames(f"jpg/{clip}", frames_of(name), "jpg")
        write_hdf5(f"hdf5/{clip}.hdf5", video=frames_of(name))
        write_video(f"video/{clip}.mkv", frames_of(name), "png")
    for root in ("clips", "video", "jpg", "hdf5"):
        candor("train video", data, TINY, f"--video-path {root} --epochs 1 --out runs/{root}").succeeded()
    assert records("runs/clips") == records("runs/video")
    assert records("runs/jpg") == records("runs/hdf5")


def test_flow_has_two_channels(data):
    shutil.rmtree("clips")
    for name, entry in database().items():
        u, v, _ = np.moveaxis(frames_of(name), -1, 0).copy()
        write_hdf5(f"clips/{entry['annotations']['label']}/{name}.hdf5", video_u=u, video_v=v)
    outcome = candor("train video", data, TINY, "--input-type flow --epochs 1 --batch-size 2 --out run").succeeded()
    assert outcome["shapes"]["input"] == [2, 2, 4, 32, 32]
    assert candor("eval run").succeeded()["metrics"] == outcome["metrics"]
