"""For each recipe, a little data in the working folder and the flags that train on it in a moment."""

import json
import subprocess
from pathlib import Path

import dialogues
import numpy as np
import photos
import scans
import scenes
from caffe_files import RANDOM, hdf5_layer, layer, write_solver
from candor_cli import TINY
from clips import database, write_annotations, write_clips
from safetensors import safe_open


def video():
    write_clips(per_class=4)
    write_annotations(database(per_class=4))
    return f"video --video-path clips --annotation-path labels.json {TINY}"


def classify():
    photos.write_photos(per_class=5)
    return "classify --data photos --model resnet10 --size 64"


def segment():
    return f"segment {scans.write_scans()} --width 2 --size 32"


def chat():
    corpus = dialogues.write_pairs(dialogues.random_pairs(22, 12))
    return f"chat {corpus} --hidden-size 12 --attention --dropout 0.2"


def detect():
    scenes.write_voc(train=[f"s{index}" for index in range(6)], val=["s6", "s7", "s8"])
    return f"detect {scenes.SETS} {scenes.SMALL}"


def caffe():
    draw = np.random.default_rng(0)
    net = ""
    for phase, rows in (("TRAIN", 12), ("TEST", 6)):
        labels = np.arange(rows) % 3
        data = draw.normal(size=(rows, 2, 3, 4, 4)) + labels.reshape(-1, 1, 1, 1, 1)
        net += hdf5_layer(phase.lower(), 2, f"include {{ phase: {phase} }}", phase == "TRAIN", data=data, label=labels)
    net += layer("Convolution", "data", "conv", f"convolution_param {{ num_output: 4 kernel_size: 2 {RANDOM} }}")
    net += layer("BatchNorm", "conv", "norm") + layer("TanH", "norm", "bent") + layer("Dropout", "bent", "kept")
    net += layer("InnerProduct", "kept", "scores", f"inner_product_param {{ num_output: 3 {RANDOM} }}")
    net += layer("Accuracy", "scores label", "accuracy") + layer("SoftmaxWithLoss", "scores label", "loss")
    return "caffe " + write_solver(net, "test_iter: 3 test_interval: 3 snapshot_after_train: false")


RECIPES = {write.__name__: write for write in (video, segment, chat, detect, caffe, classify)}


def small_run(recipe):
    return f"train {RECIPES[recipe]()} --batch-size 4 --optimizer sgd --lr 0.01 --threads 1"


def least_squares(gamma, length=80):
    """A linear fit whose rate is multiplied by `gamma` after step 20. It is stable below a rate of about 2."""
    data = np.random.default_rng(0).normal(size=(64, 3))
    net = ""
    for phase in ("TRAIN", "TEST"):
        rows = data + (phase == "TEST")
        net += hdf5_layer(
            phase.lower(),
            64,
            f"include {{ phase: {phase} }}",
            data=rows,
            target=rows @ [[1], [2], [3]] + np.sin(9 * rows[:, :1]),
        )
    net += layer("InnerProduct", "data", "fit", "inner_product_param { num_output: 1 }")
    net += layer("EuclideanLoss", "fit target", "loss")
    policy = f'base_lr: 0.1 lr_policy: "multistep" stepvalue: 20 gamma: {gamma} max_iter: {length}'
    solver = write_solver(net, policy + " test_iter: 1 test_interval: 8 snapshot_after_train: false")
    return f"train caffe {solver} --threads 1"


def tensors_of(run, checkpoint="last"):
    with safe_open(Path(run, f"checkpoints/{checkpoint}.safetensors"), "numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def saved_step(run, checkpoint="last"):
    with safe_open(Path(run, f"checkpoints/{checkpoint}.safetensors"), "numpy") as file:
        return json.loads(file.metadata()["checkpoint"])["position"]["step"]


def summary_of(run):
    return json.loads(Path(run, "summary.json").read_text())


def assert_same_bytes(run, other):
    for name in ("checkpoints/last.safetensors", "checkpoints/best.safetensors", "metrics.jsonl"):
        assert Path(run, name).read_bytes() == Path(other, name).read_bytes(), name


def can_unshare(*flags):
    return subprocess.run(["unshare", "--map-root-user", *flags, "true"], check=False).returncode == 0
