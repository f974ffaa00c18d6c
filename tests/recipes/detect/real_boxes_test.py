"""On BCCD, on twenty images of VOC2012, and on a YOLO export of eggs."""

import json

import pytest
from candor_cli import candor
from scenes import SMALL, check


def test_bccd_has_two_boxes_of_zero_size_and_no_other_error(shared):
    outcome = check("--voc", shared / "detect/bccd", data="--train-set trainval --val-set test")
    (error,) = [finding for finding in outcome["findings"] if finding["severity"] == "error"]
    assert "zero size" in error["message"]
    assert all(name in json.dumps(error) for name in ("BloodImage_00338", "BloodImage_00343"))
    assert outcome["data"] == {"train": 292, "val": 72, "classes": 3, "objects": 3941}


def test_the_parts_and_the_difficult_objects_of_voc_are_not_trained_on(shared):
    outcome = check("--voc", shared / "detect/voc-sample", data="--no-val").succeeded()
    assert outcome["data"] == {"train": 20, "val": 0, "classes": 12, "objects": 38}
    assert not outcome.findings("class-similar") + outcome.findings("box-invalid")


def test_eggs_are_read_though_their_data_yaml_names_paths_that_do_not_exist(shared):
    eggs = shared / "detect/eggs"
    outcome = candor("check", eggs, SMALL, "--no-rehearsal").succeeded()
    rows = sum(len(file.read_text().splitlines()) for file in eggs.glob("train/labels/*.txt"))
    assert outcome["recipe"] == "detect"
    assert outcome["data"] == {"train": 225, "val": 66, "test": 33, "classes": 5, "objects": rows}
    assert not outcome.findings("box-invalid")


@pytest.mark.slow
@pytest.mark.parametrize("mining", ["", "--ohem"])
def test_bccd_reaches_its_target(shared, work, mining):
    flags = "--train-set trainval --val-set test --backbone resnet18 --pretrain-path hf:timm/resnet18.a1_in1k"
    flags += f" --scale 480 --epochs 6 --skip-bad {mining} --out run"
    outcome = candor("train detect --voc", shared / "detect/bccd", flags, timeout=3600).succeeded()
    assert outcome["metrics"]["map"] >= 0.8
