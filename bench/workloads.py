"""What the race trains: generated files and flags for candor, and the same model and shapes for PyTorch.

All of it works with only torch and candor, but for detect's PyTorch model, which needs torchvision.
"""

import importlib
import random
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from sample_files import noise, write_clip, write_photo, write_scan

WORDS = 7061
TOKENS = 12  # in every utterance, so that neither side has padding


@dataclass
class Peer:
    optimizer: torch.optim.Optimizer
    loss: Callable[[], torch.Tensor]


@dataclass
class Workload:
    flags: str
    batch_size: int
    steps: int
    write_data: Callable[[Path], None]
    peer: Callable[[str, int], Peer]  # for a device and a batch size
    peer_needs: str | None = None  # a Python package


def reference(module: str) -> Any:
    """The PyTorch models that the tests hold candor's to."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    return importlib.import_module(module)


def write_clips(folder: Path, count: int = 80) -> None:
    for index in range(count):
        stem = folder / "clips" / f"class{index % 10}" / str(index)
        stem.parent.mkdir(parents=True, exist_ok=True)
        write_clip(stem, (320, 240), 32)


def video_peer(device: str, batch_size: int, depth: int = 18, side: int = 112, family: str = "resnet") -> Peer:
    model = reference("reference_models").reference_model(family, depth=depth, classes=10)
    model.to(device, memory_format=torch.channels_last_3d)
    clips = torch.randn(batch_size, 3, 16, side, side, device=device).contiguous(memory_format=torch.channels_last_3d)
    labels = torch.randint(10, (batch_size,), device=device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-3, fused=True)
    return Peer(optimizer, lambda: F.cross_entropy(model(clips), labels))


def write_scans(folder: Path, count: int = 48) -> None:
    (folder / "scans").mkdir()
    width, height = size = (580, 420)
    for index in range(count):
        row = (bytes(9 * index) + b"\xff" * 70).ljust(width, b"\0")
        mask = (bytes(150 * width) + row * 70).ljust(width * height, b"\0")
        write_scan(folder / "scans" / f"{index}_mask", mask, size)
        write_scan(folder / "scans" / str(index), noise(width * height), size)


def segment_peer(device: str, batch_size: int, width: int = 32, size: tuple[int, int] = (112, 144)) -> Peer:
    model = reference("reference_unet").UNet(width=width).to(device, memory_format=torch.channels_last)
    images = torch.rand(batch_size, 1, *size, device=device)
    labels = torch.randint(2, (batch_size, *size), device=device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-4, fused=True)
    return Peer(optimizer, lambda: F.cross_entropy(model(images), labels))


def write_pairs(folder: Path) -> None:
    draw = random.Random(0)
    utterances = [" ".join(f"w{word}" for word in draw.choices(range(WORDS - 3), k=TOKENS)) for _ in range(12_000)]
    (folder / "pairs.tsv").write_text("".join(map("{}\t{}\n".format, utterances[::2], utterances[1::2])))


def chat_peer(device: str, batch_size: int, width: int = 1000) -> Peer:
    embeddings = [torch.nn.Embedding(WORDS + 1, width) for _ in range(2)]
    encoder, decoder = (torch.nn.LSTM(width, width) for _ in range(2))
    head = torch.nn.Linear(width, WORDS + 1)
    model = torch.nn.ModuleList([*embeddings, encoder, decoder, head]).to(device)
    prompts, replies = (torch.randint(WORDS, (steps, batch_size), device=device) for steps in (TOKENS, TOKENS + 2))

    def loss() -> torch.Tensor:
        outputs, _ = decoder(embeddings[1](replies[:-1]), encoder(embeddings[0](prompts))[1])
        return F.cross_entropy(head(outputs).flatten(0, 1), replies[1:].flatten())

    return Peer(torch.optim.Adam(model.parameters(), fused=True), loss)


# The outputs of each of the super-resolution net's 3x3x3 convolutions, and its padding in depth.
VOLUME_LAYERS = [(64, 1), (32, 0), (1, 0)]
RANDOM_VOLUMES = """\
layer { name: "noise" type: "DummyData" top: "map0" top: "sharp" dummy_data_param {
  shape { dim: 600 dim: 1 dim: 5 dim: 33 dim: 33 } shape { dim: 600 dim: 1 dim: 1 dim: 33 dim: 33 }
  data_filler { type: "uniform" } } }
layer { name: "scaled" type: "Scale" bottom: "sharp" top: "scaled" }
layer { name: "sum" type: "Reduction" bottom: "scaled" top: "sum" loss_weight: 1 }
"""
RANDOM_SOLVER = 'net: "noise.prototxt" base_lr: 0 lr_policy: "fixed" max_iter: 1\n'
VOLUME_SOURCE = """\
layer { name: "volumes" type: "HDF5Data" top: "map0" top: "sharp"
  hdf5_data_param { source: "volumes.txt" batch_size: 30 } }
"""
VOLUME_CONVOLUTION = """\
layer {{ name: "map{top}" type: "Convolution" bottom: "map{bottom}" top: "map{top}" convolution_param {{
  num_output: {outputs} kernel_size: 3 pad: {padding} pad: 1 pad: 1
  weight_filler {{ type: "gaussian" std: 0.01 }} bias_filler {{ value: 0.5 }} }} }}
layer {{ name: "relu{top}" type: "ReLU" bottom: "map{top}" top: "map{top}" }}
"""
VOLUME_LOSS = 'layer { name: "loss" type: "EuclideanLoss" bottom: "map3" bottom: "sharp" top: "loss" }\n'
VOLUME_SOLVER = """\
net: "net.prototxt" type: "Adam" momentum: 0.9 base_lr: 0.0001 lr_policy: "fixed" max_iter: 1000
snapshot_prefix: "snapshot" solver_mode: CPU
"""


def write_volumes(folder: Path) -> None:
    """candor itself writes the HDF5 file, from a net that draws random numbers. `predict` needs a run of it."""
    (folder / "noise.prototxt").write_text(RANDOM_VOLUMES)
    (folder / "noise_solver.prototxt").write_text(RANDOM_SOLVER)
    for words in (
        "train caffe --solver noise_solver.prototxt --out noise",
        "predict noise --blobs map0,sharp --out h5",
    ):
        subprocess.run(["candor", *words.split(), "--device", "cpu"], cwd=folder, capture_output=True, check=True)
    shutil.rmtree(folder / "noise")
    (folder / "volumes.txt").write_text("h5/features.h5\n")
    layers = "".join(
        VOLUME_CONVOLUTION.format(bottom=index, top=index + 1, outputs=outputs, padding=padding)
        for index, (outputs, padding) in enumerate(VOLUME_LAYERS)
    )
    (folder / "net.prototxt").write_text(VOLUME_SOURCE + layers + VOLUME_LOSS)
    (folder / "solver.prototxt").write_text(VOLUME_SOLVER)


def caffe_peer(device: str, batch_size: int) -> Peer:
    model = torch.nn.Sequential()
    for inputs, (outputs, padding) in zip((1, 64, 32), VOLUME_LAYERS, strict=True):
        model.extend([torch.nn.Conv3d(inputs, outputs, 3, padding=(padding, 1, 1)), torch.nn.ReLU(True)])
    model.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    blurred, sharp = (torch.rand(batch_size, 1, depth, 33, 33, device=device) for depth in (5, 1))
    return Peer(torch.optim.Adam(model.parameters(), 1e-4, fused=True), lambda: F.mse_loss(model(blurred), sharp))


def write_photos(folder: Path, count: int = 24) -> None:
    for part in ("Annotations", "JPEGImages"):
        (folder / "voc" / part).mkdir(parents=True)
    for index in range(count):
        write_photo(folder / f"voc/JPEGImages/{index}", (640, 480))
        rows = f"<ymin>{1 + 9 * index}</ymin><ymax>{96 + 9 * index}</ymax>"
        boxes = [f"<bndbox><xmin>{1 + 40 * i}</xmin><xmax>{96 + 40 * i}</xmax>{rows}</bndbox>" for i in range(12)]
        objects = "".join(f"<object><name>class{i % 3}</name>{box}</object>\n" for i, box in enumerate(boxes))
        size = "<size><width>640</width><height>480</height></size>"
        (folder / f"voc/Annotations/{index}.xml").write_text(f"<annotation>{size}\n{objects}</annotation>\n")


def random_resnet50() -> dict[str, torch.Tensor]:
    """Weights under torchvision's names. candor freezes the same layers as with pretrained ones, and needs no hub."""
    weights = {}

    def add(conv: str, norm: str, inputs: int, outputs: int, side: int, gain: float = 1) -> None:
        weights[f"{conv}.weight"] = torch.nn.init.kaiming_normal_(
            torch.empty(outputs, inputs, side, side), 0, "fan_out"
        )
        for name, value in {"weight": gain, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{norm}.{name}"] = torch.full((outputs,), float(value))

    add("conv1", "bn1", 3, inputs := 64, 7)
    for stage, blocks in enumerate((3, 4, 6, 3)):
        layer, width = f"layer{stage + 1}", 64 << stage
        add(f"{layer}.0.downsample.0", f"{layer}.0.downsample.1", inputs, 4 * width, 1)
        for block in (f"{layer}.{index}" for index in range(blocks)):
            add(f"{block}.conv1", f"{block}.bn1", inputs, width, 1)
            add(f"{block}.conv2", f"{block}.bn2", width, width, 3)
            add(f"{block}.conv3", f"{block}.bn3", width, inputs := 4 * width, 1, gain=0.1)  # or they would overflow
    return weights


def write_detection(folder: Path, count: int = 24) -> None:
    write_photos(folder, count)
    torch.save(random_resnet50(), folder / "resnet50.pth")


def detect_peer(device: str, batch_size: int, scale: int = 600) -> Peer:
    model = reference("rfcn_peer").RFcn(3).to(device, memory_format=torch.channels_last)
    image = torch.randn(batch_size, 3, scale, scale * 4 // 3, device=device)
    image = image.contiguous(memory_format=torch.channels_last)
    truths = torch.tensor([[50.0 * i, 100, 50 * i + 120, 220] for i in range(12)], device=device) * (scale / 600)
    return Peer(torch.optim.AdamW(model.parameters(), 1e-4, fused=True), lambda: model(image, truths))


VIDEO = "--video-path clips --optimizer sgd"
CAFFE = "--solver solver.prototxt"
DETECT = "--voc voc --pretrain-path resnet50.pth"
SEGMENT = "--data scans --size 112x144 --optimizer sgd"
CHAT = "--corpus pairs.tsv"

WORKLOADS = {
    "video": Workload(f"{VIDEO} --model-depth 18", 8, 6, write_clips, video_peer),
    "caffe": Workload(CAFFE, 30, 40, write_volumes, caffe_peer),
    "detect": Workload(f"{DETECT} --scale 600", 1, 6, write_detection, detect_peer, "torchvision"),
    "segment": Workload(SEGMENT, 8, 12, write_scans, segment_peer),
    "chat": Workload(f"{CHAT} --hidden-size 1000", 10, 60, write_pairs, chat_peer),
}

# For testing the race itself. Their speeds mean nothing.
TINY_WORKLOADS = {
    "video": Workload(
        f"{VIDEO} --model-depth 10 --sample-size 32",
        2,
        1,
        partial(write_clips, count=10),
        partial(video_peer, depth=10, side=32),
    ),
    "caffe": Workload(CAFFE, 2, 1, write_volumes, caffe_peer),
    "detect": Workload(
        f"{DETECT} --scale 96", 1, 1, partial(write_detection, count=4), partial(detect_peer, scale=96), "torchvision"
    ),
    "segment": Workload(f"{SEGMENT} --width 4", 2, 1, partial(write_scans, count=8), partial(segment_peer, width=4)),
    "chat": Workload(f"{CHAT} --hidden-size 16", 2, 1, write_pairs, partial(chat_peer, width=16)),
}
