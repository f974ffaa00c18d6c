"""Runs: their logs, snapshots and signals, and the commands that stand for Caffe's."""

import re
import signal
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from caffe_files import read_caffemodel, write_caffemodel
from candor_cli import candor, finish, start, steps, wait_for_records
from small_net import SETTINGS, samples, write_small_net

pytestmark = pytest.mark.usefixtures("work")


def scores_by_hand(path, data):
    weights = read_caffemodel(path)
    patches = np.lib.stride_tricks.sliding_window_view(data[:, 0], (3, 3), (1, 2))
    maps = (
        np.einsum("nyxij,cij->ncyx", patches, weights["conv"][0].reshape(4, 3, 3)) + weights["conv"][1][:, None, None]
    )
    return maps.clip(0).reshape(len(data), -1) @ weights["score"][0].reshape(3, -1).T + weights["score"][1]


def test_the_log_has_the_lines_that_plot_scripts_parse():
    settings = SETTINGS + '\ndisplay: 5 average_loss: 2 lr_policy: "step" stepsize: 10 gamma: 0.5'
    outcome = candor("train caffe", write_small_net(settings=settings), "--out run").succeeded()
    log = Path("run/caffe.log").read_text()
    losses = [step["loss"] for step in steps("run")]
    shown = {int(n): float(x) for n, x in re.findall(r"Iteration (\d+) .*loss = (\S+)", log)}
    assert shown == pytest.approx({n: np.mean(losses[max(n - 1, 0) : n + 1]) for n in (0, 5, 10, 15)}, rel=1e-4)
    assert re.findall(r"Iteration \d+, lr = (\S+)", log) == ["0.02", "0.02", "0.01", "0.01"]
    assert re.findall(r"Iteration (\d+), Testing net \(#0\)", log) == ["0", "10", "20"]
    assert float(re.findall(r"Test net output #0: accuracy = (\S+)", log)[-1]) == outcome["metrics"]["accuracy"] == 1
    assert all(re.match(r"I\d{4} \d\d:\d\d:\d\d\.\d{6} ", line) for line in log.splitlines())


def test_a_snapshot_is_tested_timed_and_gives_features():
    candor("train caffe", write_small_net()).succeeded()
    model = "-model net.prototxt -weights snapshot_iter_20.caffemodel"
    test = samples(12, 1)
    scores = scores_by_hand("snapshot_iter_20.caffemodel", test["data"])
    losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(12), test["label"]]
    assert candor("eval caffe", model).succeeded()["metrics"]["loss"] == pytest.approx(losses.mean(), rel=1e-3)
    partly = candor("eval caffe", model, "-iterations 2").succeeded()
    assert partly["metrics"]["loss"] == pytest.approx(losses[:8].mean(), rel=1e-3)
    assert partly.faults() == ["test-coverage"]

    Path("prefixes.txt").write_text("".join(f"features/{index}\n" for index in range(12)))
    candor("predict caffe", model, "--blobs score --prefix-list prefixes.txt --out out").succeeded()
    content = Path("features/7.score").read_bytes()
    assert struct.unpack("5i3f", content) == pytest.approx((1, 3, 1, 1, 1, *scores[7]), abs=1e-4)
    with h5py.File("out/features.h5") as file:
        np.testing.assert_allclose(file["score"], scores, atol=1e-4)

    profile = candor("time caffe -model net.prototxt -iterations 2").succeeded()["profile"]
    assert {"conv", "score", "loss"} <= {row["name"] for row in profile["layers"]}
    assert candor("train caffe --solver solver.prototxt").faults() == ["run-exists"]


@pytest.mark.parametrize("ending", ["", ".h5"])
def test_going_on_from_a_snapshot_gives_the_same_weights(ending):
    settings = SETTINGS + '\ntype: "Adam" snapshot: 7' + (" snapshot_format: HDF5" if ending else "")
    solver = write_small_net(("batch_size: 4", "batch_size: 4 shuffle: true"), settings=settings)
    candor("train caffe", solver, "--out whole").succeeded()
    candor("train caffe", solver, f"-snapshot whole/snapshot_iter_7.solverstate{ending} --out rest").succeeded()
    for run in ("whole", "rest"):
        weights = f"--weights {run}/snapshot_iter_20.caffemodel{ending}"
        candor("export caffe --model net.prototxt", weights, f"{run}.caffemodel").succeeded()
    assert Path("whole.caffemodel").read_bytes() == Path("rest.caffemodel").read_bytes()


def test_sighup_takes_a_snapshot_and_sigint_stops_with_one():
    solver = write_small_net(settings="max_iter: 10000000")
    process = start("train caffe", solver, "--out run")
    wait_for_records(process, "run", 3)
    process.send_signal(signal.SIGHUP)
    while not list(Path("run").glob("*.solverstate")):
        assert process.poll() is None
    wait_for_records(process, "run", Path("run/metrics.jsonl").read_text().count("\n") + 3)
    process.send_signal(signal.SIGINT)
    assert finish(process).status == 130
    assert len(list(Path("run").glob("*.caffemodel"))) == 2


def test_a_net_that_blows_up_stops_with_its_layer():
    outcome = candor(
        "train caffe", write_small_net(('"ReLU"', '"Exp"'), settings="base_lr: 900 max_iter: 20"), "--out run"
    )
    assert outcome.status == 1
    assert outcome.finding("non-finite")["where"]["layer"]


def test_weights_of_another_shape_and_damaged_ones_are_refused():
    solver = write_small_net()
    write_caffemodel("old.caffemodel", {"conv": [np.ones((5, 1, 3, 3)), np.zeros(5)]})
    assert candor("check caffe", solver, "--weights old.caffemodel").finding("weights-mismatch")["where"]["line"] == 13
    Path("old.caffemodel").write_bytes(Path("old.caffemodel").read_bytes()[:100])
    assert candor("check caffe", solver, "--weights old.caffemodel").faults() == ["file-malformed"]


def test_several_test_nets_are_each_reported():
    states = 'test_state { stage: "a" } test_state { stage: "b" } test_iter: 3\n'
    outcome = candor("train caffe", write_small_net(settings=states + SETTINGS), "--out run").succeeded()
    assert outcome["metrics"]["loss"] == outcome["metrics"]["loss#1"]
    assert "Testing net (#1)" in Path("run/caffe.log").read_text()
