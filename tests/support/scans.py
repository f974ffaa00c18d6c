"""Small images with masks, and the U-Net as PyTorch users write it."""

import csv
import zlib
from pathlib import Path

import h5py
import numpy as np
import torch
from PIL import Image

NAMES = [f"{patient}_{number}" for patient in range(1, 6) for number in (1, 2)]
SMALL = "--width 2 --size 32 --batch-size 4 --epochs 1 --optimizer adam --lr 0.01"


def scan(name, shape=(24, 40)):
    """Speckle with a bright box, and the box as a mask of 0 and 1."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    top, left = (rng.integers(side // 2) for side in shape)
    mask = np.zeros(shape, np.uint8)
    mask[top : top + shape[0] // 3, left : left + shape[1] // 3] = 1
    return (rng.integers(128, size=shape) + 120 * mask).astype(np.uint8), mask


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)


def write_scans(folder="scans", names=NAMES, draw=lambda mask: 255 * mask, shape=(24, 40)):
    for name in names:
        image, mask = scan(name, shape)
        save(f"{folder}/{name}.png", image)
        save(f"{folder}/{name}_mask.png", draw(mask))
    return f"--data {folder}"


def write_hdf5(path="train.h5", patients=range(1, 6), rows=2, shape=(24, 40)):
    with h5py.File(path, "w") as file:
        for patient in patients:
            images, masks = zip(*(scan(f"{patient}_{row + 1}", shape) for row in range(rows)), strict=True)
            file[f"images_{patient}"] = np.float32(images)[:, None] / 255
            file[f"masks_{patient}"] = np.float32(masks)
    return f"--data {path}"


def csv_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@torch.no_grad()
def settled(model, images):
    """In eval mode, with statistics and a head that give each class some pixels of such images."""
    for _ in range(50):
        model(images)
    model.eval()
    logits = model(images)
    model.head.weight *= 2 / logits.std((0, 2, 3)).mean()
    model.head.bias -= model(images).mean((0, 2, 3))
    return model
