"""Runs candor's kernels for boxes on tensors that are laid out as torchvision has them."""

import subprocess
import tempfile
from pathlib import Path

import safetensors.torch
import torch
from candor_cli import build_path


def run_kernels(maps, regions, boxes, vote_gradient, *, bins, scale, threshold, rounds=0, device="cpu"):
    """`regions` and `boxes` hold both their ends, and `boxes` are in the order of falling scores."""
    by_bin = maps.unflatten(1, (-1, bins * bins)).transpose(1, 2).flatten(1, 2).contiguous()
    tensors = {"maps": by_bin, "regions": regions, "boxes": boxes, "vote_gradient": vote_gradient}
    settings = {"bins": bins, "scale": scale, "threshold": threshold, "rounds": rounds, "device": device}
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in"), Path(folder, "out")
        safetensors.torch.save_file(tensors, given, {name: str(value) for name, value in settings.items()})
        subprocess.run([build_path("box_kernels"), given, made], check=True)
        results = safetensors.torch.load(made.read_bytes())
    results["bins"] = results["bins"].transpose(1, 2).unflatten(2, (bins, bins))
    results["map_gradient"] = results["map_gradient"].unflatten(1, (bins * bins, -1)).transpose(1, 2).flatten(1, 2)
    return results


def exclusive(boxes):
    """As torchvision has them, with the far edges just outside."""
    return torch.cat([boxes[:, :-2], boxes[:, -2:] + 1], 1)
