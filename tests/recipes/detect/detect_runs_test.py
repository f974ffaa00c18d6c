"""Training schemes, scores and results."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import tomllib
import torch
from candor_cli import candor, steps
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scenes import SETS, TRAIN, VAL, annotate, check, picture, train, true_boxes, write_coco, write_proposals, write_voc


@pytest.fixture(autouse=True)
def _voc(work):
    write_voc()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("detect"))
        write_voc()
        train("--epochs 30 --lr 0.01 --class-aware").succeeded()
        return Path("run").absolute()


def weights_of(folder):
    candor("export", folder, "weights.safetensors --overwrite").succeeded()
    return safetensors.torch.load(Path("weights.safetensors").read_bytes())


def test_coco_scores_agree_with_pycocotools(run):
    draw = np.random.default_rng(0)

    def roughen(data):
        for entry in list(data["annotations"]):
            for _ in range(draw.integers(3)):
                box = (entry["bbox"] + draw.uniform(-4, 4, 4)).round(2).tolist()
                data["annotations"].append(entry | {"bbox": box, "iscrowd": int(draw.random() < 0.2)})
        data["annotations"] = [entry for entry in data["annotations"] if entry["image_id"] % 7]

    names = [f"s{index}" for index in range(10, 40)]
    write_coco("val.json", "images", names, roughen)
    picture("s10").save("images/s16.png")  # for equal scores in two images
    # More than COCO's 100 detections of a class in an image.
    many = [
        np.r_[true_boxes(name), (true_boxes(name) + draw.uniform(-7, 7, (60, 2, 4))).reshape(-1, 4)] for name in names
    ]
    many[6] = many[0]
    for flags in ("", f"--nms 1 --val-proposals {write_proposals(many)}"):
        metrics = candor("eval", run, "--coco val.json --out scored --overwrite", flags).succeeded()["metrics"]
        truth = COCO("val.json")
        truth.dataset["info"] = {}
        scoring = COCOeval(truth, truth.loadRes("scored/coco_results.json"), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
        assert 0.01 < scoring.stats[0] < 0.99
        ours = [metrics[name] for name in ("map_coco", "map_coco_50", "map_coco_75")]
        assert ours == pytest.approx(scoring.stats[:3], abs=1e-6)


def test_predict_writes_json_voc_files_and_pictures(run):
    predictions = candor("predict", run, "voc/JPEGImages/s4.png --threshold 0.2 --out found").succeeded()["predictions"]
    assert json.loads(Path("found/detections.json").read_text()) == predictions
    best = predictions[0]["objects"][0]
    name, score, *box = Path(f"found/comp4_det_test_{best['class']}.txt").read_text().splitlines()[0].split()
    assert (name, float(score)) == ("s4", pytest.approx(best["score"]))
    assert np.array(box, float) == pytest.approx(np.array(best["box"]) + 1, abs=0.06)
    drawn, given = np.array(Image.open(predictions[0]["picture"])), np.array(picture("s4"))
    # The JSON has two decimals, so an edge at a half may have been drawn on either side.
    low, high = (np.round(np.array(best["box"]) + slack).astype(int) for slack in (-0.005, 0.005))
    is_painted = (drawn != given).any(2)[:, high[0] : low[2]]
    assert is_painted[low[3]].all() or is_painted[high[3]].all()
    assert (drawn == given).all(2).mean() > 0.3


def test_a_bad_input_costs_the_others_only_the_result_files(run):
    Path("bad.jpg").write_text("no image")
    outcome = candor("predict", run, "bad.jpg voc/JPEGImages/s4.png --out found")
    assert outcome.finding("sample-unreadable")["where"]["sample"] == "bad"
    assert [file.name for file in Path("found").glob("[!.]*")] == ["s4_boxes.png"]


def test_no_regions_are_legal_in_training_and_named_in_scoring(run):
    annotate("s0", [])
    outcome = train("--min-size 500 --ohem").succeeded()
    assert outcome["steps"] == 4
    assert outcome["metrics"]["map"] == 0
    assert outcome.finding("no-proposals")["where"]["sample"] == "s4"
    assert candor("predict", run, "voc --min-size 500 --no-pictures").succeeded()["predictions"][0]["objects"] == []


def test_images_of_several_shapes_and_scales_share_a_batch():
    picture("s1").rotate(90, expand=True).save("voc/JPEGImages/s1.png")
    annotate("s1", [("cat", 13, 20, 35, 42)], size=(48, 64))
    assert train("--batch-size 4 --train-scales 32 48 --no-val").succeeded()["steps"] == 1


def test_the_alternating_scheme_ends_in_a_whole_detector():
    outcome = train("--alternate --ohem --epochs 2").succeeded()
    proposals = pickle.loads(Path("run/stage3/proposals.pkl").read_bytes())
    assert len(proposals) == len(TRAIN + VAL)
    assert all(boxes.shape[1] == 4 and 0 < len(boxes) <= 8 and boxes.max() <= 63 for boxes in proposals)
    head, last = weights_of("run/stage4"), weights_of("run")
    assert {name.split(".")[0] for name in set(last) - set(head)} == {"rpn_conv", "rpn_cls_score", "rpn_bbox_pred"}
    assert all(torch.equal(value, last[name]) for name, value in head.items())
    assert "no RPN" in candor("predict run/stage4 voc").finding("no-proposals")["cause"]
    assert candor("eval run/stage4").succeeded()["data"]["val"] == 2
    again = train("--alternate --ohem --epochs 2 --resume").succeeded()
    assert again.stderr.count("has finished already") == 5
    for stage in range(1, 5):
        Path(f"run/stage{stage}").rename(f"moved{stage}")
    assert candor("eval run").succeeded()["metrics"] == outcome["metrics"]


def test_fine_tuning_for_other_classes_keeps_the_rest_and_freezes_the_first_stage(run):
    for name in TRAIN + VAL:
        annotate(name, [("bird", 12, 13, 33, 35), ("fish", 33, 17, 48, 31)])
    outcome = train("--pretrain-path", run).succeeded()
    assert "its own RPN and a new head" in outcome.finding("weights-adapted")["message"]
    before, after = weights_of(run), weights_of("run")
    for name, value in before.items():
        is_frozen = name.startswith(("conv1", "layer1")) or "bn" in name or "downsample.1" in name
        assert torch.equal(value, after[name]) == is_frozen, name
    assert "ResNet-18" in check("--backbone resnet50 --pretrain-path", run).finding("flag-conflict")["message"]
    assert "'bird'" in candor("eval", run, SETS).findings("label-unknown")[0]["message"]


NET = 'layer { name: "rfcn_bbox" convolution_param { num_output: 392 } }\nlayer { type: "BoxAnnotatorOHEM" }\n'
KEYS = "EXP_DIR: rfcn\nTRAIN:\n  HAS_RPN: True\n  BATCH_SIZE: -1\n  AGNOSTIC: True\n  SCALES: [48]\nTEST:\n  NMS: 0.4\n"


def old_command(*flags):
    write_voc("data/VOCdevkit2007/VOC2007", trainval=TRAIN, test=VAL)
    Path("net.prototxt").write_text(NET)
    Path("solver.prototxt").write_text('train_net: "net.prototxt"\nbase_lr: 0.002\niter_size: 2\nstepsize: 4\n')
    Path("rfcn.yml").write_text(KEYS)
    old = "--solver solver.prototxt --iters 6 --imdb voc_2007_trainval --cfg rfcn.yml --no-val"
    return train("--epochs 9", *flags, data=old)


def test_an_old_command_line_works():
    old_command("--set TRAIN.FG_THRESH 0.6 TEST.NMS 0.45").succeeded()
    assert [step["lr"] for step in steps("run")] == pytest.approx([0.002] * 4 + [0.0002] * 2)
    stored = tomllib.loads(Path("run/config.toml").read_text())
    assert (stored["ohem"], stored["fg-overlap"], stored["nms"], stored["accumulate"]) == (True, 0.6, 0.45, 2)
    assert stored["chosen"]["optimizer"] == "sgd"
    scored = candor("eval detect --net run --def net.prototxt --imdb voc_2007_test --num_dets 3 --comp --out scored")
    assert scored.succeeded()["data"]["val"] == 2
    assert sum(len(file.read_text().splitlines()) for file in Path("scored").glob("comp4_det_test_*.txt")) == 6


def test_old_keys_that_contradict_the_net_or_do_not_exist_are_named():
    conflict = old_command("--set TRAIN.AGNOSTIC False").finding("flag-conflict")
    assert (conflict["where"]["file"], conflict["where"]["line"]) == ("net.prototxt", 1)
    assert "TRAIN.FG_THRESH" in old_command("--set TRAIN.FG_TRESH 0.6").finding("usage")["fix"]
