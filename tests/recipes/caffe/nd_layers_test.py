"""What real Caffe can't judge, since it never ran on a CPU or came later: beside PyTorch and plain loops."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from caffe_files import (
    RANDOM,
    dims,
    hdf5_layer,
    input_layer,
    layer,
    learnt_copy,
    probe,
    read_caffemodel,
    read_history,
    relative_error,
    write_solver,
)
from candor_cli import candor

pytestmark = pytest.mark.usefixtures("work")


def compare(cases):
    """Each case is an input's shape, a layer's type and settings, and that layer as a function of input and blobs."""
    rng = np.random.default_rng(0)
    inputs = {f"in{index}": rng.standard_normal(case[0]) for index, case in enumerate(cases)}
    text = hdf5_layer("data", 2, **inputs)
    for index, (_, kind, settings, _) in enumerate(cases):
        text += learnt_copy(f"in{index}", f"x{index}") + layer(kind, f"x{index}", f"y{index}", settings)
        text += probe(f"y{index}")
    outcome = candor("train caffe", write_solver(text, "base_lr: 1"), "--out run").succeeded()

    # One step of plain SGD at a rate of 1 takes off the gradient, which is its history.
    history = iter(read_history("run/snapshot_iter_1.solverstate"))
    after = read_caffemodel("run/snapshot_iter_1.caffemodel")
    gradients = {name: [next(history) for _ in blobs] for name, blobs in after.items()}
    start = {
        name: [
            torch.tensor(b.astype(float) + g, requires_grad=True) for b, g in zip(blobs, gradients[name], strict=True)
        ]
        for name, blobs in after.items()
    }
    for index, (_, kind, settings, function) in enumerate(cases):
        x = torch.tensor(inputs[f"in{index}"], requires_grad=True)
        blobs = start.get(f"y{index}", [])
        y = function(x, *blobs)
        assert outcome["shapes"][f"y{index}"] == list(y.shape), settings
        (y.flatten() * start[f"y{index}_probe"][0].detach()).sum().backward()
        expected = [y.detach(), x.grad, *(blob.grad for blob in blobs)]
        actual = gradients[f"y{index}_probe"] + gradients[f"x{index}_zeros"] + gradients.get(f"y{index}", [])
        for pair in zip(actual, expected, strict=True):
            assert relative_error(*pair) < 1e-4, (kind, settings)


def window_text(kernel, stride, pad, is_master):
    if is_master:
        return f"kernel_shape {{ {dims(kernel)} }} stride_shape {{ {dims(stride)} }} pad_shape {{ {dims(pad)} }}"
    return " ".join(f"kernel_size: {k} stride: {s} pad: {p}" for k, s, p in zip(kernel, stride, pad, strict=True))


def random_window(draw, axes):
    kernel = [draw.randint(1, 3) for _ in range(axes)]
    sizes = [k + draw.randint(0, 3) for k in kernel]
    return sizes, kernel, [draw.randint(1, 3) for _ in kernel], [draw.randrange(k) for k in kernel]


def windows(x, counts, kernel, stride, pad):
    """The slices of each output's window, cut to the input, and its size with the padding."""
    for place in itertools.product(*map(range, counts)):
        firsts = [i * s - p for i, s, p in zip(place, stride, pad, strict=True)]
        ends = [min(f + k, n + p) for f, k, n, p in zip(firsts, kernel, x.shape[2:], pad, strict=True)]
        cuts = [slice(max(first, 0), end) for first, end in zip(firsts, ends, strict=True)]
        yield x[(..., *cuts)].flatten(2), math.prod(np.subtract(ends, firsts))


def looped_pooling(kind, kernel, stride, pad):
    def pool(x):
        counts = [
            math.ceil((n + 2 * p - k) / s) + 1 for n, k, s, p in zip(x.shape[2:], kernel, stride, pad, strict=True)
        ]
        counts = [
            c - (any(pad) and (c - 1) * s >= n + p) for c, n, s, p in zip(counts, x.shape[2:], stride, pad, strict=True)
        ]
        values = [
            w.amax(2) if kind == "MAX" else w.sum(2) / size for w, size in windows(x, counts, kernel, stride, pad)
        ]
        return torch.stack(values, 2).view(*x.shape[:2], *counts)

    return pool


def looped_convolution(kernel, stride, pad):
    def convolve(x, weight, bias):
        x = F.pad(x, [p for p in reversed(pad) for _ in range(2)])
        counts = [(n - k) // s + 1 for n, k, s in zip(x.shape[2:], kernel, stride, strict=True)]
        columns = [w.flatten(1) for w, _ in windows(x, counts, kernel, stride, [0] * len(pad))]
        return torch.stack([F.linear(c, weight.view(3, -1), bias) for c in columns], 2).view(2, 3, *counts)

    return convolve


@pytest.mark.parametrize("axes", [1, 3, 4])
def test_convolution_and_pooling_in_both_dialects(axes):
    draw = random.Random(axes)
    cases = []
    for prefix, _ in itertools.product(["Nd", ""], range(2)):
        sizes, *window = random_window(draw, axes)
        settings = f"convolution_param {{ num_output: 3 {window_text(*window, prefix)} {RANDOM} }}"
        cases.append(((2, 2, *sizes), prefix + "Convolution", settings, looped_convolution(*window)))
        for kind in ("MAX", "AVE"):
            sizes, kernel, stride, pad = random_window(draw, axes)
            window = kernel, list(map(min, stride, kernel)), pad
            settings = f"pooling_param {{ pool: {kind} {window_text(*window, prefix)} }}"
            cases.append(((2, 2, *sizes), prefix + "Pooling", settings, looped_pooling(kind, *window)))
    compare(cases)


def test_the_layers_that_came_after_caffe_1():
    floor = "pooling_param { kernel_size: 3 stride: 2 round_mode: FLOOR }"
    compare([
        ((2, 3, 4), "Swish", "swish_param { beta: 1.5 }", lambda x: x * torch.sigmoid(1.5 * x)),
        ((2, 3, 4), "Clip", "clip_param { min: -0.5 max: 1 }", lambda x: x.clamp(-0.5, 1)),
        ((2, 3, 6, 8), "Pooling", floor, lambda x: F.max_pool2d(x, 3, 2)),
        ((2, 7, 2, 3, 4), "LRN", "lrn_param { alpha: 0.5 }", lambda x: F.local_response_norm(x, 5, 0.5)),
        ((2, 3, 2, 3, 4), "NdPooling", "pooling_param { pool: AVE global_pooling: true }",
         lambda x: F.adaptive_avg_pool3d(x, 1)),
    ])  # fmt: skip


def test_an_axis_of_one_stays_and_memory_is_counted_as_caffe_does():
    text = input_layer("data", (30, 1, 5, 33, 33)) + input_layer("label", (30, 1, 1, 33, 33))
    for bottom, top, outputs, depth_pad in (("data", "a", 64, 1), ("a", "b", 32, 0), ("b", "c", 1, 0)):
        window = window_text([3, 3, 3], [1, 1, 1], [depth_pad, 1, 1], True)
        text += layer("NdConvolution", bottom, top, f"convolution_param {{ num_output: {outputs} {window} {RANDOM} }}")
        text += layer("ReLU", top, top, name=f"{top}_relu")
    write_solver(text + layer("EuclideanLoss", "c label", "loss"))
    outcome = candor("check caffe --model net.prototxt").succeeded()
    assert outcome["shapes"]["c"] == [30, 1, 1, 33, 33]
    assert outcome["memory"]["blob_bytes"] == 109_771_204


def test_pooling_keeps_the_last_window_unless_there_is_padding():
    window = "pooling_param { kernel_size: 1 stride: 2 }"
    write_solver(input_layer("data", (1, 1, 4, 4)) + layer("Pooling", "data", "pool", window))
    assert candor("check caffe --model net.prototxt")["shapes"]["pool"] == [1, 1, 3, 3]


def test_each_filler_draws_from_its_distribution():
    fillers = {
        'type: "constant" value: 2': (2, 0),
        'type: "uniform" min: 1 max: 4': (2.5, 3 / math.sqrt(12)),
        'type: "gaussian" mean: 1 std: 2': (1, 2),
        'type: "gaussian" sparse: 50': (0, 0.5),
        'type: "xavier"': (0, math.sqrt(1 / 800)),
        'type: "xavier" variance_norm: FAN_OUT': (0, math.sqrt(1 / 3200)),
        'type: "msra" variance_norm: AVERAGE': (0, math.sqrt(2 / 2000)),
        'type: "positive_unitball"': (1 / 800, 2 / 800 / math.sqrt(12)),
        'type: "bilinear"': (0.25, 0.1875),
    }
    text = hdf5_layer("data", 1, data=np.ones((1, 50, 4, 4)))
    for index, filler in enumerate(fillers):
        settings = f"convolution_param {{ num_output: 200 kernel_size: 4 weight_filler {{ {filler} }} }}"
        text += layer("Convolution", "data", f"y{index}", "param { lr_mult: 0 } " + settings) + probe(f"y{index}")
    candor("train caffe", write_solver(text), "--out run").succeeded()
    weights = read_caffemodel("run/snapshot_iter_1.caffemodel")
    for index, (filler, (mean, deviation)) in enumerate(fillers.items()):
        values = weights[f"y{index}"][0]
        assert values.mean() == pytest.approx(mean, abs=0.02 * deviation + 1e-6), filler
        assert values.std() == pytest.approx(deviation, rel=0.02), filler
