"""Updates, snapshots and data layers, beside real Caffe's."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from caffe_files import (
    RANDOM,
    blob_bytes,
    hdf5_layer,
    layer,
    learnt_copy,
    probe,
    read_caffemodel,
    read_history,
    relative_error,
    write_lmdb,
    write_solver,
)
from candor_cli import candor

SOLVERS = {
    "sgd": 'momentum: 0.9 weight_decay: 0.01 lr_policy: "step" gamma: 0.5 stepsize: 6',
    "nesterov": 'type: "Nesterov" momentum: 0.9 iter_size: 3 clip_gradients: 4 lr_policy: "poly" power: 2',
    "adagrad": 'solver_type: ADAGRAD weight_decay: 0.01 regularization_type: "L1" lr_policy: "exp" gamma: 0.9',
    "rmsprop": 'type: "RMSProp" rms_decay: 0.9 lr_policy: "inv" gamma: 0.1 power: 0.75',
    "adadelta": 'type: "AdaDelta" base_lr: 1 momentum: 0.95 delta: 1e-6 lr_policy: "sigmoid" gamma: -0.3 stepsize: 10',
    "adam": 'type: "Adam" momentum: 0.8 momentum2: 0.99 weight_decay: 0.01 '
    'lr_policy: "multistep" gamma: 0.3 stepvalue: 4 stepvalue: 15',
}


def twin_net():
    """Shared, frozen and faster blobs, on 10 samples in batches of 4, which wrap round."""
    rng = np.random.default_rng(0)
    text = hdf5_layer("data", 4, data=rng.standard_normal((10, 2, 6, 6)), label=rng.integers(3, size=10))
    shared = 'param { name: "w" lr_mult: 0.5 } param { name: "b" lr_mult: 2 decay_mult: 0 }'
    for bottom, top in (("data", "first"), ("first", "second")):
        text += layer(
            "Convolution", bottom, top, f"{shared} convolution_param {{ num_output: 2 kernel_size: 2 {RANDOM} }}"
        )
        text += layer("TanH", top, top, name=f"{top}_tanh")
    scores = f"param {{ decay_mult: 3 }} param {{ lr_mult: 0 }} inner_product_param {{ num_output: 3 {RANDOM} }}"
    return text + layer("InnerProduct", "second", "score", scores) + layer("SoftmaxWithLoss", "score label", "loss")


def assert_same_change(ours, real):
    start = read_caffemodel("start.caffemodel")
    ours, real = read_caffemodel(ours), read_caffemodel(real)
    for name, blobs in start.items():
        for index, blob in enumerate(blobs):
            assert relative_error(ours[name][index] - blob, real[name][index] - blob) < 1e-4, name


@pytest.mark.parametrize("kind", SOLVERS)
def test_twenty_updates_agree(caffe, kind):
    solver = write_solver(twin_net(), SOLVERS[kind] + " max_iter: 20")
    caffe("train", "fillers", 20)
    candor("train caffe", solver, "--weights start.caffemodel --out run").succeeded()
    assert_same_change("run/snapshot_iter_20.caffemodel", "snapshot_iter_20.caffemodel")
    histories = read_history("run/snapshot_iter_20.solverstate"), read_history("snapshot_iter_20.solverstate")
    for index, pair in enumerate(zip(*histories, strict=True)):
        # Every fourth is the frozen blob's, which Caffe fills and never uses.
        assert relative_error(*pair) < 1e-4 or index % 4 == 3


@pytest.mark.parametrize("ending", ["", ".h5"])
def test_each_goes_on_from_the_snapshot_of_the_other(caffe, ending):
    # Ten updates take the data round four times, so Caffe, which starts it anew, gets the same batches.
    settings = SOLVERS["adam"] + " max_iter: 20 snapshot: 10"
    solver = write_solver(twin_net(), settings + (" snapshot_format: HDF5" if ending else ""))
    caffe("train", "fillers", 10)
    candor("train caffe", solver, "--weights start.caffemodel --out run").succeeded()
    candor("export run whole.caffemodel").succeeded()
    shutil.copy("start.caffemodel", "first.caffemodel")

    write_solver(twin_net(), settings)
    candor("train caffe", solver, f"--snapshot snapshot_iter_10.solverstate{ending} --out second").succeeded()
    caffe("train", f"run/snapshot_iter_10.solverstate{ending}", 10)
    shutil.copy("first.caffemodel", "start.caffemodel")
    assert_same_change("second/snapshot_iter_20.caffemodel", "whole.caffemodel")
    assert_same_change("whole.caffemodel", "snapshot_iter_20.caffemodel")


@pytest.mark.parametrize("mean", ["mean_value: 104 mean_value: 117 mean_value: 123", 'mean_file: "mean.binaryproto"'])
def test_a_database_gives_the_same_pixels(caffe, mean):
    rng = np.random.default_rng(0)
    write_lmdb("pictures", rng.integers(256, size=(3, 3, 9, 12)), [2, 0, 1])
    Path("mean.binaryproto").write_bytes(blob_bytes(255 * rng.random((1, 3, 9, 12))))
    source = 'data_param { source: "pictures" backend: LMDB batch_size: 3 }'
    text = layer("Data", "", "data label", f"{source} transform_param {{ {mean} crop_size: 6 scale: 0.5 }}")
    Path("net.prototxt").write_text(text + learnt_copy("data", "copy"))
    caffe("forward", "net.prototxt", "none")
    write_solver(Path("net.prototxt").read_text() + probe("copy"))
    caffe("train", "fillers", 1)
    candor("predict caffe --model net.prototxt --weights start.caffemodel --blobs copy,label --out out").succeeded()
    with h5py.File("out/features.h5") as ours:
        for name, values in np.load("outputs.npz").items():
            assert relative_error(ours[name][:], values) < 1e-6
