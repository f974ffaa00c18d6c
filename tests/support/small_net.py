"""A healthy Caffe net, one field to a line, and its data."""

from pathlib import Path

import numpy as np
from caffe_files import write_arrays, write_solver

NET = """name: "small"
layer {
  name: "data" type: "HDF5Data" top: "data" top: "label"
  include { phase: TRAIN }
  hdf5_data_param { source: "train.txt" batch_size: 4 }
}
layer {
  name: "data" type: "HDF5Data" top: "data" top: "label"
  include { phase: TEST }
  hdf5_data_param { source: "test.txt" batch_size: 4 }
}
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param {
    num_output: 4
    kernel_size: 3
    weight_filler { type: "msra" }
  }
}
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer {
  name: "score" type: "InnerProduct" bottom: "conv" top: "score"
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } }
}
layer { name: "accuracy" type: "Accuracy" bottom: "score" bottom: "label" top: "accuracy" include { phase: TEST } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "score" bottom: "label" top: "loss" }
"""
SETTINGS = "test_iter: 3\ntest_interval: 10\nmax_iter: 20\nmomentum: 0.9\nbase_lr: 0.02"


def samples(count, seed):
    """The class is the row that is bright."""
    labels = np.arange(count) % 3
    data = np.random.default_rng(seed).normal(0, 0.2, (count, 1, 6, 7))
    data[np.arange(count), 0, 2 * labels] += 1
    return {"data": data, "label": labels}


def write_small_net(*edits, settings=SETTINGS):
    """Each edit is a pair of old and new text. Gives the flag that names the solver."""
    for seed, name in enumerate(["train", "test"]):
        write_arrays(f"{name}.h5", **samples(12, seed))
        Path(f"{name}.txt").write_text(f"{name}.h5\n")
    text = NET
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return write_solver(text, settings)
