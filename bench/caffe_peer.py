"""Turns a Caffe deploy net into a training project for candor, and into the same model in PyTorch."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from sample_files import write_photo
from torch import nn
from workloads import Peer

Message = dict[str, list[Any]]  # each value is a field's text, or a Message
CLASSES = 10
SOLVER = """\
net: "net.prototxt" base_lr: 0.0001 momentum: 0.9 weight_decay: 0.0001 lr_policy: "fixed" max_iter: 1000
snapshot_prefix: "snapshot"
"""
SOURCE = """\
layer {{ name: "photos" type: "ImageData" top: "data" top: "label" transform_param {{ scale: 0.004 mirror: true }}
  image_data_param {{ source: "photos.txt" batch_size: 2 new_height: {side} new_width: {side} shuffle: true }} }}
"""


def parse(text: str) -> Message:
    def message(tokens: Iterator[str]) -> Message:
        fields: Message = {}
        while (name := next(tokens, "}")) != "}":
            value = next(tokens)
            fields.setdefault(name, []).append(message(tokens) if value == "{" else value)
        return fields

    return message(iter(re.findall(r'"[^"]*"|[{}]|[^\s{}:]+', re.sub(r"#.*", "", text))))


def text_of(message: Message) -> str:
    return " ".join(
        f"{name} {{ {text_of(value)} }}" if isinstance(value, dict) else f"{name}: {value}"
        for name, values in message.items()
        for value in values
    )


def field(message: Message, name: str, fallback: Any = None) -> Any:
    value = message.get(name, [fallback])[0]
    return value.strip('"') if isinstance(value, str) else value


def training_layers(deploy: str) -> list[Message]:
    """The layers between the input and the softmax, with random weights and batch statistics."""
    layers = [layer for layer in parse(deploy)["layer"] if field(layer, "type") not in ("Input", "Softmax")]
    for layer in layers:
        layer.pop("param", None)
        layer.pop("batch_norm_param", None)
        for param in layer.get("convolution_param", []) + layer.get("inner_product_param", []):
            param["weight_filler"] = [{"type": ['"xavier"']}]
    last_pool = [layer for layer in layers if field(layer, "type") == "Pooling"][-1]
    if field(last_pool["pooling_param"][0], "pool") == "AVE":  # so that it takes any size
        last_pool["pooling_param"] = [{"pool": ["AVE"], "global_pooling": ["true"]}]
    return layers


def write_project(folder: Path, deploy: str, side: int, count: int = 64) -> None:
    for index in range(count):
        write_photo(folder / f"photo{index}", (side, side))
    names = sorted(path.name for path in folder.glob("photo*"))
    (folder / "photos.txt").write_text("".join(f"{name} {i % CLASSES}\n" for i, name in enumerate(names)))
    layers = training_layers(deploy)
    loss = f'name: "loss" type: "SoftmaxWithLoss" bottom: {layers[-1]["top"][0]} bottom: "label" top: "loss"'
    body = "".join(f"layer {{ {text} }}\n" for text in [*map(text_of, layers), loss])
    (folder / "net.prototxt").write_text(SOURCE.format(side=side) + body)
    (folder / "solver.prototxt").write_text(SOLVER)


def operation_of(layer: Message) -> Callable[..., torch.Tensor]:
    """Scale is BatchNorm's own weight and bias, as PyTorch's users would write it."""
    kind = field(layer, "type")
    param: Message = next((values[0] for name, values in layer.items() if name.endswith("_param")), {})
    size, stride, pad = (int(field(param, *given)) for given in [("kernel_size", 1), ("stride", 1), ("pad", 0)])
    if kind == "Convolution":
        groups, bias = int(field(param, "group", 1)), field(param, "bias_term") != "false"
        return nn.LazyConv2d(int(field(param, "num_output")), size, stride, pad, groups=groups, bias=bias)
    if kind == "InnerProduct":
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(int(field(param, "num_output"))))
    if kind == "Pooling" and field(param, "global_pooling") == "true":
        return nn.AdaptiveAvgPool2d(1)
    if kind == "Pooling":
        return (nn.AvgPool2d if field(param, "pool") == "AVE" else nn.MaxPool2d)(size, stride, pad, ceil_mode=True)
    others: dict[str, Callable[..., torch.Tensor]] = {
        "BatchNorm": nn.LazyBatchNorm2d(),
        "Scale": nn.Identity(),
        "ReLU": nn.ReLU(True),
        "Dropout": nn.Dropout(float(field(param, "dropout_ratio", 0.5))),
        "LRN": nn.LocalResponseNorm(int(field(param, "local_size", 5)), float(field(param, "alpha", 1))),
        "Concat": lambda *maps: torch.cat(maps, 1),
        "Eltwise": torch.add,
    }
    return others[kind]


class CaffeNet(nn.Module):
    def __init__(self, deploy: str) -> None:
        super().__init__()
        self.steps = [(layer["bottom"], layer["top"][0], operation_of(layer)) for layer in training_layers(deploy)]
        self.parts = nn.ModuleList(step[2] for step in self.steps if isinstance(step[2], nn.Module))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        blobs = {'"data"': images}
        for bottoms, top, operation in self.steps:
            blobs[top] = operation(*(blobs[name] for name in bottoms))
        return blobs[self.steps[-1][1]].flatten(1)


def net_peer(device: str, batch_size: int, deploy: str, side: int) -> Peer:
    model = CaffeNet(deploy)
    model(torch.rand(2, 3, side, side))  # gives the lazy layers their shapes
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    images = torch.rand(batch_size, 3, side, side, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(CLASSES, (batch_size,), device=device)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9, weight_decay=1e-4, fused=True)
    return Peer(optimizer, lambda: F.cross_entropy(model(images), labels))


def small_net(width: int, is_separable: bool) -> str:
    """A ResNet-20 as for CIFAR. Its 3x3 convolutions may be depthwise separable."""
    layers: list[str] = []

    def add(kind: str, bottoms: list[str], fields: str = "", in_place: bool = False) -> str:
        top = bottoms[0] if in_place else f"blob{len(layers)}"
        inputs = " ".join(f'bottom: "{bottom}"' for bottom in bottoms)
        layers.append(f'layer {{ name: "layer{len(layers)}" type: "{kind}" {inputs} top: "{top}" {fields} }}')
        return top

    def unit(blob: str, outputs: int, size: int, stride: int = 1, groups: int = 1) -> str:
        shape = f"num_output: {outputs} kernel_size: {size} stride: {stride} pad: {size // 2} group: {groups}"
        blob = add("Convolution", [blob], f"convolution_param {{ {shape} bias_term: false }}")
        return add("Scale", [add("BatchNorm", [blob], "", True)], "scale_param { bias_term: true }", True)

    def relu(blob: str) -> str:
        return add("ReLU", [blob], "", True)

    def spatial(blob: str, inputs: int, outputs: int, stride: int) -> str:
        if is_separable:
            return unit(relu(unit(blob, inputs, 3, stride, inputs)), outputs, 1)
        return unit(blob, outputs, 3, stride)

    blob, inputs = relu(unit("data", width, 3)), width
    for outputs in (width << stage for stage in range(3) for _ in range(3)):
        stride = outputs // inputs
        shortcut = blob if stride == 1 else unit(blob, outputs, 1, stride)
        branch = spatial(relu(spatial(blob, inputs, outputs, stride)), outputs, outputs, 1)
        blob, inputs = relu(add("Eltwise", [shortcut, branch])), outputs
    pooled = add("Pooling", [blob], "pooling_param { pool: AVE global_pooling: true }")
    add("InnerProduct", [pooled], f"inner_product_param {{ num_output: {CLASSES} }}")
    return "\n".join(layers)
