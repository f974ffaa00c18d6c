"""The codes that the caffe recipe raises."""

import numpy as np
from caffe_files import layer, write_arrays, write_caffemodel, write_lmdb
from candor_cli import candor
from scenarios import scenario
from small_net import SETTINGS, samples, write_small_net


def check_edited(faulty, old, new):
    return candor("check caffe", write_small_net((old, new if faulty else old)))


@scenario
def layer_dead(faulty):
    bias = f"kernel_size: 3 bias_filler {{ value: {-50 if faulty else 0} }}"
    return candor("train caffe", write_small_net(("kernel_size: 3", bias)), "--no-val --out run")


@scenario
def field_unknown(faulty):
    return check_edited(faulty, "kernel_size", "kernal_size")


@scenario
def field_invalid(faulty):
    return check_edited(faulty, "kernel_size: 3", "kernel_size: 3 stride: 0")


@scenario
def field_ignored(faulty):
    return check_edited(faulty, 'type: "ReLU"', 'type: "ReLU" dropout_param { dropout_ratio: 0.2 }')


@scenario
def layer_unsupported(faulty):
    return check_edited(faulty, '"ReLU"', '"Relu"')


@scenario
def blob_unknown(faulty):
    return check_edited(faulty, 'bottom: "conv" top: "score"', 'bottom: "conv1" top: "score"')


@scenario
def blob_duplicate(faulty):
    spare = layer("TanH", "data", "conv", name="spare")
    return check_edited(faulty, 'layer { name: "relu"', spare + 'layer { name: "relu"')


@scenario
def shape_mismatch(faulty):
    return check_edited(faulty, '"SoftmaxWithLoss"', '"EuclideanLoss"')


@scenario
def axes_reversed(faulty):
    solver = write_small_net()
    write_arrays("train.h5", **{name: values.T if faulty else values for name, values in samples(12, 0).items()})
    return candor("check caffe", solver)


@scenario
def starts_at_zero(faulty):
    return check_edited(faulty, 'weight_filler { type: "msra" }', "")


@scenario
def weights_unused(faulty):
    write_caffemodel("old.caffemodel", {"conv1" if faulty else "conv": [np.ones((4, 1, 3, 3)), np.zeros(4)],
                                        "score": [np.ones((3, 80)), np.zeros(3)]})  # fmt: skip
    return candor("check caffe", write_small_net(), "--weights old.caffemodel")


@scenario
def test_coverage(faulty):
    settings = SETTINGS.replace("test_iter: 3", "test_iter: 2") if faulty else SETTINGS
    return candor("check caffe", write_small_net(settings=settings))


@scenario
def test_random(faulty):
    write_lmdb("test_lmdb", np.random.default_rng(0).integers(256, size=(12, 1, 6, 7)), np.arange(12) % 3)
    old = 'type: "HDF5Data" top: "data" top: "label"\n  include { phase: TEST }\n  hdf5_data_param { source: "test.txt"'
    new = 'type: "Data" top: "data" top: "label"\n  include { phase: TEST }\n'
    new += f"  transform_param {{ mirror: {faulty} }}\n"
    return candor("check caffe", write_small_net((old, new + '  data_param { source: "test_lmdb" backend: LMDB')))


@scenario
def statistics_frozen(faulty):
    norm = layer(
        "BatchNorm", "conv", "conv", "batch_norm_param { use_global_stats: true }" if faulty else "", name="bn"
    )
    return candor("check caffe", write_small_net(('layer { name: "relu"', norm + 'layer { name: "relu"')))
