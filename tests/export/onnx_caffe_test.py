"""Caffe's layers and nets in ONNX Runtime, beside `predict`."""

import random
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from caffe_files import (
    RANDOM,
    blob_bytes,
    dims,
    hdf5_layer,
    input_layer,
    layer,
    learnt_copy,
    probe,
    write_arrays,
    write_caffemodel,
    write_solver,
)
from caffe_layers import FAMILIES, conv, inputs, pool
from candor_cli import candor
from onnx_files import Exported, assert_close, run_example
from PIL import Image
from small_net import samples, write_small_net

pytestmark = pytest.mark.usefixtures("work")
RNG = np.random.default_rng(0)
RECURRENT = f"recurrent_param {{ num_output: 4 {RANDOM} }}"


def random_windows(count):
    draw = random.Random(0)
    for index in range(count):
        bottom, axes = draw.choice([("line", 1), ("x", 2), ("x", 2), ("cube", 3), ("hyper", 4)])
        kernel = [draw.randint(1, 3) for _ in range(axes)]
        stride, pad = [draw.randint(1, 3) for _ in kernel], [draw.randrange(k) * (index % 4 > 0) for k in kernel]
        if not any(pad):  # or the last window would pool nothing
            stride = list(map(min, stride, kernel))
        window = f"kernel_shape {{ {dims(kernel)} }} stride_shape {{ {dims(stride)} }} pad_shape {{ {dims(pad)} }}"
        if index % 3 == 0:
            yield conv(draw.choice(["NdConvolution", "Deconvolution"]), bottom, f"num_output: 2 {window}")
        else:
            method = f"pool: {draw.choice(['MAX', 'AVE'])} round_mode: {draw.choice(['CEIL', 'CEIL', 'FLOOR'])}"
            yield "NdPooling", bottom, f"pooling_param {{ {method} {window} }}"


# Those with no bottoms have no rows for `predict`, and are tested apart.
CASES = {name: [case for case in cases if case[1]] for name, cases in FAMILIES.items() if name != "loss"} | {
    "windows": list(random_windows(36)),
    "further": [
        ("Swish", "x", "swish_param { beta: 1.5 }"),
        ("Clip", "x", "clip_param { min: -0.5 max: 1 }"),
        ("Dropout", "x", ""),
        ("LRN", "cube", "lrn_param { alpha: 0.5 }"),
        ("LRN", "cube", "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }"),
        ("BatchNorm", "x", "batch_norm_param { use_global_stats: false }"),
        ("BatchNorm", "label", ""),
        ("MVN", "cube", ""),
        (*pool("kernel_size: 3 stride: 2 pad: 1"), 2),
        (*pool("global_pooling: true", "small"), 2),
        pool("pool: AVE kernel_size: 1 stride: 3"),
        pool("pool: AVE global_pooling: true", "hyper"),
        pool("pool: STOCHASTIC kernel_size: 3 stride: 2", "positive"),
        ("SPP", "x", "spp_param { pyramid_height: 1 }"),
        conv("Convolution", "rows", "num_output: 3"),
        ("Im2col", "cube", "convolution_param { kernel_size: 2 dilation: 2 }"),
        ("InnerProduct", "label", f"inner_product_param {{ num_output: 3 bias_term: false {RANDOM} }}"),
        ("ArgMax", "map", "argmax_param { axis: -1 top_k: 2 }"),
        ("ArgMax", "x", "argmax_param { axis: 2 top_k: 2 out_max_val: true }"),
        ("Flatten", "x", ""),
        ("LSTM", "square continues4 rows", RECURRENT),
        ("ROIPooling", "x regions", "roi_pooling_param { pooled_h: 7 pooled_w: 3 spatial_scale: 0.25 }"),
        ("PSROIPooling", "parts regions", "psroi_pooling_param { output_dim: 2 group_size: 3 spatial_scale: 0.25 }"),
    ],
}
ARRAYS = {name.removesuffix("_data"): np.float32(values[:4]) for name, values in inputs().items() if name != "ones"} | {
    "ones": np.ones(4),
    "hyper": RNG.standard_normal((4, 2, 3, 4, 3, 5)),
    "positive": RNG.random((4, 2, 6, 7)),
    "square": RNG.standard_normal((4, 4, 3)),
    "continues4": RNG.random((4, 4)) < 0.7,
    "parts": RNG.standard_normal((4, 18, 7, 8)),
    "regions": np.array([[0, 0, 0, 31, 27], [3, 2.5, 6, 17.5, 22], [1, -9, 20, 5, 60], [1, 14, 10, 14, 10]]),
}


def predicted(*flags):
    candor("predict", *flags, "--out out --overwrite").succeeded()
    with h5py.File("out/features.h5") as file:
        return {name: values[:] for name, values in file.items()}


def train_net_of(cases):
    """Each layer has inputs of its own. Gives those, and each top's case."""
    arrays, tops, text = {}, {}, ""
    for index, (kind, bottoms, settings, *count) in enumerate(cases):
        own = {f"{name}_{index}": ARRAYS[name.removesuffix("_data")] for name in bottoms.split()}
        made = [f"{kind}{index}_{top}" for top in range(*count or [1])]
        text += layer(kind, " ".join(f"{name}_{index}" for name in bottoms.split()), " ".join(made), settings)
        # Only a batch norm must run to get weights.
        text += probe(made[0]) if kind == "BatchNorm" else layer("Silence", " ".join(made), "", name=f"quiet{index}")
        arrays |= own
        tops |= dict.fromkeys(made, (kind, settings))
    text = hdf5_layer("data", 4, learnt=np.ones(4), **arrays) + text + learnt_copy("learnt", "copy") + probe("copy")
    candor("train caffe", write_solver(text, "max_iter: 2 base_lr: 0.001"), "--out run").succeeded()
    return {name: np.float32(values) for name, values in arrays.items()}, tops


@pytest.mark.parametrize("family", CASES)
def test_each_layer_at_its_own_size_and_at_another(family):
    arrays, tops = train_net_of(CASES[family])
    blobs = ["--blobs", ",".join(tops)]
    exported = Exported("run", blobs)

    def enlarged(name, values):
        for axis, length in enumerate(exported.inputs[name]):
            if isinstance(length, str) and axis > 0 and not name.startswith("regions"):
                odd = family == "windows"
                places = np.arange(values.shape[axis] + axis if odd else 3 * values.shape[axis])
                values = values.take(places * 2 // 3, axis, mode="wrap")
        return values

    larger = {name: enlarged(name, values) for name, values in arrays.items()}
    assert any(larger[name].shape != values.shape for name, values in arrays.items())
    for given in (arrays, larger):
        write_arrays("given.h5", **given)
        expected, results = predicted("run given.h5", blobs), exported(**given)
        for name, case in tops.items():
            assert_close(results[name], expected[name], case)


def test_every_type_of_layer_is_compared_or_has_no_meaning_at_inference():
    listed = re.search(r"<!-- registry -->(.*?)<!--", (Path(__file__).parents[2] / "docs/caffe.md").read_text(), re.S)
    types = set(re.findall(r"\w+", listed.group(1))) - {case[0] for cases in CASES.values() for case in cases}
    left = {kind for kind in types if "Loss" not in kind and not kind.endswith("Data")}
    assert left == {"Accuracy", "BoxAnnotatorOHEM", "HDF5Output", "Input", "Parameter", "Silence"}


def deployed(text, flags="", **weights):
    Path("deploy.prototxt").write_text(text)
    write_caffemodel("net.caffemodel", weights or {"unused": []})
    return Exported("caffe --model deploy.prototxt --weights net.caffemodel", flags)


def test_layers_with_no_bottoms_a_filter_and_a_blob_that_is_named_as_its_input():
    text = input_layer("x", (4, 3)) + input_layer("keeps", (4,)) + layer("ReLU", "x", "x", name="relu")
    text += layer("Parameter", "", "own", "parameter_param { shape { dim: 2 dim: 3 } }")
    text += layer("DummyData", "", "three", "dummy_data_param { shape { dim: 2 } data_filler { value: 3 } }")
    own, x = RNG.random((2, 3)), np.float32(RNG.standard_normal((5, 3)))
    exported = deployed(text + layer("Filter", "x keeps", "kept"), "--blobs x,own,three,kept", own=[own])
    results = exported(x=x, keeps=np.float32([1, 0, 0, -2, 1]))
    for name, values in {"x_2": x.clip(0), "own": own, "three": [3, 3], "kept": x.clip(0)[[0, 3, 4]]}.items():
        assert_close(results[name], values, name)


def test_an_exposed_state_carries_a_sequence_from_call_to_call():
    text = input_layer("x", (2, 3, 5)) + input_layer("on", (2, 3)) + input_layer("h", (1, 3, 4))
    text += input_layer("c", (1, 3, 4)) + layer("LSTM", "x on", "plain", RECURRENT)
    text += layer("LSTM", "x on h c", "y next_h next_c", "recurrent_param { num_output: 4 expose_hidden: true }")
    blobs = [RNG.standard_normal(shape) for shape in ((16, 5), (16,), (16, 4))]
    exported = deployed(text, plain=blobs, y=blobs)
    x, on, zeros = np.float32(RNG.standard_normal((5, 2, 5))), np.ones((5, 2), "f"), np.zeros((1, 2, 4), "f")
    first = exported(x=x[:2], on=on[:2], h=zeros, c=zeros)
    rest = exported(x=x[2:], on=on[2:], h=first["next_h"], c=first["next_c"])
    assert_close(np.concatenate([first["y"], rest["y"]]), exported(x=x, on=on, h=zeros, c=zeros)["plain"])


CONVOLUTION = layer("Convolution", "data", "conv", "convolution_param { num_output: 2 kernel_size: 3 }")
CONVOLUTION_BLOBS = [RNG.standard_normal((2, 3, 3, 3)) / 100, RNG.standard_normal(2)]


@pytest.mark.parametrize(
    ("last", "blobs", "shapes"),
    [
        (layer("ReLU", "conv", "out"), [], (["batch", 3, "height", "width"], ["batch", 2, "out_2", "out_3"])),
        (layer("Pooling", "conv", "out", "pooling_param { global_pooling: true }"), [],
         (["batch", 3, "height", "width"], ["batch", 2, 1, 1])),
        (layer("SPP", "conv", "out", "spp_param { pyramid_height: 2 }"), [], (["batch", 3, 6, 8], ["batch", 10])),
        (layer("InnerProduct", "conv", "out", "inner_product_param { num_output: 5 bias_term: false }"),
         [np.ones((5, 48))], (["batch", 3, 6, 8], ["batch", 5])),
        (layer("Reshape", "conv", "out", "reshape_param { shape { dim: 2 dim: 48 } }"), [], ([2, 3, 6, 8], [2, 48])),
    ],
    ids=["convolutions", "global", "pyramid", "product", "written"],
)  # fmt: skip
def test_axes_are_open_where_the_net_allows(last, blobs, shapes):
    exported = deployed(input_layer("data", (2, 3, 6, 8)) + CONVOLUTION + last, conv=CONVOLUTION_BLOBS, out=blobs)
    assert (exported.inputs["data"], exported.outputs["out"]) == shapes


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        ("", "--mean-value 104,117,123 --pixel-scale 0.5"),
        ("", "--mean-file mean.binaryproto"),
        ("transform_param { crop_size: 6 mean_file: 'mean.binaryproto' scale: 0.1 mirror: true }", ""),
        ("transform_param { crop_size: 6 mean_value: 100 }", ""),
        ("transform_param { scale: 0.00390625 }", ""),
    ],
)
def test_the_mean_and_the_scale_are_inside_and_the_docs_example_does_the_rest(data, flags):
    Image.fromarray(RNG.integers(256, size=(6, 6, 3) if "value" in flags else (9, 8, 3), dtype=np.uint8)).save(
        "photo.jpg", "PNG"
    )
    Path("mean.binaryproto").write_bytes(blob_bytes(255 * RNG.random((1, 3, 9, 8))))
    Path("list.txt").write_text("photo.jpg 0\n")
    source = f"image_data_param {{ source: 'list.txt' }} {data}"
    text = layer("ImageData", "", "data label", source) if data else input_layer("data", (1, 3, 6, 6))
    assert list(deployed(text + CONVOLUTION, flags, conv=CONVOLUTION_BLOBS).inputs) == ["data"]
    expected = predicted("caffe --model deploy.prototxt --weights net.caffemodel photo.jpg", flags)["conv"]
    assert_close(run_example("caffe")["outputs"][0], expected)


def test_a_run_gives_what_its_loss_compares_from_each_of_its_formats():
    candor("train caffe", write_small_net(), "--out run").succeeded()
    expected = predicted("run")["score"]
    for name in ("net.caffemodel", "net.pth", "net.safetensors"):
        candor("export run", name).succeeded()
    sources = ["run", "caffe --weights net.pth", "caffe --weights net.safetensors"]
    for source in [*sources, "caffe --model net.prototxt --weights net.caffemodel"]:
        exported = Exported(source)
        assert (exported.inputs, exported.outputs) == ({"data": ["batch", 1, 6, 7]}, {"score": ["batch", 3]})
        assert_close(exported(data=np.float32(samples(12, 1)["data"]))["score"], expected)


PUBLISHED = {
    "lenet": ("examples/mnist/lenet.prototxt", "examples/mnist/lenet_iter_10000.caffemodel"),
    "vdsr": ("examples/VDSR/VDSR_net_deploy.prototxt", "examples/VDSR/VDSR_Adam.caffemodel"),
    "srcnn": ("srcnn-trained/deploy.prototxt", "srcnn-trained/_iter_584789.caffemodel"),
    **{f"mtcnn{stage}": (f"mtcnn/det{stage}.prototxt", f"mtcnn/det{stage}.caffemodel") for stage in (1, 2, 3)},
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_net_with_its_weights(shared, name):
    text, weights = (shared / "caffe" / path for path in PUBLISHED[name])
    model = ["caffe", "--model", str(text), "--weights", str(weights)]
    exported = Exported(model)
    _, channels, *sides = (length if isinstance(length, int) else 37 for length in exported.inputs["data"])
    data = RNG.random((3, channels, *sides), np.float32)
    write_arrays("given.h5", data=data)
    expected = predicted(model, "given.h5")
    for blob, values in exported(data=data).items():
        assert_close(values, expected[blob], blob)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (layer("DummyData", "", "odd", "dummy_data_param { shape { dim: 2 } data_filler { type: 'uniform' } }"), ""),
        (layer("Dropout", "data", "odd", "phase: TRAIN"), ""),
        (layer("EuclideanLoss", "data data", "odd"), "--blobs odd"),
    ],
    ids=["noise", "dropout", "loss"],
)
def test_what_has_no_form_is_named_and_leaves_no_file(text, flags):
    Path("net.prototxt").write_text(input_layer("data", (2, 3, 6, 8)) + CONVOLUTION + text)
    write_caffemodel("net.caffemodel", {"conv": CONVOLUTION_BLOBS})
    outcome = candor("export caffe --model net.prototxt --weights net.caffemodel net.onnx", flags)
    assert (outcome.status, outcome.finding("export-unsupported")["where"]["layer"]) == (1, "odd")
    assert not list(Path().glob("*onnx*"))
