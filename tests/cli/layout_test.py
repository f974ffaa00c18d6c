"""A path alone names the recipe and its flags."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import scans
from caffe_files import hdf5_layer, layer, write_solver
from candor_cli import PLAIN, TINY, candor, steps
from clips import database, frames_of, write_annotations, write_clips, write_video
from dialogues import PAIRS, PLACES, THINGS, write_cornell, write_pairs
from photos import write_photos
from scenes import TRAIN, VAL, write_coco, write_voc

pytestmark = pytest.mark.usefixtures("work")


def check(*words):
    return candor("check", *words, "--no-rehearsal")


def reading_of(outcome):
    """The recipe and the flags that the note names."""
    (note,) = [note for note in outcome.findings("defaults-chosen") if "is taken as `" in note["message"]]
    assert note["cause"]
    return shlex.split(re.search("`(.*)`", note["message"]).group(1))[2:]


def write_net():
    net = hdf5_layer("train", 2, data=np.arange(8).reshape(4, 2), label=np.ones((4, 1)))
    net += layer("InnerProduct", "data", "score", "inner_product_param { num_output: 1 }")
    write_solver(net + layer("EuclideanLoss", "score label", "loss"))


def write_videos():
    for name in ("clap_1", "clap_2", "run_1", "run_2"):
        write_video(f"clips/{name[:-2]}/{name}.avi", frames_of(name))


def write_annotated_clips():
    write_clips()
    write_annotations()


def write_clip_table():
    write_clips()
    rows = [f"{name},{entry['annotations']['label']}\n" for name, entry in database().items()]
    Path("clips.csv").write_text("video,label\n" + "".join(rows))


def write_sides():
    write_clips("clips/train")
    write_clips("clips/val", per_class=1, size=(32, 40))


def write_apart():
    for name in scans.NAMES:
        image, mask = scans.scan(name)
        scans.save(f"set/images/{name}.png", image)
        scans.save(f"set/masks/{name}.png", mask)


def write_numbered_slices():
    """They look like a clip's frames."""
    for patient in "abc":
        for number in range(2):
            for kind, pixels in zip(("img", "label"), scans.scan(f"{patient}{number}"), strict=True):
                scans.save(f"scans/{patient}/{kind}/{number}.png", pixels)


def write_patients():
    for patient in "abc":
        scans.write_scans(f"scans/{patient}", [f"{patient}1", f"{patient}2"])


def write_devkit():
    write_voc("VOCdevkit/VOC2007", trainval=TRAIN[:2], test=VAL)
    write_voc("VOCdevkit/VOC2012", trainval=TRAIN[2:])


def write_coco_sets():
    write_coco("coco/annotations/instances_train2017.json", "coco/train2017", TRAIN)
    write_coco("coco/annotations/instances_val2017.json", "coco/val2017", VAL)


def write_labelled_photos():
    rows = [f"{file},{label}\n" for file, label in write_photos().items()]
    Path("photos.csv").write_text("path,label\n" + "".join(rows))


def write_photos_by_split():
    for split in ("train", "val", "spare"):
        write_photos("{split}/{label}/{index}.png", split=split)


YEARS = "--train-set voc_2007_trainval+voc_2012_trainval --val-set voc_2007_test"
LAYOUTS = [
    (write_clips, "clips", "video --video-path clips"),
    (write_videos, ".", "video --video-path clips"),
    (write_sides, "clips", "video --video-path clips"),
    (write_annotated_clips, ".", "video --video-path clips --annotation-path labels.json"),
    (write_annotated_clips, "labels.json", "video --video-path clips --annotation-path labels.json"),
    (write_clip_table, ".", "video --video-path clips --annotation-path clips.csv"),
    (write_labelled_photos, ".", "classify --data photos.csv"),
    (write_photos_by_split, ".", "classify --data ."),
    (scans.write_scans, "scans", "segment --data scans"),
    (scans.write_scans, ".", "segment --data scans"),
    (write_apart, "set", "segment --data set"),
    (write_patients, "scans", "segment --data scans"),
    (write_numbered_slices, "scans", "segment --data scans"),
    (scans.write_hdf5, "train.h5", "segment --data train.h5"),
    (write_pairs, ".", "chat --corpus pairs.tsv"),
    (lambda: write_pairs(path="Pairs.TXT", encoding="utf-16"), "Pairs.TXT", "chat --corpus Pairs.TXT"),
    (lambda: write_pairs(zip(THINGS, PLACES, strict=False)), "pairs.tsv", "chat --corpus pairs.tsv"),
    (lambda: write_cornell(PAIRS), ".", "chat --corpus cornell"),
    (write_net, ".", "caffe --solver solver.prototxt"),
    (write_net, "net.prototxt", "caffe --model net.prototxt"),
    (write_voc, "voc", "detect --voc voc"),
    (write_devkit, "VOCdevkit", f"detect --voc VOCdevkit {YEARS}"),
    (write_coco_sets, "coco", "detect --coco coco"),
    (lambda: write_coco("boxes.json", "images", TRAIN + VAL), ".", "detect --coco boxes.json"),
]


@pytest.mark.parametrize(("write", "path", "flags"), LAYOUTS, ids=[f"{path} is {flags}" for _, path, flags in LAYOUTS])
def test_a_layout_is_recognised_and_its_data_found(write, path, flags):
    write()
    outcome = check(path).succeeded()
    assert reading_of(outcome) == flags.split()
    assert outcome["recipe"] == flags.split()[0]
    assert outcome["data"]["train"] > 0


CLUTTER = {
    "README.txt": "Some data, as we found it.\nUse it, and cite us.\n",
    "._pairs.tsv": "\0\5\26\7",
    "__MACOSX/pairs.tsv": "Is it here?\tIt is not.\n",
    "notes.json": '{"images": 12, "version": "1.0"}',
    "sizes.csv": "name,width,height\nfirst,32,32\nsecond,32,32\n",
    "scripts/train.py": "print()\n",
}


@pytest.mark.parametrize("write", [write_annotated_clips, write_apart, write_pairs, write_net, write_voc])
def test_data_is_read_alike_deep_in_an_unpacked_archive(write, work, monkeypatch):
    inner = work / "Téléchargements/set (1)"
    inner.mkdir(parents=True)
    monkeypatch.chdir(inner)
    write()
    clean = check(".").succeeded()
    for name, text in CLUTTER.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.chdir(work)
    cluttered = check(Path("Téléchargements")).succeeded()
    assert (cluttered["recipe"], cluttered["data"]) == (clean["recipe"], clean["data"])


def test_a_path_trains_as_its_flags_do_and_resumes():
    write_clips("Anne's clips")
    candor("train", Path("Anne's clips"), TINY, "--max-steps 2 --epochs 2").succeeded()
    resumed = candor("train", Path("Anne's clips"), "--resume --max-steps 3").succeeded()
    assert "resuming from step 2" in resumed.stderr
    candor("train", reading_of(resumed), TINY, "--max-steps 3 --epochs 2 --out typed").succeeded()
    assert steps("runs/video-1") == steps("typed")

    assert reading_of(check(".")) == reading_of(resumed)  # runs are not data
    assert "--resume" in check("typed").finding("layout-unknown")["fix"]


def test_typed_flags_win_wherever_they_stand():
    write_annotated_clips()
    write_annotations(database(per_class=2), path=".other.json")
    assert check(".")["data"]["train"] == 6
    assert check(". --annotation-path .other.json")["data"]["train"] == 3
    assert check(f"--seed=2 {' '.join(PLAIN)} --annotation-path .other.json .")["data"]["train"] == 3


def test_a_solver_is_read_from_the_folder_that_its_paths_start_from(work, monkeypatch):
    Path("project/models").mkdir(parents=True)
    monkeypatch.chdir("project")
    write_net()
    shutil.move("solver.prototxt", "models")
    monkeypatch.chdir(work)
    assert check("project/models").succeeded()["data"]["train"] == 4


def test_each_reading_of_mixed_data_is_offered_and_works():
    write_pairs()
    scans.write_hdf5()
    offers = re.findall("`candor check (.*?)`", check(".").finding("layout-unknown")["fix"])
    assert {check(offer).succeeded()["recipe"] for offer in offers} == {"chat", "segment"}


def test_sets_that_are_stored_differently_are_not_taken_for_patients():
    write_apart()
    scans.write_scans()
    offers = re.findall("`candor check (.*?)`", check(".").finding("layout-unknown")["fix"])
    assert offers == ["segment scans", "segment set"]


def test_two_files_of_one_kind_are_not_chosen_between():
    write_pairs(path="a.tsv")
    write_pairs(path="b.tsv")
    assert "'a.tsv' and 'b.tsv'" in check(".").finding("layout-unknown")["message"]


def write_junk():
    for name in ("a.json", "b.csv", "c.h5", "d.prototxt", "e.tsv"):
        Path(name).write_bytes(np.random.default_rng(0).bytes(3000))
    Path("loop").symlink_to(".")
    Path("broken").symlink_to("nowhere")


@pytest.mark.parametrize("write", [lambda: None, write_junk])
def test_other_data_is_unknown_and_each_recipe_says_what_it_takes(write):
    write()
    outcome = check(".")
    assert outcome.status == 1
    finding = outcome.finding("layout-unknown")
    assert finding["cause"].startswith("it holds")
    assert {related["note"].split()[0] for related in finding["related"]} == {flags.split()[0] for *_, flags in LAYOUTS}


def test_a_recipe_before_unknown_data_says_what_it_lacks():
    scans.write_scans()
    for mask in Path("scans").glob("*_mask.png"):
        mask.unlink()
    assert check("scans").faults() == ["layout-unknown"]
    outcome = candor("check segment scans")
    assert outcome.faults() == candor("check segment --data scans").faults() != []


def test_a_path_that_is_not_there_is_missing():
    write_pairs()
    assert "pairs.tsv" in check("pair.tsv").finding("file-missing")["fix"]
