"""Published nets, beside real Caffe."""

import re

import h5py
import numpy as np
import pytest
from caffe_files import (
    hdf5_layer,
    learnt_copy,
    probe,
    read_caffemodel,
    read_history,
    relative_error,
    write_arrays,
    write_solver,
)
from candor_cli import candor

# A net to deploy, and its weights where they are at hand.
NETS = {
    "lenet": ("examples/mnist/lenet.prototxt", "examples/mnist/lenet_iter_10000.caffemodel"),
    "alexnet": ("models/bvlc_alexnet/deploy.prototxt", None),
    "googlenet": ("models/bvlc_googlenet/deploy.prototxt", None),
    "resnet50": ("resnet50/ResNet-50-deploy.prototxt", None),
    "squeezenet": ("squeezenet_v1.1/deploy.prototxt", None),
    "vdsr": ("examples/VDSR/VDSR_net_deploy.prototxt", "examples/VDSR/VDSR_Adam.caffemodel"),
    **{f"mtcnn{stage}": (f"mtcnn/det{stage}.prototxt", f"mtcnn/det{stage}.caffemodel") for stage in (1, 2, 3)},
}


# Among the millions of ReLUs at 224 pixels, some input is always within rounding of zero. Each side then has its own,
# equally right, gradient there. So the deep nets' gradients are compared on small pictures, and their outputs on both.
SMALL = {"googlenet": 48, "resnet50": 48, "squeezenet": 48, "vdsr": 16}


def for_training(text, pixels, outputs):
    """The net on fixed data, with no dropout, and with blobs whose gradients are its outputs and its input's."""
    text = re.sub(r'layer\s*\{[^{}]*type:\s*"Input"[^{}]*input_param\s*\{\s*shape:?\s*\{[^}]*\}\s*\}\s*\}', "", text)
    text = re.sub(r"^input(_dim)?\s*:.*|^input_shape\s*\{[^}]*\}", "", text, flags=re.M)
    text = re.sub(r"dropout_ratio:\s*[\d.]+", "dropout_ratio: 0", text)
    text = re.sub(r"kernel_size: 7\s+stride: 1", "global_pooling: true", text)
    text = hdf5_layer("pixels", 1, pixels=pixels) + learnt_copy("pixels", "data") + text + "".join(map(probe, outputs))
    return write_solver(text, "base_lr: 1")


@pytest.mark.parametrize("name", NETS)
def test_shapes_memory_outputs_and_gradients_agree(caffe, shared, name):
    model, weights = (path and shared / "caffe" / path for path in NETS[name])
    real = caffe("build", model)
    ours = candor("check caffe --no-rehearsal --model", model).succeeded()
    assert ours["memory"]["blob_bytes"] == real["bytes"]
    assert ours["shapes"] == {blob: shape for blob, shape in real["shapes"].items() if "_split_" not in blob}

    shape = (1, *real["shapes"]["data"][1:])
    small = (*shape[:2], SMALL[name], SMALL[name]) if name in SMALL else shape
    solver = for_training(model.read_text(), np.zeros(small), real["outputs"])
    caffe("choose", weights or "random")
    write_arrays("pixels.h5", pixels=np.load("pixels.npy"))
    caffe("train", "chosen.caffemodel", 1)
    candor("train caffe", solver, "--weights start.caffemodel --out run").succeeded()
    layers = [layer for layer, blobs in read_caffemodel("start.caffemodel").items() for _ in blobs]
    gradients = read_history("run/snapshot_iter_1.solverstate"), read_history("snapshot_iter_1.solverstate")
    errors = [(relative_error(*pair), layer) for layer, *pair in zip(layers, *gradients, strict=True)]
    assert all(error < 1e-4 for error, _ in errors), max(errors)

    np.save("pixels.npy", np.random.default_rng(0).random(shape, np.float32))
    write_arrays("input.h5", data=np.load("pixels.npy"))
    caffe("forward", model, "start.caffemodel", "pixels.npy")
    candor("predict caffe input.h5 --weights start.caffemodel --out out --model", model).succeeded()
    with h5py.File("out/features.h5") as features:
        for blob, values in np.load("outputs.npz").items():
            assert relative_error(features[blob][:], values) < 1e-4
