"""Writes misread.tar.xz: runs of the release 03345f4, which must be on the PATH, on data that it misread."""

import contextlib
import json
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import scenes
from candor_cli import candor
from keep_runs import WORKSHOP, without_owner
from scans import save, scan

SEGMENT = "segment --data data --width 1"
CHAT = "chat --corpus pairs.csv --hidden-size 4"


def pairs():
    return [(f"data/s{number}", *scan(str(number), (16, 16))) for number in range(6)]


def turned():
    tags = Image.Exif()
    tags[274] = 3
    for name, image, mask in pairs():
        save(f"{name}.png", image, exif=tags)
        save(f"{name}_mask.png", mask)
    return SEGMENT


def fourth_band():
    for name, image, mask in pairs():
        save(f"{name}.png", np.dstack([image, image // 2, image // 3, image[::-1] + 1]))
        save(f"{name}_mask.png", mask)
    return SEGMENT


def white_first():
    for name, image, mask in pairs():
        indices = Image.fromarray(1 - mask)
        indices.putpalette([255, 255, 255, 0, 0, 0])
        save(f"{name}.png", image)
        save(f"{name}_mask.png", indices)
    return SEGMENT


def some_bmp():
    for number, (name, image, mask) in enumerate(pairs()):
        save(name + (".png" if number else ".bmp"), image)
        save(f"{name}_mask" + (".png" if number else ".bmp"), mask)
    return SEGMENT


def root_category():
    scenes.write_coco("coco.json", "images", scenes.TRAIN + scenes.VAL)
    coco = json.loads(Path("coco.json").read_text())
    named = [category | {"supercategory": "pets"} for category in coco["categories"]]
    coco["categories"] = [{"id": 0, "name": "pets", "supercategory": "none"}, *named]
    Path("coco.json").write_text(json.dumps(coco))
    return f"detect --coco coco.json {scenes.SMALL} --width 1"


def alpaca():
    Path("pairs.csv").write_text("instruction,input,output\n" + "".join(f"say {n},x{n} x,ok {n}\n" for n in range(30)))
    return CHAT


def timestamps():
    Path("pairs.csv").write_text(
        "When,They,We\n" + "".join(f"2024-03-01 09:{n:02}:00,x{n},ok {n}\n" for n in range(30))
    )
    return CHAT


def main():
    writers = [turned, fourth_band, white_first, some_bmp, root_category, alpaca, timestamps]
    WORKSHOP.mkdir()
    try:
        with tarfile.open(Path(__file__).with_name("misread.tar.xz"), "x:xz") as archive:
            for write in writers:
                folder = WORKSHOP / write.__name__
                folder.mkdir()
                with contextlib.chdir(folder):
                    data = write()
                    candor("train", data, "--epochs 2 --max-steps 1 --threads 1 --out run").succeeded()
                    Path("data.txt").write_text(" ".join(data.split()[:3]))
                for only_shown in ("report.html", "exhibits.json"):
                    (folder / "run" / only_shown).unlink()
                archive.add(folder, folder.name, filter=without_owner)
    finally:
        shutil.rmtree(WORKSHOP)


if __name__ == "__main__":
    main()
