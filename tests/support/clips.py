"""Generated clips and annotations."""

import json
import subprocess
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = ["clap", "run", "wave"]


def frames_of(name, frames=6, size=(32, 32)):
    """Noise that depends on the name. Each of CLASSES is brighter in its own colour, so that it can be learnt."""
    pixels = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 150, (frames, *size, 3), dtype=np.uint8)
    for channel, label in enumerate(CLASSES):
        if name.startswith(label):
            pixels[..., channel] += 100
    return pixels


def write_frames(folder, pixels, extension="png"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(pixels, 1):
        Image.fromarray(frame).save(Path(folder, f"image_{index:05}.{extension}"))


def write_video(path, pixels, codec="mpeg4"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{pixels.shape[2]}x{pixels.shape[1]}", "-i", "-"]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *source, "-c:v", codec, path], input=pixels.tobytes(), check=True)


def write_clips(root="clips", per_class=3, classes=CLASSES, **shape):
    for label in classes:
        for index in range(1, per_class + 1):
            write_frames(Path(root, label, f"{label}_{index:02}"), frames_of(f"{label}_{index:02}", **shape))


def database(per_class=3, classes=CLASSES):
    """The last clip of each class is for validation."""
    return {
        f"{label}_{index:02}": {
            "subset": "validation" if index == per_class else "training",
            "annotations": {"label": label},
        }
        for label in classes
        for index in range(1, per_class + 1)
    }


def write_annotations(entries=None, labels=CLASSES, path="labels.json"):
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in (entries or database()).items())
    Path(path).write_text(f'{{"labels": {json.dumps(labels)},\n "database": {{\n{lines}\n}}}}\n')
