"""Small generated photos in class folders."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = ("cat", "dog", "owl")
SMALL = "--model resnet10 --size 32"


def photo(name, label, size=(40, 48)):
    """Coarse noise that is the name's own, and brighter in its class's channel."""
    draw = np.random.default_rng(zlib.crc32(name.encode()))
    pixels = draw.integers(0, 160, (4, 4, 3), dtype=np.uint8)
    pixels[..., CLASSES.index(label)] += 90
    return Image.fromarray(pixels).resize(size[::-1], Image.Resampling.BILINEAR)


def write_photos(pattern="photos/{label}/{index}.png", per_class=4, classes=CLASSES, **fields):
    """Returns each file with its class."""
    written = {}
    for label in classes:
        for index in range(per_class):
            path = Path(pattern.format(label=label, index=index, **fields))
            path.parent.mkdir(parents=True, exist_ok=True)
            photo(str(path), label).save(path)
            written[str(path)] = label
    return written
