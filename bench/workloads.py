"""What the race trains: generated files and flags for candor, and the same model and shapes for PyTorch."""

import contextlib
import importlib
import random
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw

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
    peer: Callable[[str], Peer]


def reference(module: str) -> Any:
    """The PyTorch models that the tests hold candor's to."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    return importlib.import_module(module)


def write_clips(folder: Path) -> None:
    for index in range(80):
        clip = folder / "clips" / f"class{index % 10}" / f"{index}.avi"
        clip.parent.mkdir(parents=True, exist_ok=True)
        source = ["-f", "lavfi", "-i", f"testsrc2=size=320x240,noise=alls=12:allf=t:all_seed={index}"]
        subprocess.run(["ffmpeg", "-v", "error", *source, "-frames:v", "32", "-q:v", "4", clip], check=True)


def video_peer(device: str) -> Peer:
    model = reference("reference_models").reference_model(depth=18, classes=10)
    model.to(device, memory_format=torch.channels_last_3d)
    clips = torch.randn(8, 3, 16, 112, 112, device=device).contiguous(memory_format=torch.channels_last_3d)
    labels = torch.randint(10, (8,), device=device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-3, fused=True)
    return Peer(optimizer, lambda: F.cross_entropy(model(clips), labels))


def write_scans(folder: Path) -> None:
    (folder / "scans").mkdir()
    for index in range(48):
        mask = Image.new("L", (580, 420))
        ImageDraw.Draw(mask).ellipse((9 * index, 150, 9 * index + 90, 220), 255)
        mask.save(folder / "scans" / f"{index}_mask.tif", compression="tiff_lzw")
        Image.effect_noise(mask.size, 40).save(folder / "scans" / f"{index}.tif", compression="tiff_lzw")


def segment_peer(device: str) -> Peer:
    model = reference("scans").UNet(width=32).to(device, memory_format=torch.channels_last)
    images = torch.rand(8, 1, 112, 144, device=device)
    labels = torch.randint(2, (8, 112, 144), device=device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-4, fused=True)
    return Peer(optimizer, lambda: F.cross_entropy(model(images), labels))


def write_pairs(folder: Path) -> None:
    draw = random.Random(0)
    utterances = [" ".join(f"w{word}" for word in draw.choices(range(WORDS - 3), k=TOKENS)) for _ in range(12_000)]
    (folder / "pairs.tsv").write_text("".join(map("{}\t{}\n".format, utterances[::2], utterances[1::2])))


def chat_peer(device: str) -> Peer:
    width = 1000
    embeddings = [torch.nn.Embedding(WORDS + 1, width) for _ in range(2)]
    encoder, decoder = (torch.nn.LSTM(width, width) for _ in range(2))
    head = torch.nn.Linear(width, WORDS + 1)
    model = torch.nn.ModuleList([*embeddings, encoder, decoder, head]).to(device)
    prompts, replies = (torch.randint(WORDS, (steps, 10), device=device) for steps in (TOKENS, TOKENS + 2))

    def loss() -> torch.Tensor:
        outputs, _ = decoder(embeddings[1](replies[:-1]), encoder(embeddings[0](prompts))[1])
        return F.cross_entropy(head(outputs).flatten(0, 1), replies[1:].flatten())

    return Peer(torch.optim.Adam(model.parameters(), fused=True), loss)


# The outputs of each of the super-resolution net's 3x3x3 convolutions, and its padding in depth.
VOLUME_LAYERS = [(64, 1), (32, 0), (1, 0)]


def write_volumes(folder: Path) -> None:
    files = reference("caffe_files")
    with contextlib.chdir(folder):
        net = files.hdf5_layer("volumes", 30, map0=torch.rand(600, 1, 5, 33, 33), sharp=torch.rand(600, 1, 1, 33, 33))
        for index, (outputs, padding) in enumerate(VOLUME_LAYERS, 1):
            window = f"num_output: {outputs} kernel_size: 3 pad: {padding} pad: 1 pad: 1"
            fillers = 'weight_filler { type: "gaussian" std: 0.01 } bias_filler { value: 0.5 }'
            top = f"map{index}"
            net += files.layer("Convolution", f"map{index - 1}", top, f"convolution_param {{ {window} {fillers} }}")
            net += files.layer("ReLU", top, top, name=f"relu{index}")
        net += files.layer("EuclideanLoss", f"{top} sharp", "loss")
        files.write_solver(net, 'type: "Adam" momentum: 0.9 base_lr: 0.0001 max_iter: 1000')


def caffe_peer(device: str) -> Peer:
    model = torch.nn.Sequential()
    for inputs, (outputs, padding) in zip((1, 64, 32), VOLUME_LAYERS, strict=True):
        model.extend([torch.nn.Conv3d(inputs, outputs, 3, padding=(padding, 1, 1)), torch.nn.ReLU(True)])
    model.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    blurred, sharp = (torch.rand(30, 1, depth, 33, 33, device=device) for depth in (5, 1))
    return Peer(torch.optim.Adam(model.parameters(), 1e-4, fused=True), lambda: F.mse_loss(model(blurred), sharp))


def photo(size: tuple[int, int]) -> Image.Image:
    """Smooth with some grain, so that its JPEG is about as large as a photograph's."""
    coarse = Image.merge("RGB", [Image.effect_noise((size[0] // 8, size[1] // 8), 60) for _ in range(3)])
    return Image.blend(coarse.resize(size, Image.Resampling.BICUBIC), Image.effect_noise(size, 30).convert("RGB"), 0.15)


def write_photos(folder: Path) -> None:
    for part in ("Annotations", "JPEGImages"):
        (folder / "voc" / part).mkdir(parents=True)
    for index in range(24):
        photo((640, 480)).save(folder / f"voc/JPEGImages/{index}.jpg", quality=90)
        objects = [(f"class{i % 3}", 1 + 40 * i, 1 + 9 * index, 96 + 40 * i, 96 + 9 * index) for i in range(12)]
        (folder / f"voc/Annotations/{index}.xml").write_text(reference("scenes").annotation(objects, (640, 480)))


def detect_peer(device: str) -> Peer:
    model = reference("rfcn_peer").RFcn(3).to(device, memory_format=torch.channels_last)
    image = torch.randn(1, 3, 600, 800, device=device).contiguous(memory_format=torch.channels_last)
    truths = torch.tensor([[50.0 * i, 100, 50 * i + 120, 220] for i in range(12)], device=device)
    return Peer(torch.optim.AdamW(model.parameters(), 1e-4, fused=True), lambda: model(image, truths))


WORKLOADS = {
    "video": Workload("--video-path clips --model-depth 18 --optimizer sgd", 8, 6, write_clips, video_peer),
    "caffe": Workload("--solver solver.prototxt", 30, 40, write_volumes, caffe_peer),
    "detect": Workload(
        "--voc voc --pretrain-path hf:timm/resnet50.a1_in1k --scale 600", 1, 6, write_photos, detect_peer
    ),
    "segment": Workload("--data scans --size 112x144 --optimizer sgd", 8, 12, write_scans, segment_peer),
    "chat": Workload("--corpus pairs.tsv --hidden-size 1000", 10, 60, write_pairs, chat_peer),
}
