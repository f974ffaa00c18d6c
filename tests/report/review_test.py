"""`candor review`, its page, and the rows of `eval --out`."""

import csv
import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from candor_cli import candor
from dialogues import PAIRS, SMALL, write_pairs
from encoders import write_encoder
from language_models import write_chats, write_model
from photos import CLASSES, write_photos
from scans import save, scan, write_scans
from scenes import annotate, objects_of, write_voc
from suspect_data import write_caffe_classes

pytestmark = pytest.mark.usefixtures("work")
PHOTOS = "classify --data photos --pretrain-path encoder --size 28"


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_mislabelled():
    """Of 60 photos, six are moved to the next class. It returns those."""
    write_encoder()
    write_photos(per_class=20)
    moved = set()
    for place, label in enumerate(CLASSES):
        for number in (3, 11):
            moved.add(
                shutil.move(f"photos/{label}/{number}.png", f"photos/{CLASSES[place - 1]}/from-{label}-{number}.png")
            )
    return moved


def test_changed_labels_come_first_and_the_data_is_untouched():
    moved = write_mislabelled()
    before = files_in("photos")
    suspects = candor("review", PHOTOS, "--out out").succeeded()["suspects"]
    assert len(suspects) == 60
    assert {suspect["file"] for suspect in suspects[:6]} == moved
    assert all(f"another class: {each['file'].split('-')[1]}" in each["reason"] for each in suspects[:6])
    assert [each["score"] for each in suspects] == sorted((each["score"] for each in suspects), reverse=True)
    assert [row["file"] for row in rows_of("out/review.csv")] == [suspect["file"] for suspect in suspects]
    assert files_in("photos") == before
    assert candor("review", PHOTOS, "--out out").faults() == ["run-exists"]
    assert candor("review", PHOTOS, "--out photos/cat").status == 1


def test_every_split_is_reviewed_and_a_copy_is_named():
    write_encoder()
    for split in ("train", "val", "test"):
        write_photos("photos/{split}/{label}/{index}.png", split=split)
    shutil.copy("photos/train/cat/1.png", "photos/val/dog/again.png")
    suspects = candor("review", PHOTOS).succeeded()["suspects"]
    assert len(suspects) == 37
    assert suspects[0]["file"] == "photos/val/dog/again.png"
    assert re.match(r"a copy of '.*cat/1.*'; another class: cat", suspects[0]["reason"])


def test_a_sample_like_no_other_is_an_outlier():
    def outliers():
        suspects = candor("review", PHOTOS).succeeded()["suspects"]
        return [each["file"] for each in suspects if each["reason"].startswith("an outlier")]

    write_encoder()
    noise = np.random.default_rng(0).integers(0, 60, (3, 8, 28, 28, 3))
    for label, colour, images in zip(CLASSES, 190 * np.eye(3), noise, strict=True):
        for number, image in enumerate(images):
            save(f"photos/{label}/{number}.png", np.uint8(image + colour))
    assert outliers() == []
    save("photos/cat/blank.png", np.full((28, 28, 3), 255, np.uint8))
    assert outliers() == ["photos/cat/blank.png"]


def test_a_mask_that_misses_comes_first():
    data = write_scans(names=[f"{number}_1" for number in range(1, 19)])
    save("scans/5_1_mask.png", 255 * np.roll(scan("5_1")[1], 18, 1))
    outcome = candor("review segment", data, "--width 4 --size 32 --batch-size 4 --epochs 30 --lr 0.01 --out out")
    assert (len(outcome.succeeded()["folds"]), len(outcome["suspects"])) == (3, 18)
    assert outcome["suspects"][0]["file"] == "scans/5_1_mask.png"
    assert outcome["suspects"][0]["reason"].startswith("a mask that misses")
    assert {path.name for path in Path("out").iterdir() if path.is_dir()} == set()


def test_a_missing_box_and_a_wrong_class_come_first():
    write_voc(train=[f"s{number}" for number in range(14)], val=[f"s{number}" for number in range(14, 18)])
    annotate("s3", objects_of("s3")[:1])
    annotate("s16", [("dog", *box) for _, *box in objects_of("s16")])
    flags = "--voc voc --backbone resnet10 --max-size 64 --mosaic 0 --no-flip --epochs 30"
    reasons = {each["sample"]: each["reason"] for each in candor("review detect", flags).succeeded()["suspects"][:2]}
    assert reasons["s3"].startswith("a missing box: 'dog'")
    assert re.match(r"another class: 'dog' .* looks like 'cat'", reasons["s16"])


def test_a_reply_out_of_place_comes_first_with_its_line():
    data = write_pairs([*PAIRS[:7], ("Is the key in the hat?", "key lamp the the Is book in"), *PAIRS[7:]])
    first = candor("review chat", data, SMALL, "--epochs 20").succeeded()["suspects"][0]
    assert (first["file"], first["line"]) == ("pairs.tsv", 8)


def test_each_conversation_of_a_language_model_is_judged_once():
    write_model()
    suspects = candor("review chat --pretrain-path base --max-steps 1", write_chats()).succeeded()["suspects"]
    assert sorted(suspect["line"] for suspect in suspects) == list(range(1, 12))


def test_caffe_is_refused_with_another_way():
    assert "eval" in candor("review", write_caffe_classes(np.arange(12) % 3)).finding("usage")["fix"]


def test_eval_writes_a_row_for_each_sample_and_names_stay_text():
    write_mislabelled()
    shutil.move("photos/cat", "photos/=cat")
    candor("train", PHOTOS, "--probe-only --out run").succeeded()
    metrics = candor("eval run --out scores").succeeded()["metrics"]
    rows = rows_of("scores/samples.csv")
    assert np.mean([row["label"] == row["answer"] for row in rows]) == pytest.approx(metrics["accuracy"])
    assert np.mean([float(row["loss"]) for row in rows]) == pytest.approx(metrics["loss"], rel=1e-4)
    assert {row["label"] for row in rows} == {"'=cat", "dog", "owl"}


def test_the_page_draws_sorts_and_filters_and_names_stay_text(browser):
    write_mislabelled()
    shutil.move("photos/owl", "photos/<img src=x onerror=alert(1)>")
    suspects = candor("review", PHOTOS, "--out out").succeeded()["suspects"]
    browser.open("out/review.html")
    assert [row[2:4] for row in browser.rows(".review")] == [[each["label"], each["answer"]] for each in suspects[:50]]
    assert browser.each("tbody img", "e.src.slice(0, 11)") == ["data:image/"] * 50
    browser.value("document.querySelectorAll('th button')[4].click()")
    scores = [float(row[4]) for row in browser.rows(".review")]
    assert scores == sorted(scores)
    browser.value("filter.value = 'from-'; filter.dispatchEvent(new Event('input'))")
    assert len(browser.rows(".review")) == 6
    assert browser.complaints == []


def test_the_page_of_100000_samples_holds_few_elements(browser):
    write_mislabelled()
    candor("review", PHOTOS, "--out out").succeeded()
    rows = [[rank, f"sample {rank}", "cat", "dog", 1 / rank, "another class"] for rank in range(1, 100_001)]
    page = Path("out/review.html")
    page.write_text(re.sub(r'(?<=id="rows" hidden>)[^<]*', lambda _: html.escape(json.dumps(rows)), page.read_text()))
    browser.open(page).value("document.querySelector('th button').click(); next.click()")
    assert browser.rows(".review")[0][1] == "sample 99950"
    assert len(browser.each("*", "0")) < 2000
