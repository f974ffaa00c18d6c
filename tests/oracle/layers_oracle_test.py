"""Each layer's shapes, outputs and gradients, beside real Caffe's."""

import numpy as np
import pytest
from caffe_files import (
    blob_bytes,
    hdf5_layer,
    layer,
    learnt_copy,
    probe,
    read_caffemodel,
    read_history,
    relative_error,
    write_solver,
)
from caffe_layers import FAMILIES, SHAPES, inputs
from candor_cli import candor, steps


def net_of(cases):
    used = {blob for case in cases for blob in case[1].split()}
    used |= {"rows"} if "chances" in used else set()
    arrays = {name: values for name, values in inputs().items() if {name, name.removesuffix("_data")} & used}
    text = hdf5_layer("data", 4, **arrays)
    text += "".join(learnt_copy(f"{name}_data", name) for name in SHAPES if name in used)
    text += layer("Softmax", "rows", "chances") if "chances" in used else ""
    for index, (kind, bottoms, settings, *count) in enumerate(cases):
        tops = [f"{kind}{index}_{top}" for top in range(*count or [1])]
        text += layer(kind, bottoms, " ".join(tops), settings)
        text += "" if kind.endswith(("Loss", "Accuracy")) else "".join(map(probe, tops))
    return text


@pytest.mark.parametrize("family", FAMILIES)
def test_two_updates_through_each_layer_agree(caffe, family):
    # The second batch meets the state and the statistics that the first left.
    solver = write_solver(net_of(FAMILIES[family]), "base_lr: 0.001 max_iter: 2")
    real = caffe("train", "fillers", 2)
    ours = candor("train caffe", solver, "--weights start.caffemodel --out run").succeeded()

    assert ours["memory"]["blob_bytes"] == real["bytes"]
    assert ours["shapes"] == {name: shape for name, shape in real["shapes"].items() if "_split_" not in name}
    last = steps("run")[-1]
    for name, value in real["scalars"].items():
        assert last[name] == pytest.approx(value, rel=1e-4, abs=1e-4), name
    weights = read_caffemodel("snapshot_iter_2.caffemodel")
    names = [name for name, blobs in weights.items() for _ in blobs]
    updates = read_history("run/snapshot_iter_2.solverstate"), read_history("snapshot_iter_2.solverstate")
    errors = {name: relative_error(*pair) for name, *pair in zip(names, *updates, strict=True)}
    assert {name: error for name, error in errors.items() if not error < 1e-4} == {}
    for name, blobs in read_caffemodel("run/snapshot_iter_2.caffemodel").items():
        assert relative_error(np.concatenate(blobs), np.concatenate(weights[name])) < 1e-4, name


def test_infogain_takes_its_matrix_from_a_file(caffe):
    with open("gains.binaryproto", "wb") as file:
        file.write(blob_bytes(np.random.default_rng(1).random((1, 1, 5, 5))))
    solver = write_solver(
        net_of([("InfogainLoss", "rows label", 'infogain_loss_param { source: "gains.binaryproto" }')])
    )
    caffe("train", "fillers", 1)
    candor("train caffe", solver, "--out run").succeeded()
    updates = read_history("run/snapshot_iter_1.solverstate"), read_history("snapshot_iter_1.solverstate")
    assert relative_error(*updates) < 1e-4
