"""Small images with masks, and the U-Net as PyTorch users write it."""

import csv
import zlib
from pathlib import Path

import h5py
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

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


class Block(nn.Module):
    def __init__(self, inputs, outputs, goes_up=False):
        super().__init__()
        if goes_up:
            self.upconv = nn.ConvTranspose2d(inputs, outputs, 2, 2)
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)

    def forward(self, x, skip=None):
        if skip is not None:
            x = torch.cat([skip, F.relu(self.upconv(x))], 1)
        return F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))))


class UNet(nn.Module):
    def __init__(self, channels=1, classes=2, width=4):
        super().__init__()
        torch.manual_seed(0)
        for level, name in enumerate(["down1", "down2", "down3", "down4", "bottom"]):
            self.add_module(name, Block(width << level - 1 if level else channels, width << level))
        for level in (4, 3, 2, 1):
            self.add_module(f"up{level}", Block(width << level, width << level - 1, goes_up=True))
        self.head = nn.Conv2d(width, classes, 1)
        for norm in (module for module in self.modules() if isinstance(module, nn.BatchNorm2d)):
            nn.init.uniform_(norm.weight, 0.5, 1)  # so that no two can be mistaken for each other
            nn.init.uniform_(norm.bias, 0.2, 0.6)

    def forward(self, x):
        height, width = x.shape[2:]
        maps = [self.down1(F.pad(x, (0, -width % 16, 0, -height % 16)))]
        for block in (self.down2, self.down3, self.down4, self.bottom):
            maps.append(block(F.max_pool2d(maps[-1], 2)))
        x = maps.pop()
        for block in (self.up4, self.up3, self.up2, self.up1):
            x = block(x, maps.pop())
        return self.head(x)[:, :, :height, :width]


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
