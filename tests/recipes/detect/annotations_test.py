"""What `check` makes of VOC folders, COCO files and proposals."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from candor_cli import candor
from PIL import Image
from scenes import (
    TRAIN,
    VAL,
    annotate,
    annotation,
    check,
    objects_of,
    picture,
    true_boxes,
    write_coco,
    write_proposals,
    write_voc,
)

WHOLE = {"train": 4, "val": 2, "classes": 2, "objects": 8}


@pytest.fixture(autouse=True)
def _voc(work):
    write_voc()


def said(outcome, code):
    return {finding["where"].get("sample"): finding["message"] for finding in outcome.findings(code)}


def test_one_check_names_every_kind_of_bad_box_and_skip_bad_drops_only_those():
    bad = {"s0": (30, 10, 12, 20), "s1": (5, 7, 25, 7), "s2": (100, 10, 120, 30), "s3": (0.1, 0.2, 0.5, 0.6)}
    for name, box in bad.items():
        annotate(name, [*objects_of(name), ("cat", *box)])
    messages = said(check(), "box-invalid")
    for name, words in zip(bad, ["inverted", "zero size", "outside the 64x48 image", "first pixel"], strict=True):
        assert words in messages[name]
        assert f"xmin {bad[name][0]}" in messages[name]
    skipped = check("--skip-bad").succeeded()
    assert skipped["data"] == WHOLE
    assert {finding["where"]["line"] for finding in skipped.findings("box-invalid")} == {13}


def test_a_box_may_touch_the_edges_and_one_beyond_them_is_kept_with_a_warning():
    annotate("s4", [("cat", 0, 0, 64, 48), ("dog", 1.5, 1.5, 64.4, 48.4)])
    assert check().succeeded().faults() == []
    annotate("s0", [("cat", 12, 13, 33, 35), ("dog", 45, 15, 66, 35)])
    outcome = check().succeeded()
    assert "beyond" in said(outcome, "box-invalid")["s0"]
    assert outcome["data"] == WHOLE


def test_files_as_people_save_them():
    cafe = [("café", *objects_of("s0")[0][1:]), objects_of("s0")[1]]
    declared = '<?xml version="1.0" encoding="{}"?>\n'
    for name, encoding in zip(TRAIN, ["utf-8-sig", "utf-16", "ISO-8859-1", "GB18030"], strict=True):
        text = declared.format(encoding.removesuffix("-sig")) + annotation(cafe)
        Path(f"voc/Annotations/{name}.xml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    part = "<part><name>paw</name><bndbox><xmin>1</xmin></bndbox></part><difficult>Unspecified</difficult>"
    annotate("s4", [(" CAFÉ ", 12.5, 13, 33, 35, part)], size=(0, 0))
    annotate("s5", [])
    Path("voc/JPEGImages/s1.png").rename("voc/JPEGImages/s1.PNG")
    Path("voc/JPEGImages/._s2.png").write_text("litter")
    Path("voc/ImageSets/Main/train.txt").write_bytes(b"\xef\xbb\xbfs0\r\n s1 \r\ns2.png\r\nC:\\data\\s3.png\r\n\r\n")
    Path("voc/Annotations").rename("voc/annotations")
    outcome = check().succeeded()
    assert outcome.faults() == []
    assert outcome["data"] == WHOLE


def test_an_exif_rotation_is_honoured_and_named_when_the_annotation_ignores_it():
    tags = Image.Exif()
    tags[0x0112] = 6
    Path("voc/JPEGImages/s1.png").unlink()
    picture("s1").rotate(90, expand=True).save("voc/JPEGImages/s1.jpg", exif=tags)
    assert check().succeeded().faults() == []
    annotate("s1", objects_of("s1"), size=(48, 64))
    assert "EXIF" in check().finding("image-size-mismatch")["cause"]


def test_damaged_and_missing_files_are_each_named():
    write_voc(train=[*TRAIN, "s6", "s7"])
    Path("voc/Annotations/s0.xml").write_text(annotation(objects_of("s0"))[:-30])
    annotate("s1", [("cat", "12,5", 13, 33, 35), objects_of("s1")[1]])
    Path("voc/JPEGImages/s2.png").write_bytes(Path("voc/JPEGImages/s2.png").read_bytes()[:200])
    Path("voc/Annotations/s3.xml").unlink()
    Path("voc/JPEGImages/s6.png").unlink()
    outcome = check()
    assert outcome.status == 1
    errors = [finding for finding in outcome["findings"] if finding["severity"] == "error"]
    assert sorted(finding["where"]["sample"] for finding in errors) == ["s0", "s1", "s2", "s3", "s6"]
    assert "'12,5'" in said(outcome, "file-malformed")["s1"]
    assert check("--skip-bad").succeeded()["data"] == WHOLE | {"train": 2, "objects": 3}


def test_a_corrected_annotation_is_seen_at_once_and_difficult_objects_are_not_trained_on():
    assert check()["data"] == WHOLE
    annotate("s0", [(*each, "<difficult>1</difficult>") for each in objects_of("s0")])
    assert check().succeeded()["data"] == WHOLE | {"objects": 6}


def test_leaks_by_name_and_by_content():
    shutil.copy("voc/JPEGImages/s0.png", "voc/JPEGImages/s4.png")
    Path("voc/ImageSets/Main/val.txt").write_text("s4\ns5\ns1\n")
    messages = said(check().succeeded(), "split-leak")
    assert set(messages) == {"s4", "s1"}
    assert "'s0'" in messages["s4"]


def test_a_list_of_classes_decides():
    Path("classes.txt").write_text("Dog\ncat\nbird\n")
    outcome = check("--classes classes.txt").succeeded()
    assert outcome["data"]["classes"] == 3
    assert "'bird'" in outcome.finding("class-empty")["message"]
    annotate("s1", [("dgo", 12, 13, 33, 35)])
    assert "'Dog'" in check("--classes classes.txt").finding("label-unknown")["fix"]


def test_sets_are_joined_chosen_or_held_out():
    write_voc("kit/VOC2007", trainval=TRAIN[:2], test=VAL)
    write_voc("kit/VOC2012", trainval=TRAIN[2:])
    for data in ("--train-set voc_2007_trainval+voc_2012_trainval", "--train-set voc_0712_trainval"):
        assert check(data=f"--voc kit --val-set voc_2007_test {data}").succeeded()["data"] == WHOLE
    assert (
        "voc_2012_test" in check(data="--voc kit/VOC2007 --train-set voc_2012_test").finding("file-missing")["message"]
    )
    assert check(data="--voc voc").succeeded()["data"] == WHOLE
    assert "'val' and 'train'" in check(data="--voc voc --train-set trian").finding("file-missing")["fix"]
    shutil.rmtree("voc/ImageSets")
    assert check("--val-fraction 0.34", data="--voc voc").succeeded()["data"] == WHOLE


@pytest.mark.parametrize(
    ("file", "folder", "flags"),
    [
        ("coco/annotations/instances_{}2017.json", "coco/{}2017", "--coco coco"),
        ("coco/{}/_annotations.coco.json", "coco/{}", "--coco coco --train-set train --val-set val"),
        ("{}.json", "photos", "--coco train.json --val-set val.json --images photos"),
    ],
)
def test_coco_layouts(file, folder, flags):
    for title, names in (("train", TRAIN), ("val", VAL)):
        write_coco(file.format(title), folder.format(title), names)
    outcome = check(data=flags).succeeded()
    assert outcome.faults() == []
    assert outcome["data"] == WHOLE


def test_faults_in_a_coco_file_point_at_their_lines():
    def spoil(data):
        data["annotations"][0]["bbox"][2] = 0
        data["annotations"][1]["image_id"] = 7
        data["annotations"][2]["category_id"] = 5
        data["images"][3]["width"] = 640

    write_coco("train.json", "images", TRAIN, spoil)
    outcome = check(data="--coco train.json --no-val")
    lines = Path("train.json").read_text().splitlines()
    wanted = {"box-invalid": "bbox", "file-malformed": ": 7", "label-unknown": ": 5", "image-size-mismatch": ": 640"}
    assert sorted(outcome.faults()) == sorted(wanted)
    for code, text in wanted.items():
        assert text in lines[outcome.finding(code)["where"]["line"] - 1]


def test_proposals_of_any_protocol_and_type():
    kinds = [np.float64, np.uint16, np.int32, np.float32]
    lists = [np.asfortranarray(true_boxes(name).astype(kind)) for name, kind in zip(TRAIN, kinds, strict=True)]
    lists[3] = np.c_[lists[3], [0.9, 0.8]]
    for protocol in (2, 5):
        assert check("--proposals", write_proposals(lists, protocol=protocol)).succeeded().faults() == []


def test_each_lack_of_proposals_is_named():
    lists = [true_boxes(name) for name in TRAIN]
    assert "3 images" in check("--proposals", write_proposals(lists[:3])).finding("no-proposals")["message"]
    assert "to train on" in check("--part head").finding("no-proposals")["message"]
    assert (
        "to validate on" in check("--part head --proposals", write_proposals(lists)).finding("no-proposals")["message"]
    )
    lists[1] = np.zeros((0, 4))
    assert set(said(check("--proposals", write_proposals(lists)).succeeded(), "no-proposals")) == {"s1"}
    lists[1] = true_boxes("s1") * 10
    assert set(said(check("--proposals", write_proposals(lists)), "box-invalid")) == {"s1"}
    Path("boxes.mat").write_bytes(b"MATLAB 5.0 MAT-file")
    assert "MATLAB" in check("--proposals boxes.mat").finding("file-malformed")["message"]


def test_the_published_anchors_miss_small_objects_and_the_fitted_ones_do_not():
    flags = "check detect --voc voc --width 2 --scale 48 --batch-size 1"
    assert candor(flags).succeeded()["anchors"]["unmatched_share"] == 0
    outcome = candor(flags, "--anchor-scales 8,16,32").succeeded()
    assert outcome["anchors"]["unmatched_share"] == 1
    assert "--anchor-scales" in json.dumps(outcome.finding("objects-unmatched")["related"])


@pytest.mark.parametrize(("annotations", "images"), [(".", "."), ("annotations", "images")])
def test_a_labelling_tools_folder_is_read_as_voc_and_an_image_with_no_file_is_named(annotations, images):
    shutil.copytree("voc/Annotations", f"drawn/{annotations}")
    shutil.copytree("voc/JPEGImages", f"drawn/{images}", dirs_exist_ok=True)
    picture("s9").save(f"drawn/{images}/undrawn.png")
    outcome = candor("check drawn --no-rehearsal --no-val").succeeded()
    assert outcome["recipe"] == "detect"
    assert (outcome["data"]["train"], outcome["data"]["objects"]) == (6, 12)
    assert outcome.finding("sample-unlisted")["where"]["sample"] == "undrawn"


def test_yolo_labels_given_to_voc_are_pointed_to_data():
    shutil.copytree("voc/JPEGImages", "yolo/images")
    assert "cause" not in candor("check detect --voc yolo").finding("file-missing")
    Path("yolo/labels").mkdir()
    Path("yolo/labels/s0.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    finding = candor("check detect --voc yolo").finding("file-missing")
    assert "YOLO" in finding["cause"]
    assert "--data" in finding["fix"]
