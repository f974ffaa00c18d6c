"""Small pictures with boxes, as VOC folders, COCO files and YOLO labels."""

import json
import pickle
from pathlib import Path

import numpy as np
from candor_cli import candor
from PIL import Image

WIDTH, HEIGHT = 64, 48
SETS = "--voc voc --train-set train --val-set val"
# One shape of kernels for nearly all tests, since each new one has to be verified.
SMALL = (
    "--width 2 --scale 48 --batch-size 1 --anchor-scales 1,1.5 --anchor-ratios 1 --rpn-candidates 40 --rpn-proposals 8"
)
COLOURS = {"cat": (230, 120, 40), "dog": (60, 110, 220)}
TRAIN, VAL = ["s0", "s1", "s2", "s3"], ["s4", "s5"]


def objects_of(name):
    """Each is a class and VOC's xmin, ymin, xmax, ymax."""
    shift = int(name[1:]) % 6
    return [("cat", 12 + shift, 13, 33 + shift, 35), ("dog", 33, 17 + shift, 48, 31 + shift)]


def picture(name):
    pixels = np.random.default_rng(int(name[1:])).integers(90, 150, (HEIGHT, WIDTH, 3), dtype=np.uint8)
    for label, x1, y1, x2, y2 in objects_of(name):
        pixels[y1 - 1 : y2, x1 - 1 : x2] = COLOURS[label]
    return Image.fromarray(pixels)


def annotation(objects, size=(WIDTH, HEIGHT)):
    text = "<annotation>\n  <size><width>{}</width><height>{}</height></size>\n".format(*size)
    for name, x1, y1, x2, y2, *more in objects:
        box = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        text += f"  <object>\n    <name>{name}</name>{''.join(more)}\n    <bndbox>{box}</bndbox>\n  </object>\n"
    return text + "</annotation>\n"


def annotate(name, objects, **options):
    Path(f"voc/Annotations/{name}.xml").write_text(annotation(objects, **options))


def write_voc(root="voc", **sets):
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        Path(root, folder).mkdir(parents=True, exist_ok=True)
    for title, names in (sets or {"train": TRAIN, "val": VAL}).items():
        Path(root, f"ImageSets/Main/{title}.txt").write_text("".join(f"{name}\n" for name in names))
        for name in names:
            picture(name).save(Path(root, f"JPEGImages/{name}.png"))
            Path(root, f"Annotations/{name}.xml").write_text(annotation(objects_of(name)))


def write_coco(file, folder, names, change=lambda data: None):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(folder).mkdir(parents=True, exist_ok=True)
    ids = {"cat": 17, "dog": 18}
    data = {"categories": [{"id": id, "name": name} for name, id in ids.items()], "images": [], "annotations": []}
    for name in names:
        picture(name).save(Path(folder, f"{name}.png"))
        image = 100 - int(name[1:])
        data["images"].append({"id": image, "file_name": f"{name}.png", "width": WIDTH, "height": HEIGHT})
        for label, x1, y1, x2, y2 in objects_of(name):
            box = [x1 - 1, y1 - 1, x2 - x1 + 1, y2 - y1 + 1]
            data["annotations"].append({"image_id": image, "category_id": ids[label], "bbox": box, "iscrowd": 0})
    change(data)
    for number, entry in enumerate(data["annotations"], 1):
        entry |= {"id": number, "area": entry["bbox"][2] * entry["bbox"][3]}
    Path(file).write_text(json.dumps(data, indent=1))


def yolo_rows(name):
    rows = ""
    for label, x1, y1, x2, y2 in objects_of(name):
        box = (x1 - 1 + x2) / 2 / WIDTH, (y1 - 1 + y2) / 2 / HEIGHT, (x2 - x1 + 1) / WIDTH, (y2 - y1 + 1) / HEIGHT
        rows += "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(list(COLOURS).index(label), *box)
    return rows


def write_yolo(images, labels, names):
    for folder in (images, labels):
        Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        picture(name).save(Path(images, f"{name}.png"))
        Path(labels, f"{name}.txt").write_text(yolo_rows(name))


def true_boxes(name):
    return np.array([box for _, *box in objects_of(name)], np.float32) - 1


def write_proposals(lists, file="proposals.pkl", protocol=2):
    Path(file).write_bytes(pickle.dumps(lists, protocol))
    return file


def check(*flags, data=SETS):
    return candor("check detect", data, SMALL, *flags)


def train(*flags, data=SETS, out="run"):
    return candor("train detect", data, SMALL, "--epochs 1 --out", out, *flags)
