"""--batch-size auto."""

from pathlib import Path

import numpy as np
import pytest
import scans
import scenes
import tomllib
from caffe_files import hdf5_layer, layer, write_solver
from candor_cli import TINY, candor, steps
from clips import write_clips
from dialogues import random_pairs, write_pairs

pytestmark = pytest.mark.usefixtures("work")


def stored(name, run="run"):
    config = tomllib.loads(Path(run, "config.toml").read_text())
    return config.get(name, config["chosen"].get(name))


def pairs(count):
    return f"chat {write_pairs(random_pairs(count, 6))} --hidden-size 8 --no-val"


def net(batch=32, side=4, more=""):
    """A sample's maps take 256 bytes for each of its pixels."""
    data = np.random.default_rng(0).random((64, 1, side, side))
    text = hdf5_layer("train", batch, data=data) + more
    text += layer("Tile", "data", "wide", "tile_param { axis: 1 tiles: 64 }")
    text += layer("Scale", "wide", "scaled") + layer("EuclideanLoss", "scaled wide", "loss")
    return "caffe " + write_solver(text, "max_iter: 2")


def test_with_room_the_batch_grows_until_an_epoch_has_16():
    candor("train", pairs(1100), "--batch-size auto --max-steps 1 --out run").succeeded()
    assert (stored("batch-size"), stored("accumulate")) == (64, 1)


def video():
    write_clips()
    return f"video --video-path clips {TINY}"


def detect():
    scenes.write_voc()
    return f"detect {scenes.SETS} {scenes.SMALL}"


@pytest.mark.parametrize(
    ("write", "usual"),
    [(video, 4), (lambda: f"segment {scans.write_scans()} --width 2 --size 32", 4), (detect, 4), (net, 32)],
)
def test_little_data_or_a_solver_keeps_the_usual_batch(write, usual):
    outcome = candor("train", write(), "--batch-size auto --max-steps 1 --out run").succeeded()
    assert any(f"of memory: --batch-size {usual}" in note["message"] for note in outcome.findings("defaults-chosen"))
    assert stored("batch-size") == usual


def test_with_little_memory_the_batch_shrinks_and_the_update_does_not():
    flags = net(side=128)
    limit = candor("check", flags, "--batch-size 2").succeeded()["memory"]["peak_bytes"] + 150_000_000
    flags += f" --memory-limit {limit}"
    assert candor("check", flags).finding("out-of-memory")
    outcome = candor("train", flags, "--batch-size auto --out run").succeeded()
    assert outcome["memory"]["peak_bytes"] <= limit
    assert 2 < stored("batch-size") < 32
    assert stored("batch-size") * stored("accumulate") == 32

    resumed = candor("train caffe --batch-size auto --resume --max-steps 3 --out run").succeeded()
    assert not resumed.findings("resume-inexact")
    assert [step["samples"] for step in steps("run")] == [32] * 3
    assert stored("batch-size") < 32


def test_if_nothing_fits_the_check_says_so():
    outcome = candor("check", pairs(40), "--batch-size auto --memory-limit 1MB")
    assert "even a batch of 2" in outcome.finding("out-of-memory")["cause"]


def test_a_net_of_one_batch_size_keeps_it():
    fixed = layer("Reshape", "data", "flat", "reshape_param { shape { dim: 32 dim: 16 } }")
    outcome = candor("check", net(more=fixed + layer("Reduction", "flat", "sum")), "--batch-size auto").succeeded()
    assert "leaves the batch at 32" in outcome.finding("flag-no-effect")["message"]


def test_a_fault_in_the_data_is_reported_once():
    flags = pairs(40)
    with Path("pairs.tsv").open("a") as file:
        file.write("no tab here\n")
    assert candor("check", flags, "--batch-size auto").faults() == candor("check", flags).faults() != []


@pytest.mark.parametrize(
    ("in_file", "typed", "expected"),
    [("3", "--batch-size auto", 10), ('"auto"', "--batch-size 3", 3), ("5", "--batchSize auto --batch-size 3", 3)],
)
def test_what_is_typed_last_wins(in_file, typed, expected):
    Path("flags.toml").write_text(f"batch-size = {in_file}\n")
    candor("train", pairs(40), "--config flags.toml --max-steps 1 --out run", typed).succeeded()
    assert stored("batch-size") == expected
