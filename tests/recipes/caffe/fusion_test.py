"""Chains of layers that run as one kernel, against the same layers run one by one."""

import numpy as np
import pytest
import torch
from caffe_files import RANDOM, hdf5_layer, layer, write_solver
from candor_cli import candor
from small_runs import tensors_of

pytestmark = pytest.mark.usefixtures("work")
SCALE = 'scale_param { bias_term: true filler { type: "gaussian" } bias_filler { type: "gaussian" } }'


def residual_net(apart):
    """A Power layer changes nothing, and no chain reaches across it."""
    draw = np.random.default_rng(0)
    net = hdf5_layer("data", 4, x=draw.normal(size=(8, 5, 6, 6)), y=draw.normal(size=(8, 5, 6, 6)))
    convolution = f"convolution_param {{ num_output: 5 kernel_size: 3 pad: 1 bias_term: false {RANDOM} }}"
    steps = [
        ("Convolution", "x", "a", convolution),
        ("BatchNorm", "a", "a", "batch_norm_param { eps: 0.1 }"),
        ("Scale", "a", "a", SCALE),
        ("ReLU", "a", "a", ""),
        ("Convolution", "a", "b", convolution),
        ("BatchNorm", "b", "c", ""),
        ("Scale", "c", "d", SCALE),
        ("Eltwise", "a d", "e", ""),
        ("ReLU", "e", "e", ""),
        ("BatchNorm", "e", "f", ""),
        ("Eltwise", "f e", "g", ""),
    ]
    for index, (kind, bottoms, top, rest) in enumerate(steps):
        net += layer(kind, bottoms, top, rest, name=f"step{index}")
        net += layer("Power", top, top, name=f"same{index}") if apart else ""
    return net + layer("EuclideanLoss", "g y", "loss")


def test_fused_layers_train_as_separate_ones_do():
    kernels = {}
    for run in ("fused", "apart"):
        solver = write_solver(residual_net(run == "apart"), "max_iter: 3 base_lr: 0.001")
        kernels[run] = candor("train caffe", solver, "--threads 1 --overwrite --out", run).succeeded()[
            "kernels_verified"
        ]
    assert kernels["fused"] != kernels["apart"]
    torch.testing.assert_close(tensors_of("fused"), tensors_of("apart"), rtol=1e-4, atol=1e-5)
