"""Runs in real Caffe's Python 3.6: real_caffe.py COMMAND ARGUMENT..."""

import json
import sys

import caffe
import numpy as np


def randomise(net):
    """Many published nets have no fillers. These weights keep each blob's size near 1."""
    rng = np.random.RandomState(0)
    for name, layer in zip(net._layer_names, net.layers):  # noqa: B905
        for index, blob in enumerate(layer.blobs):
            noise = rng.standard_normal(blob.data.shape)
            if layer.type in ("Convolution", "InnerProduct"):
                noise *= np.sqrt(1.5 * blob.data.shape[0] / blob.data.size) if index == 0 else 0.05
            elif layer.type == "BatchNorm":
                noise = [0.2 * noise, 2 + 0.1 * noise, 2 + 0 * noise][index]
            elif layer.type == "Scale" and not name.endswith("_probe"):
                noise = 0.05 * noise + (0.8 if index == 0 else 0)
            else:
                continue
            blob.data[...] = noise


def dump(net):
    shapes = {name: list(blob.data.shape) for name, blob in net.blobs.items()}
    scalars = {name: float(net.blobs[name].data) for name in net.outputs if net.blobs[name].data.size == 1}
    print(json.dumps({"shapes": shapes, "scalars": scalars, "outputs": net.outputs}))


def margin(net):
    """How near the net's input comes to a kink: a ReLU's zero, or a tie in a window of three by three."""
    least = 1
    for index, (name, layer) in list(enumerate(zip(net._layer_names, net.layers)))[1:]:  # noqa: B905
        if layer.type in ("ReLU", "PReLU", "Pooling"):
            values = net.blobs[net.bottom_names[name][0]].data
            gaps = np.abs(values)
            if layer.type == "Pooling":
                padded = np.pad(values, [(0, 0), (0, 0), (1, 1), (1, 1)], "constant")
                height, width = values.shape[2:]
                windows = np.sort([padded[..., y : y + height, x : x + width] for y in range(3) for x in range(3)], 0)
                gaps = windows[-1] - windows[-2]
                gaps = gaps[gaps > 0]
            elif values.ndim == 4:
                # A channel whose weights have decayed to nothing is near zero whatever the input.
                gaps = gaps[gaps.max((2, 3)) > 1e-6 * values.std()]
            least = min(least, gaps.min() / values.std())
        net._forward(index, index)
    return least


def choose(weights):
    """Saves chosen.caffemodel, and as pixels.npy an input at which rounding can't move a gradient across a kink."""
    caffe.set_random_seed(1)
    solver = caffe.get_solver("solver.prototxt")
    net = solver.net
    randomise(net) if weights == "random" else net.copy_from(weights)
    net.save("chosen.caffemodel")
    pixels, rng, best = net.blobs["pixels"].data, np.random.RandomState(0), 0
    for _ in range(100):
        pixels[...] = rng.random_sample(pixels.shape)
        found = margin(net)
        if found > best:
            best = found
            np.save("pixels.npy", pixels)
        if best > 4e-6:
            break
    dump(net)


def train(start, steps):
    """Saves start.caffemodel, and then a snapshot after the steps."""
    caffe.set_random_seed(1)
    solver = caffe.get_solver("solver.prototxt")
    if start.endswith((".solverstate", ".solverstate.h5")):
        solver.restore(start)
    elif start != "fillers":
        solver.net.copy_from(start)
    solver.net.save("start.caffemodel")
    solver.step(int(steps))
    solver.snapshot()
    dump(solver.net)


def forward(model, weights, *inputs):
    """Saves the outputs of a TEST net as outputs.npz."""
    net = caffe.Net(model, caffe.TEST) if weights == "none" else caffe.Net(model, caffe.TEST, weights=weights)
    for name, path in zip(net.inputs, inputs):  # noqa: B905
        values = np.load(path)
        net.blobs[name].reshape(*values.shape)
        net.blobs[name].data[...] = values
    np.savez("outputs.npz", **net.forward())
    dump(net)


def build(model):
    dump(caffe.Net(model, caffe.TEST))


if __name__ == "__main__":
    {"choose": choose, "train": train, "forward": forward, "build": build}[sys.argv[1]](*sys.argv[2:])
