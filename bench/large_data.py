"""Data sets of the sizes that users have, quick to write, with no two samples alike.

Each function writes `count` samples into a folder, and returns the recipe and flags that train a small model on them.
"""

import contextlib
import json
import subprocess
from pathlib import Path

import h5py  # type: ignore[import-untyped]
import numpy as np
from PIL import Image
from sample_files import photo
from workloads import reference

SMALL_VIDEO = "--model-depth 10 --resnet-widen-factor 0.125 --sample-size 32 --sample-duration 4 --batch-size 4"
SMALL_DETECT = "--width 2 --scale 48 --batch-size 1 --anchor-scales 1,1.5 --anchor-ratios 1 --rpn-proposals 8"
PHOTO_SIZE = (64, 48)
Box = tuple[int, int, int, int, int]  # a class, x, y, width and height


def write_clips(folder: Path, count: int) -> str:
    """Videos of four 16x16 frames, named as in Kinetics, with an annotation JSON."""
    rng = np.random.default_rng(0)
    labels = [f"class {number}" for number in range(min(400, count // 10))]
    for label in labels:
        (folder / "clips" / label).mkdir(parents=True)
    database = {}
    for index in range(count):
        name, label = f"{index:011x}_000010_000020", labels[index % len(labels)]
        frames = b"".join(b"FRAME\n" + rng.bytes(16 * 16 * 3 // 2) for _ in range(4))
        (folder / "clips" / label / f"{name}.y4m").write_bytes(b"YUV4MPEG2 W16 H16 F25:1 C420jpeg\n" + frames)
        database[name] = {
            "subset": "training" if index < 0.9 * count else "validation",
            "annotations": {"label": label},
        }
    (folder / "labels.json").write_text(json.dumps({"labels": labels, "database": database}))
    return f"video --video-path clips --annotation-path labels.json {SMALL_VIDEO}"


def write_real_clips(folder: Path, count: int) -> str:
    """As UCF101's: seven seconds of MPEG-4 at 320x240. Each starts at another key frame of one long video."""
    frames, apart, at_once = 175, 5, 100
    ffmpeg = ["ffmpeg", "-v", "error"]
    source = f"-f lavfi -i testsrc2=size=320x240,noise=alls=12:allf=t -frames:v {count * apart + 2 * frames}"
    subprocess.run([*ffmpeg, *source.split(), "-g", str(apart), "-q:v", "6", "long.avi"], cwd=folder, check=True)
    for first in range(0, count, at_once):
        outputs = []
        for index in range(first, min(count, first + at_once)):
            (folder / f"clips/{index % 10}").mkdir(parents=True, exist_ok=True)
            outputs += f"-ss {index * apart / 25} -frames:v {frames} -c copy clips/{index % 10}/{index}.avi".split()
        subprocess.run([*ffmpeg, "-i", "long.avi", *outputs], cwd=folder, check=True)
    return f"video --video-path clips {SMALL_VIDEO}"


def write_photos(folder: Path, count: int) -> list[list[Box]]:
    """With seven boxes each, of 80 classes, as COCO has."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    for index in range(count):
        Image.frombytes("RGB", PHOTO_SIZE, rng.bytes(3 * PHOTO_SIZE[0] * PHOTO_SIZE[1])).save(folder / f"{index}.jpg")
    boxes: list[list[Box]] = rng.integers((0, 8, 8, 16, 16), (80, 24, 16, 24, 24), (count, 7, 5)).tolist()
    return boxes


def write_voc(folder: Path, count: int) -> str:
    annotation = reference("scenes").annotation
    (folder / "Annotations").mkdir()
    for index, boxes in enumerate(write_photos(folder / "JPEGImages", count)):
        objects = [(f"{label:02}" * 3, x + 1, y + 1, x + width, y + height) for label, x, y, width, height in boxes]
        (folder / f"Annotations/{index}.xml").write_text(annotation(objects, PHOTO_SIZE))
    return f"detect --voc . {SMALL_DETECT}"


def write_real_photos(folder: Path, count: int) -> str:
    """As VOC's: JPEG files of 500x375. Each is another part of one large picture."""
    annotation, size, across = reference("scenes").annotation, (500, 375), 200
    whole = photo((size[0] + across, size[1] + count // across + 1))
    for part in ("Annotations", "JPEGImages"):
        (folder / part).mkdir()
    for index in range(count):
        y, x = divmod(index, across)
        whole.crop((x, y, x + size[0], y + size[1])).save(folder / f"JPEGImages/{index}.jpg", quality=90)
        objects = [(name, 100 + 50 * i, 80, 280 + 50 * i, 260) for i, name in enumerate(("cat", "dog"))]
        (folder / f"Annotations/{index}.xml").write_text(annotation(objects, size))
    return f"detect --voc . {SMALL_DETECT}"


def write_coco(folder: Path, count: int) -> str:
    photos = write_photos(folder / "images", count)
    width, height = PHOTO_SIZE
    document = {
        "categories": [{"id": label, "name": f"{label:02}" * 3} for label in range(80)],
        "images": [{"id": i, "file_name": f"{i}.jpg", "width": width, "height": height} for i in range(count)],
        "annotations": [
            {"id": 7 * i + k, "image_id": i, "category_id": box[0], "bbox": box[1:], "iscrowd": 0}
            for i, boxes in enumerate(photos)
            for k, box in enumerate(boxes)
        ],
    }
    (folder / "instances.json").write_text(json.dumps(document))
    return f"detect --coco instances.json {SMALL_DETECT}"


def write_masks(folder: Path, count: int) -> str:
    """Grey pictures of 32x32 with their masks, 100 to a patient."""
    rng = np.random.default_rng(0)
    (folder / "scans").mkdir()
    for index in range(count):
        image = rng.integers(200, size=(4, 4), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
        for suffix, pixels in (("", image), ("_mask", (image > 150).astype(np.uint8))):
            Image.fromarray(pixels).save(folder / f"scans/{index // 100}_{index % 100}{suffix}.png", compress_level=1)
    return "segment --data scans --width 2 --size 32 --batch-size 4"


def write_pairs(folder: Path, count: int) -> str:
    """Utterances of 3 to 20 words, drawn from 50,000 by Zipf's law."""
    rng = np.random.default_rng(0)
    words = [f"w{number}" for number in range(50_000)]
    with (folder / "pairs.tsv").open("w") as file:
        for first in range(0, count, 10_000):
            lengths = rng.integers(3, 21, 2 * min(10_000, count - first)).tolist()
            ranks = (len(words) ** rng.random((len(lengths), 20))).astype(int).tolist()
            texts = [" ".join([words[rank] for rank in row[:n]]) for row, n in zip(ranks, lengths, strict=True)]
            file.writelines(map("{}\t{}\n".format, texts[::2], texts[1::2]))
    return "chat --corpus pairs.tsv --hidden-size 8 --vocab-size 100 --batch-size 4"


def write_scans(folder: Path, count: int, shape: tuple[int, int] = (420, 580)) -> str:
    """As the nerve contest's, in float32 with 120 to a patient: 5,635 of them take 11 GB."""
    rng = np.random.default_rng(0)
    speckle = rng.random(shape, np.float32) / 2
    with h5py.File(folder / "scans.h5", "w") as file:
        for patient, first in enumerate(range(0, count, 120)):
            rows = min(120, count - first)
            images = file.create_dataset(f"images_{patient}", (rows, 1, *shape), np.float32)
            masks = file.create_dataset(f"masks_{patient}", (rows, *shape), np.float32)
            for row in range(rows):
                shades = Image.fromarray(rng.random((6, 8), np.float32) / 2)
                image = np.asarray(shades.resize(shape[::-1], Image.Resampling.NEAREST))
                images[row, 0], masks[row] = image + speckle, np.float32(image > 0.4)
    return "segment --data scans.h5 --width 2 --size 32 --batch-size 4"


def write_patches(folder: Path, count: int) -> str:
    """As for super-resolution in Caffe, 5x33x33 with a 33x33 target: 421,000 of them take 11 GB."""
    block = np.random.default_rng(0).random((1000, 1, 5, 33, 33), np.float32)
    with h5py.File(folder / "patches.h5", "w") as file:
        data = file.create_dataset("data", (count, 1, 5, 33, 33), np.float32)
        label = file.create_dataset("label", (count, 1, 1, 33, 33), np.float32)
        for first in range(0, count, len(block)):
            rows = block[: count - first]
            rows[:, 0, 2, 0, 0] = first / count
            data[first : first + len(rows)], label[first : first + len(rows)] = rows, rows[:, :, 2:3]
    (folder / "patches.txt").write_text("patches.h5\n")
    files = reference("caffe_files")
    window = 'num_output: 1 kernel_size: 5 kernel_size: 1 kernel_size: 1 weight_filler { type: "xavier" }'
    net = files.layer("HDF5Data", "", "data label", 'hdf5_data_param { source: "patches.txt" batch_size: 4 }')
    net += files.layer("Convolution", "data", "sharp", f"convolution_param {{ {window} }}")
    net += files.layer("EuclideanLoss", "sharp label", "loss")
    with contextlib.chdir(folder):
        return "caffe " + str(files.write_solver(net, 'type: "Adam" momentum: 0.9 base_lr: 0.001 max_iter: 100000'))
