"""Caffe's layers in many settings, and inputs for them."""

import numpy as np
from caffe_files import RANDOM

GAUSSIAN = 'filler { type: "gaussian" }'
NOISY_BIAS = 'bias_filler { type: "gaussian" }'
SHAPES = {"x": (4, 6, 7, 8), "y": (4, 6, 7, 8), "small": (4, 3, 4, 5), "cube": (4, 4, 5, 6, 5), "line": (4, 2, 9),
          "a": (4, 5, 1, 1), "b": (4, 5, 1, 1), "rows": (4, 5), "series": (4, 3, 5)}  # fmt: skip


def conv(kind, bottom, settings):
    return kind, bottom, f"convolution_param {{ {settings} {RANDOM} }}"


def pool(settings, bottom="x"):
    return "Pooling", bottom, f"pooling_param {{ {settings} }}"


# A type, its bottoms, its settings, and its count of tops.
FAMILIES = {
    "convolution": [
        conv("Convolution", "x", "num_output: 4 kernel_size: 3 pad: 1 stride: 2 group: 2"),
        conv("Convolution", "x", "num_output: 3 kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 2 stride_h: 2 stride_w: 1"),
        conv("Convolution", "x", "num_output: 3 kernel_size: 3 dilation: 2 bias_term: false"),
        conv("Convolution", "cube", "num_output: 2 kernel_size: 5 kernel_size: 3 kernel_size: 2"),
        conv("Convolution", "line", "num_output: 3 kernel_size: 4 stride: 2"),
        conv("Convolution", "cube", "num_output: 3 kernel_size: 3 axis: 2"),
        (*conv("Convolution", "x y", "num_output: 2 kernel_size: 1"), 2),
        conv("Deconvolution", "small", "num_output: 6 kernel_size: 4 stride: 2 pad: 1 group: 3"),
        conv("Deconvolution", "cube", "num_output: 2 kernel_size: 2 dilation: 2"),
        ("Im2col", "small", "convolution_param { kernel_size: 3 pad: 1 stride: 2 }"),
        ("InnerProduct", "small", f"inner_product_param {{ num_output: 3 {RANDOM} }}"),
        ("InnerProduct", "small", f"inner_product_param {{ num_output: 3 axis: 2 transpose: true {RANDOM} }}"),
        ("Embed", "label", f"embed_param {{ num_output: 3 input_dim: 5 {RANDOM} }}"),
    ],
    "pooling": [
        *(pool(f"pool: {kind} {window}") for kind in ("MAX", "AVE") for window in (
            "kernel_size: 3 stride: 2", "kernel_size: 3 stride: 2 pad: 1", "kernel_size: 3 stride: 3 pad: 2",
            "kernel_h: 2 kernel_w: 3 stride_h: 2 stride_w: 1", "global_pooling: true")),
        ("SPP", "x", "spp_param { pyramid_height: 3 }"),
        ("SPP", "x", "spp_param { pyramid_height: 2 pool: AVE }"),
    ],
    "normalisation": [
        ("BatchNorm", "x", ""),
        ("BatchNorm", "rows", "batch_norm_param { eps: 0.1 moving_average_fraction: 0.5 }"),
        ("BatchNorm", "cube", ""),
        ("Scale", "x", f"scale_param {{ bias_term: true {GAUSSIAN} {NOISY_BIAS} }}"),
        ("Scale", "x", f"scale_param {{ axis: 2 num_axes: 2 {GAUSSIAN} }}"),
        ("Scale", "x", f"scale_param {{ num_axes: 0 {GAUSSIAN} }}"),
        ("Scale", "a rows", "scale_param { axis: 0 }"),
        ("Bias", "x", f"bias_param {{ axis: -1 {GAUSSIAN} }}"),
        ("Bias", "a rows", "bias_param { axis: 0 }"),
        ("LRN", "x", "lrn_param { local_size: 3 alpha: 0.7 k: 2 }"),
        ("LRN", "x", "lrn_param { local_size: 3 beta: 0.6 norm_region: WITHIN_CHANNEL }"),
        ("MVN", "x", ""),
        ("MVN", "x", "mvn_param { across_channels: true normalize_variance: false }"),
        ("Softmax", "x", ""),
        ("Softmax", "x", "softmax_param { axis: -1 }"),
    ],
    "activation": [
        *((kind, "x", "") for kind in ("AbsVal", "BNLL", "ELU", "Exp", "PReLU", "ReLU", "Sigmoid", "TanH")),
        ("ELU", "x", "elu_param { alpha: 0.3 }"),
        ("Exp", "x", "exp_param { base: 2 scale: 0.5 shift: -1 }"),
        ("Log", "x", "log_param { base: 10 scale: 0.5 shift: 9 }"),
        ("Power", "x", "power_param { power: 1.5 scale: 0.5 shift: 9 }"),
        ("Power", "x", "power_param { power: 2 scale: -3 }"),
        ("PReLU", "small", f"prelu_param {{ channel_shared: true {GAUSSIAN} }}"),
        ("ReLU", "x", "relu_param { negative_slope: 0.2 }"),
        ("Threshold", "x_data", "threshold_param { threshold: 0.3 }"),
    ],
    "arrangement": [
        ("Eltwise", "x y", "eltwise_param { coeff: 0.5 coeff: -2 }"),
        ("Eltwise", "x y x", "eltwise_param { operation: PROD }"),
        ("Eltwise", "x y", "eltwise_param { operation: MAX }"),
        ("Concat", "x y", ""),
        ("Concat", "x y", "concat_param { axis: -1 }"),
        ("Slice", "x", "", 3),
        ("Slice", "x", "slice_param { axis: 2 slice_point: 2 }", 2),
        ("Split", "x", "", 2),
        ("Reshape", "x", "reshape_param { shape { dim: 0 dim: -1 dim: 4 } }"),
        ("Reshape", "x", "reshape_param { shape { dim: 2 dim: 3 } axis: 1 num_axes: 1 }"),
        ("Flatten", "cube", "flatten_param { axis: 2 end_axis: 3 }"),
        ("Crop", "x small_data", "crop_param { axis: 1 offset: 1 offset: 3 offset: 2 }"),
        ("Crop", "x small_data", "crop_param { offset: 2 }"),
        ("Tile", "small", "tile_param { axis: 2 tiles: 3 }"),
        *(("Reduction", "x", f"reduction_param {{ operation: {kind} axis: 2 coeff: 0.5 }}")
          for kind in ("SUM", "ASUM", "SUMSQ", "MEAN")),
        ("BatchReindex", "x order", ""),
        ("Filter", "x ones", ""),
        ("ArgMax", "x_data", "argmax_param { top_k: 2 out_max_val: true }"),
        ("ArgMax", "x_data", "argmax_param { axis: 1 }"),
        ("Parameter", "", "parameter_param { shape { dim: 2 dim: 3 } }"),
        ("DummyData", "", "dummy_data_param { shape { dim: 2 dim: 3 } data_filler { value: 3 } }"),
    ],
    "recurrent": [
        (kind, "series continues", f"recurrent_param {{ num_output: 4 {RANDOM} }}") for kind in ("LSTM", "RNN")
    ],
    "loss": [
        ("SoftmaxWithLoss", "rows label", ""),
        *(("SoftmaxWithLoss", "small map", f"loss_param {{ ignore_label: 1 {divisor} }}") for divisor in (
            "", "normalization: FULL", "normalization: BATCH_SIZE", "normalization: NONE", "normalize: false")),
        ("SigmoidCrossEntropyLoss", "rows shares", ""),
        ("SigmoidCrossEntropyLoss", "rows bits", "loss_param { normalization: VALID ignore_label: 0 }"),
        ("EuclideanLoss", "x y", "loss_weight: 0.3"),
        ("HingeLoss", "rows label", ""),
        ("HingeLoss", "rows label", "hinge_loss_param { norm: L2 }"),
        ("ContrastiveLoss", "a b similar", "contrastive_loss_param { margin: 4 }"),
        ("ContrastiveLoss", "a b similar", "contrastive_loss_param { margin: 14 legacy_version: true }"),
        ("MultinomialLogisticLoss", "chances label", ""),
        ("Accuracy", "rows label", "accuracy_param { top_k: 3 }"),
        ("Accuracy", "small map", "accuracy_param { ignore_label: 0 }"),
    ],
}  # fmt: skip


def inputs():
    rng = np.random.default_rng(0)
    noise = {f"{name}_data": rng.standard_normal((8, *shape[1:])) for name, shape in SHAPES.items()}
    fixed = {"label": [3, 0, 4, 1] * 2, "order": [3, 0, 0, 2] * 2, "ones": [1] * 8, "similar": [1, 0, 0, 1] * 2,
             "map": rng.integers(3, size=(8, 4, 5)), "shares": rng.random((8, 5)), "bits": rng.integers(2, size=(8, 5)),
             "continues": np.r_[np.zeros((1, 3)), rng.random((7, 3)) < 0.8]}  # fmt: skip
    return noise | fixed
