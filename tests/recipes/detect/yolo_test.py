"""YOLO labels, in the layouts that Ultralytics, Roboflow, CVAT and Darknet write."""

import shutil
from pathlib import Path

import pytest
import scenes
from candor_cli import candor, steps
from scenes import SMALL, TRAIN, VAL, write_coco, write_voc, write_yolo, yolo_rows

pytestmark = pytest.mark.usefixtures("work")
WHOLE = {"train": 4, "val": 2, "classes": 2, "objects": 8}
NAMES = "names: [cat, dog]\n"
SPLITS = "train: images/train\nval: images/val\n"
LABEL = Path("set/labels/train/s0.txt")


def write(images="images/{}", labels="labels/{}", val="val", **files):
    """Each of `files` is a name with _ for its dot, and a text."""
    for split, names in (("train", TRAIN), (val, VAL)):
        write_yolo("set/" + images.format(split), "set/" + labels.format(split), names)
    for name, text in (files or {"data_yaml": SPLITS + NAMES}).items():
        Path("set", name.replace("_", ".")).write_text(text)


def listed(folder, names):
    return "".join(f"{folder}{name}.png\n" for name in names)


def check(*flags, data="set"):
    return scenes.check("--no-rehearsal", *flags, data=f"--data {data}")


ROBOFLOW = {"images": "{}/images", "labels": "{}/labels", "val": "valid"}
LAYOUTS = {
    "names as a list": {},
    "names as a map": {"data_yaml": SPLITS + "names:\n  1: dog\n  0: cat\ntest:\n"},
    "another name": {"pets_yml": SPLITS + NAMES},
    "path": {"images": "pets/images/{}", "labels": "pets/labels/{}", "data_yaml": "path: pets\n" + SPLITS + NAMES},
    "a stale path": {"data_yaml": "path: C:\\Users\\me\\pets\n" + SPLITS + NAMES},
    "Roboflow": ROBOFLOW
    | {"data_yaml": "train: ../train/images\nval: P-2/valid/images\ntest: ../test/images\n" + NAMES},
    "lists of folders": {"data_yaml": "train: [images/train]\nval:\n- images/val\n" + NAMES},
    "lists of images": {
        "data_yaml": "train: a.txt\nval: b.txt\n" + NAMES,
        "a_txt": listed("./images/train/", TRAIN),
        "b_txt": listed("D:\\pets\\images\\val\\", VAL),
    },
    "classes.txt": {"classes_txt": "cat\ndog\n"},
    "split first": ROBOFLOW | {"classes_txt": "cat\ndog\n"},
    "labels beside images": {"images": "{}", "labels": "{}", "classes_txt": "cat\ndog\n"},
    "Darknet": {
        "images": "img",
        "labels": "img",
        "obj_names": "cat\ndog\n",
        "train_txt": listed("data/img/", TRAIN),
        "valid_txt": listed("data/img/", VAL),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_recognised_and_read(layout):
    write(**LAYOUTS[layout])
    outcome = candor("check set --no-rehearsal", SMALL).succeeded()
    assert (outcome["recipe"], outcome["data"], outcome.faults()) == ("detect", WHOLE, [])


def test_a_folder_with_no_splits_has_some_held_out():
    write_yolo("set", "set", TRAIN + VAL)
    assert "classes.txt" in check().finding("file-missing")["fix"]
    Path("names.txt").write_text("cat\ndog\n")
    assert check("--classes names.txt --val-fraction 0.34").succeeded()["data"] == WHOLE


def test_data_takes_voc_and_coco_too():
    write_voc()
    write_coco("coco/a_train.json", "coco/images", TRAIN)
    write_coco("coco/a_val.json", "coco/images", VAL)
    assert check(data="voc").succeeded()["data"] == check(data="coco").succeeded()["data"] == WHOLE
    assert check("--voc voc", data="coco").finding("usage")["cause"] == "both name the data"
    assert "YOLO" in check(data="coco/images").finding("layout-unknown")["fix"]


def as_polygon(row):
    label, x, y, width, height = map(float, row.split())
    points = [x - width / 2, y, x, y - height / 2, x + width / 2, y + height / 2]
    return " ".join(f"{value:.6f}" for value in [label, *points])


def test_the_same_scenes_train_the_same_model_as_yolo_and_as_coco():
    write(data_yaml="\ufeff" + (SPLITS + "names:\n  1: dog\n  0: cat\n").replace("\n", "\r\n"))
    first, second = yolo_rows("s0").splitlines()
    LABEL.write_text(f"\ufeff{as_polygon(first)}\r\n\r\n{second}\t0.87 ")
    write_coco("coco/train.json", "coco/images", TRAIN)
    write_coco("coco/val.json", "coco/images", VAL)
    weights = []
    for data in ("set/data.yaml", "coco"):
        scenes.train("--overwrite", data=f"--data {data}").succeeded()
        candor("export run weights.pth --overwrite").succeeded()
        weights.append((Path("weights.pth").read_bytes(), [step["loss"] for step in steps("run")]))
    assert weights[0] == weights[1]


def test_keypoints_are_not_taken_for_a_polygon():
    write(data_yaml=SPLITS + NAMES + "kpt_shape: [1, 3]\n")
    LABEL.write_text(yolo_rows("s0").replace("\n", " 0.5 0.5 2\n"))
    assert check().succeeded()["data"] == WHOLE


BAD_ROWS = [
    ("0 0.5 0.5 0.2", "file-malformed", "4 numbers"),
    ("0 .1 .1 .2 .2 .3 .3 .4", "file-malformed", "8 numbers"),
    ("cat 0.5 0.5 0.2 0.2", "file-malformed", "'cat'"),
    ("0 0,5 0,5 0,2 0,2", "file-malformed", "'0,5'"),
    ("0 0.5 nan 0.2 0.2", "file-malformed", "'nan'"),
    ("2 0.5 0.5 0.2 0.2", "label-out-of-range", "no class 2"),
    ("0.5 0.5 0.2 0.2 1", "label-out-of-range", "no class 0.5"),
    ("0 32 24 10 10", "box-invalid", "32 is not a fraction"),
    ("0 0.5 0.5 -0.2 0.2", "box-invalid", "negative"),
    ("0 0.5 0.5 0 0.2", "box-invalid", "zero size"),
    ("0 1.3 0.5 0.2 0.2", "box-invalid", "outside"),
]


@pytest.mark.parametrize(("row", "code", "words"), BAD_ROWS)
def test_a_bad_row_is_named_and_skip_bad_drops_only_that(row, code, words):
    write()
    LABEL.write_text(f"{yolo_rows('s0')}{row}\n")
    finding = check().finding(code)
    assert (finding["severity"], finding["where"]["file"], finding["where"]["line"]) == ("error", str(LABEL), 3)
    assert words in finding["message"]
    assert check("--skip-bad").succeeded()["data"] == WHOLE


def test_missing_and_empty_label_files_are_background_images():
    write()
    LABEL.unlink()
    LABEL.with_stem("s1").write_text("\n")
    outcome = check().succeeded()
    assert outcome["data"] == WHOLE | {"objects": 4}
    assert "2 background images: 1 with no label file, and 1 with an empty one" in outcome.stderr


@pytest.mark.parametrize("files", [{}, {"classes_txt": "cat\ndog\n"}])
def test_no_label_file_at_all_is_an_error_that_names_the_place(files):
    write(**files)
    shutil.move("set/labels", "set/txt")
    assert str(LABEL) in check().finding("file-missing")["cause"]


def test_a_label_file_with_no_image_is_named():
    write()
    LABEL.rename(LABEL.with_name("s0.png.txt"))
    assert check().succeeded().finding("sample-missing")["where"]["file"].endswith("s0.png.txt")


def test_a_missing_split_is_named_by_its_line_and_no_other_folder_stands_in():
    write(data_yaml="train: images/train\nval: ../valid/images\n" + NAMES)
    where = check().finding("file-missing")["where"]
    assert (where["file"], where["line"]) == ("set/data.yaml", 2)


@pytest.mark.parametrize("names", ["{1: cat, 2: dog}", "{0: cat, 00: dog}", "[cat, [dog]]", "[cat, dog"])
def test_bad_names_are_refused(names):
    write(data_yaml=f"{SPLITS}names: {names}")
    assert check().finding("file-malformed")["where"]["line"] == 3


def test_the_limits():
    write(data_yaml=f"{SPLITS}long: &a {'x' * 100_000}\nnames: [{'*a, ' * 100}]")
    assert "aliases" in check().finding("limit-exceeded")["message"]
    write()
    LABEL.write_text(yolo_rows("s0") * 250_000)
    assert check().finding("limit-exceeded")["where"]["file"] == str(LABEL)


def test_a_leak_into_the_test_split_is_found():
    write()
    write_yolo("set/images/test", "set/labels/test", ["s6", "s5"])
    assert "for testing and for validation" in check().succeeded().finding("split-leak")["message"]


def test_a_run_resumes_scores_and_predicts(monkeypatch):
    write(**LAYOUTS["Roboflow"])
    flags = "--schedule constant --epochs"
    whole = scenes.train(flags, "2", data="--data set", out="whole").succeeded()
    scenes.train(flags, "1", data="--data set").succeeded()
    monkeypatch.chdir("set/train")
    run = Path("../../run")
    resumed = candor("train detect --resume --epochs 2 --out", run).succeeded()
    assert [step["loss"] for step in steps(run)] == [step["loss"] for step in steps("../../whole")]
    assert resumed["metrics"] == whole["metrics"]
    for data in ("", "--data ..", "--data ../valid"):
        assert candor("eval", run, data, "--out scored --overwrite").succeeded()["metrics"] == whole["metrics"]
    assert Path("scored/comp4_det_val_cat.txt").exists()
    predictions = candor("predict", run, "../valid/images --out found").succeeded()["predictions"]
    assert [each["name"] for each in predictions] == VAL
