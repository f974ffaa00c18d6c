"""What the race trains: generated files and flags for candor, and the same model and shapes for PyTorch."""

import importlib
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F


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


WORKLOADS = {
    "video": Workload("--video-path clips --model-depth 18 --optimizer sgd", 8, 6, write_clips, video_peer),
}
