"""Races candor against tuned PyTorch in the same precision, on models and shapes drawn from a seed."""

import argparse
import importlib
import os
import random
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
import workloads
from caffe_peer import net_peer, small_net, write_project
from race import race, summary, time_pytorch
from sample_files import write_photo
from workloads import Peer, Workload

# candor's name of each image backbone, and timm's.
TIMM_NAMES = {
    "resnet18": "resnet18",
    "resnet34": "resnet34",
    "resnet50": "resnet50",
    "resnext50_32x4d": "resnext50_32x4d",
    "densenet121": "densenet121",
    "convnext_atto": "convnext_atto",
    "convnext_nano": "convnext_nano",
    "convnext_tiny": "convnext_tiny",
    "vit_tiny": "vit_tiny_patch16_224",
    "vit_small": "vit_small_patch16_224",
}
VIDEO_DEPTHS = {"resnet": [10, 34, 50], "preresnet": [18, 50], "resnext": [50], "densenet": [121]}
Drawn = tuple[str, str, Workload]  # a title, the recipe and its workload


def write_classes(folder: Path, side: int, count: int = 80) -> None:
    for index in range(count):
        (folder / "photos" / f"class{index % 10}").mkdir(parents=True, exist_ok=True)
        write_photo(folder / "photos" / f"class{index % 10}" / str(index), (side * 4 // 3, side))


def timm_peer(device: str, batch_size: int, name: str, side: int) -> Peer:
    sizes = {"img_size": side} if name.startswith("vit") else {}
    model = importlib.import_module("timm").create_model(TIMM_NAMES[name], num_classes=10, **sizes)
    model.to(device, memory_format=torch.channels_last)
    images = torch.randn(batch_size, 3, side, side, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(10, (batch_size,), device=device)
    return Peer(torch.optim.AdamW(model.parameters(), 1e-4, fused=True), lambda: F.cross_entropy(model(images), labels))


def image_models(draw: random.Random) -> Iterator[Drawn]:
    for family in ("resnet", "res", "densenet", "convnext", "vit"):
        name = draw.choice([name for name in TIMM_NAMES if name.startswith(family)])
        side, batch = draw.choice([(64, 64), (96, 32), (128, 16), (160, 16), (224, 8), (320, 4)])
        flags = f"--data photos --model {name} --pretrain-path none --size {side} --optimizer adamw"
        peer = partial(timm_peer, name=name, side=side)
        yield (
            f"{name} at {side}",
            "classify",
            Workload(flags, batch, 8, partial(write_classes, side=side), peer, "timm"),
        )


def video_models(draw: random.Random) -> Iterator[Drawn]:
    for family in draw.sample(list(VIDEO_DEPTHS), 2):
        depth = draw.choice(VIDEO_DEPTHS[family])
        side, batch = draw.choice([(64, 8), (96, 4), (128, 2)])
        flags = f"{workloads.VIDEO} --model {family} --model-depth {depth} --sample-size {side}"
        peer = partial(workloads.video_peer, family=family, depth=depth, side=side)
        yield f"3-D {family}{depth} at {side}", "video", Workload(flags, batch, 6, workloads.write_clips, peer)


def dense_models(draw: random.Random) -> Iterator[Drawn]:
    for width in (draw.choice([8, 12, 16]), draw.choice([24, 48, 64])):
        size, batch = draw.choice([((64, 64), 16), ((96, 160), 6), ((256, 256), 2)])
        flags = f"--data scans --pretrain-path none --optimizer sgd --width {width} --size {size[0]}x{size[1]}"
        unet = partial(workloads.segment_peer, width=width, size=size)
        yield (
            f"U-Net {width} at {size[0]}x{size[1]}",
            "segment",
            Workload(flags, batch, 10, workloads.write_scans, unet),
        )
    scale = draw.choice([240, 360, 480])
    rfcn = partial(workloads.detect_peer, scale=scale)
    flags = f"{workloads.DETECT} --detector rfcn --scale {scale}"
    yield f"R-FCN at {scale}", "detect", Workload(flags, 1, 6, workloads.write_detection, rfcn, "torchvision")


def sequence_models(draw: random.Random) -> Iterator[Drawn]:
    width, batch = draw.choice([128, 300, 512]), draw.choice([8, 32, 64])
    peer = partial(workloads.chat_peer, width=width)
    yield (
        f"LSTM {width}",
        "chat",
        Workload(f"{workloads.CHAT} --hidden-size {width}", batch, 40, workloads.write_pairs, peer),
    )


def caffe_nets(draw: random.Random, deploys: list[Path]) -> Iterator[Drawn]:
    nets = []
    for kind, widths in (("ResNet-20", [8, 16, 32]), ("separable ResNet-20", [24, 32, 64])):
        width, shape = draw.choice(widths), draw.choice([(28, 64), (32, 32), (48, 16)])
        nets.append((f"{kind} {width}", small_net(width, kind != "ResNet-20"), *shape, 30))
    for path in deploys:
        shape = draw.choice([(128, 16), (160, 8), (224, 4), (224, 16)])
        nets.append((f"{path.parent.name}/{path.stem}", path.read_text(), *shape, 8))
    for title, deploy, side, batch, steps in nets:
        write, peer = partial(write_project, deploy=deploy, side=side), partial(net_peer, deploy=deploy, side=side)
        workload = Workload(workloads.CAFFE, batch, steps, write, peer)
        yield f"Caffe {title} at {side}", "caffe", workload


def drawn_workloads(seed: int, deploys: list[Path]) -> list[Drawn]:
    draw = random.Random(seed)
    kinds = (image_models, video_models, dense_models, sequence_models, partial(caffe_nets, deploys=deploys))
    return [drawn for kind in kinds for drawn in kind(draw)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--caffe-nets", nargs="*", type=Path, default=[], help="deploy prototxts of image classifiers")
    parser.add_argument("--only", nargs="*", default=[""], help="race the models whose titles contain one of these")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="bf16")
    parser.add_argument("--rounds", type=int, default=2, help="the two take turns, and each keeps its best")
    parser.add_argument("--pytorch-alone", type=int, metavar="INDEX", help="print only PyTorch's samples a second")
    args = parser.parse_args()
    drawn = drawn_workloads(args.seed, args.caffe_nets)
    if args.pytorch_alone is not None:
        print(time_pytorch(drawn[args.pytorch_alone][2], args.device, args.precision), flush=True)
        os._exit(0)  # autograd's device thread aborts if it frees a tensor while Python shuts down
    ratios = []
    for index, (title, recipe, workload) in enumerate(drawn):
        if not any(part in title for part in args.only):
            continue
        result = race(recipe, workload, args, [sys.executable, *sys.argv, "--pytorch-alone", str(index)])
        print(f"{title}, batch {workload.batch_size}: {summary(result)}", flush=True)
        ratios += [result["ratio"]] if "ratio" in result else []
    print(f"{statistics.geometric_mean(ratios):.2f}x on average, {min(ratios):.2f}x at least")


if __name__ == "__main__":
    main()
