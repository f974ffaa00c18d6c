"""COCO files as other tools write them."""

import json
from pathlib import Path

import pytest
import scenes
from candor_cli import candor
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

pytestmark = pytest.mark.usefixtures("work")
NAMES = scenes.TRAIN + scenes.VAL


def with_ids(image_id=lambda number: number, category_id=lambda number: number):
    def change(data):
        for entries, key, new in [("images", "id", image_id), ("categories", "id", category_id)]:
            for entry in data[entries]:
                entry[key] = new(entry[key])
        for entry in data["annotations"]:
            entry |= {"image_id": image_id(entry["image_id"]), "category_id": category_id(entry["category_id"])}

    return change


def with_root(name):
    def change(data):
        for category in data["categories"]:
            category["supercategory"] = name
        data["categories"].insert(0, {"id": 0, "name": name, "supercategory": "none"})

    return change


CHANGES = {
    "text": with_ids(lambda number: f'frame "{number}"', str),
    "64 bits": with_ids(lambda number: 2**62 + number, lambda number: 2**60 + number),
    "a root": with_root("pets"),
    "a root with a class's name": with_root("dog"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_pycocotools_gives_candors_score(change):
    scenes.write_coco("boxes.json", "images", NAMES, CHANGES[change])
    trained = scenes.train("--epochs 12 --lr 0.01 --rpn-proposals 40 --no-val", data="--coco boxes.json").succeeded()
    assert (trained["data"]["classes"], trained.findings("class-empty")) == (2, [])
    metrics = candor("eval run --coco boxes.json --out scored").succeeded()["metrics"]
    truth = COCO("boxes.json")
    scorer = COCOeval(truth, truth.loadRes(json.loads(Path("scored/coco_results.json").read_text())), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    assert metrics["map_coco"] > 0
    assert [metrics["map_coco"], metrics["map_coco_50"]] == pytest.approx(scorer.stats[:2], abs=1e-9)


def under(folder):
    def change(data):
        for number, image in enumerate(data["images"]):
            image["file_name"] = folder.format(number) + image["file_name"]

    return change


@pytest.mark.parametrize("folder", ["C:\\Users\\me\\upload\\", "/home/me/set/images/", "../../media/{}/"])
def test_a_path_from_another_machine_is_found_by_its_end(folder):
    scenes.write_coco("export/result.json", "export/images", NAMES, under(folder))
    outcome = scenes.check("--no-rehearsal", data="--coco export/result.json").succeeded()
    assert outcome["data"]["train"] + outcome["data"]["val"] == len(NAMES)


def test_two_paths_that_end_alike_are_not_given_one_image():
    def change(data):
        data["images"][1]["file_name"] = data["images"][0]["file_name"]
        under("/cam{}/")(data)

    scenes.write_coco("boxes.json", "images", NAMES, change)
    assert "/cam1/" in scenes.check("--no-rehearsal", data="--coco boxes.json").finding("sample-ambiguous")["message"]


def test_the_sets_of_2014_share_their_images():
    scenes.write_coco("coco/annotations/instances_valminusminival2014.json", "coco/val2014", scenes.TRAIN)
    scenes.write_coco("coco/annotations/instances_minival2014.json", "coco/val2014", scenes.VAL)
    sets = "--coco coco --train-set coco_2014_valminusminival --val-set coco_2014_minival"
    assert scenes.check("--no-rehearsal", data=sets).succeeded()["data"]["val"] == 2


def test_the_limits_follow_the_most_crowded_image():
    def crowd(data):
        first = data["annotations"][0]
        data["annotations"] += [
            first | {"id": 100 + n, "bbox": [2 * (n % 25), 1.5 * (n // 25), 2, 2]} for n in range(600)
        ]

    def limits(outcome):
        return [each["message"] for each in outcome.succeeded()["findings"] if "--max-detections" in each["message"]]

    scenes.write_coco("sparse.json", "images", NAMES)
    scenes.write_coco("crowded.json", "images", NAMES, crowd)
    model = "--width 2 --scale 192 --max-steps 1 --no-val"
    assert limits(candor("train detect --coco sparse.json --out run", model)) == []
    (note,) = limits(candor("check detect --coco crowded.json --no-rehearsal", model))
    assert "--rpn-proposals 1300" in note
    assert "--max-detections 1300" in note
    assert (
        "--rpn-proposals 50 "
        in limits(candor("check detect --coco crowded.json --no-rehearsal --rpn-proposals 50", model))[0]
    )
    assert limits(candor("eval run --coco crowded.json --out scored --nms 1 --rpn-nms 1")) == [note]
    found = json.loads(Path("scored/coco_results.json").read_text())
    assert len(found) > 400 * len(NAMES)
