"""Data sets as people lay them out, and their faults."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from candor_cli import candor
from PIL import Image
from scans import NAMES, SMALL, save, scan, write_hdf5, write_scans

pytestmark = pytest.mark.usefixtures("work")


def check(*flags):
    return candor("check segment", SMALL, *flags)


def three_classes(mask):
    labels = mask.copy()
    labels[-4:] = 2
    return labels


def with_palette(labels, colours=(0, 0, 0, 200, 0, 0, 0, 0, 200)):
    image = Image.fromarray(labels).convert("P")
    image.putpalette(colours)
    return image


def with_alpha(mask, shade):
    return np.dstack([np.full_like(mask, shade)] * 3 + [255 * mask])


def test_every_way_to_save_a_binary_mask_means_the_same():
    drawings = [
        lambda mask: mask,
        lambda mask: mask.astype(bool),
        lambda mask: mask * np.uint16(65535),
        lambda mask: np.dstack([255 * mask] * 3),
        lambda mask: np.dstack([255 * mask, 0 * mask, 0 * mask]),
        lambda mask: with_alpha(mask, 0),
        lambda mask: Image.fromarray(255 * mask).convert("P"),
        with_palette,
    ]
    expected = check(write_scans())
    for index, data in enumerate([write_hdf5(), *(write_scans(f"scans{i}", draw=d) for i, d in enumerate(drawings))]):
        outcome = check(data).succeeded()
        assert (outcome["data"], outcome["baseline"], outcome.faults()) == (
            expected["data"],
            expected["baseline"],
            [],
        ), index
    assert expected["data"] == {"samples": 10, "train": 8, "val": 2, "classes": 2}


@pytest.mark.parametrize(
    "draw",
    [
        lambda mask: 100 * three_classes(mask),
        lambda mask: with_palette(three_classes(mask)),
        lambda mask: np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0]])[three_classes(mask)],
    ],
    ids=["shades", "palette", "colours"],
)
def test_predicted_masks_have_the_values_of_the_true_ones(draw):
    trained = candor(
        "train segment", write_scans(draw=draw), SMALL, "--width 4 --epochs 25 --no-val --out run"
    ).succeeded()
    assert trained["data"]["classes"] == 3
    candor("predict run scans/1_1.png").succeeded()
    given, true = Image.open("predictions/1_1_mask.png"), Image.open("scans/1_1_mask.png")
    colours = [{colour for _, colour in mask.convert("RGB").getcolors()} for mask in (given, true)]
    assert given.mode == true.mode
    assert len(colours[0]) > 1
    assert colours[0] <= colours[1]


@pytest.mark.parametrize(
    ("image", "mask", "flags"),
    [
        ("d/images/{}.png", "d/masks/{}.png", "--data d"),
        ("d/images/{}.png", "d/masks/{}_mask.tif", "--images d/images/"),
        ("d/img_{}.PNG", "d/Mask_{}.png", "--data d"),
        ("d/{}.png", "d/drawn/{}.png", "--images d --masks d/drawn"),
        ("d/{0[0]}/{0[2]}.png", "d/{0[0]}/{0[2]}-label.png", "--data d"),
    ],
)
def test_layouts_are_paired_and_split_by_patient(image, mask, flags):
    for name in NAMES:
        save(image.format(name), scan(name)[0])
        save(mask.format(name), scan(name)[1])
    Path("d/loop").symlink_to(".")
    outcome = check(flags, "--fold 3").succeeded()
    assert outcome["data"] == {"samples": 10, "train": 8, "val": 2, "classes": 2}
    assert outcome.faults() == []


def test_folders_name_a_split_and_a_patient_on_both_sides_is_a_leak():
    write_scans("d/train", NAMES[:7])
    write_scans("d/val", NAMES[7:])
    write_scans("d/test", ["9_1"])
    outcome = check("--data d").succeeded()
    assert (outcome["data"]["train"], outcome["data"]["val"]) == (7, 3)
    assert outcome.finding("split-leak")["where"]["sample"] == "val/4_2"


def test_folds_go_by_the_patients_number_and_a_gap_drops_nobody():
    data = write_hdf5(patients=[1, 2, 7, 10, 12])
    assert [check(data, f"--fold {fold}")["data"]["val"] for fold in (0, 1, 2)] == [2, 2, 6]
    assert check(data, "--fold 7").succeeded().finding("no-validation")


def test_all_faults_show_in_one_pass_and_skip_bad_leaves_them_out():
    data = write_scans(names=[*NAMES, "6_1", "6_2", "7_1", "7_2"])
    Path("scans/1_1_mask.png").unlink()
    Path("scans/1_2.png").write_bytes(Path("scans/1_2.png").read_bytes()[:200])
    save("scans/2_1_mask.png", scan("2_1")[1].T)
    save("scans/2_2_mask.png", scan("2_2")[0])
    save("scans/2_2.png", scan("2_2")[1])
    save("scans/3_1_mask.png", Image.fromarray(255 * scan("3_1")[1]).rotate(5, Image.BILINEAR))
    save("scans/3_2_mask.png", 7 * scan("3_2")[1])
    save("scans/4_1.png", np.full((24, 40), np.inf, np.float32), format="TIFF")
    save("scans/4_2.tif", scan("4_2")[0])
    expected = {
        "sample-unpaired": "1_1",
        "sample-truncated": "1_2",
        "mask-size-mismatch": "2_1",
        "mask-swapped": "2_2",
        "mask-smeared": "3_1",
        "label-out-of-range": "3_2",
        "sample-non-finite": "4_1",
        "sample-ambiguous": "4_2",
    }
    outcome = check(data, "--n-classes 2")
    assert outcome.status == 1
    assert {code: outcome.finding(code)["where"]["sample"] for code in outcome.faults()} == expected
    assert check(data, "--n-classes 2 --skip-bad").succeeded()["data"]["samples"] == 6


def test_jpeg_masks_are_one_finding_whose_fix_works():
    write_scans()
    expected = check("--data scans")["baseline"]
    for name in NAMES:
        save(f"scans/{name}_mask.png", 255 * scan(name)[1], format="JPEG", quality=90)
    finding = check("--data scans").finding("mask-smeared")
    assert finding["count"] == 10
    assert "--mask-threshold 128" in finding["fix"]
    assert check("--data scans --mask-threshold 128").succeeded()["baseline"] == expected


def test_values_that_could_mean_two_things_are_never_taken_silently():
    write_scans("void", draw=lambda mask: np.where(three_classes(mask) == 2, 255, mask))
    assert check("--data void").succeeded().finding("label-out-of-range")
    assert check("--data void --ignore-value 255").faults() == []

    write_scans("mixed")
    write_scans("mixed", ["3_1"], draw=lambda mask: mask)
    assert check("--data mixed").succeeded().finding("label-conflict")["where"]["sample"] == "3_1"

    write_scans("torch", draw=lambda mask: mask + 1)
    assert "--mask-values 1,2" in check("--data torch --n-classes 2").finding("label-out-of-range")["fix"]
    assert check("--data torch --mask-values 1,2").faults() == []

    write_scans("stray", draw=lambda mask: mask)
    write_scans("stray", ["3_1"], draw=lambda mask: 7 * mask)
    assert "3_1" in check("--data stray --no-val").finding("class-empty")["cause"]

    write_scans("reordered", draw=with_palette)
    write_scans("reordered", ["3_1"], draw=lambda mask: with_palette(1 - mask, (200, 0, 0, 0, 0, 0)))
    write_scans("ordered", draw=with_palette)
    assert check("--data reordered")["baseline"] == check("--data ordered")["baseline"]


def test_near_copies_must_be_alike_where_their_masks_differ():
    rng = np.random.default_rng(0)
    slope = np.linspace(0, 200, 64)[None].repeat(64, 0)
    for index, name in enumerate(NAMES):
        mask = np.zeros((64, 64), np.uint8)
        mask[5 * index : 5 * index + 5, 20:25] = 1
        save(f"scans/{name}.png", np.uint8(slope + 50 * mask + rng.integers(3, size=(64, 64))))
        save(f"scans/{name}_mask.png", mask)
    assert check("--data scans").faults() == []
    save("scans/5_2.png", np.asarray(Image.open("scans/1_1.png")) + rng.integers(3, size=(64, 64), dtype=np.uint8))
    assert check("--data scans").finding("label-conflict")["where"]["sample"] == "1_1 / 5_2"
    shutil.copy("scans/1_1_mask.png", "scans/5_2_mask.png")
    assert check("--data scans").faults() == []


def test_hdf5_faults_name_the_data_set_and_the_row():
    data = write_hdf5(patients=range(1, 8))
    with h5py.File("train.h5", "a") as file:
        del file["masks_1"], file["masks_2"], file["images_5"], file["masks_6"]
        file["images_3"][1, 0, 4, 9] = np.nan
        file["masks_4"][0, 0, 0] = 0.5
        file["images_5"] = np.zeros(7)
        file["masks_2"] = np.zeros((3, 24, 40))
        file["masks_6"] = np.stack([scan(f"6_{row}")[1] for row in (1, 2)]).astype(bool)[..., None]
    outcome = check(data)
    assert outcome.finding("sample-unpaired")["count"] == 2
    assert (
        "row 1 of 'images_3' in 'train.h5' holds NaN at row 4, column 9"
        in outcome.finding("sample-non-finite")["message"]
    )
    assert outcome.finding("mask-smeared")["where"]["sample"] == "4_1"
    assert "images_5" in outcome.finding("sample-unreadable")["message"]
    assert outcome["data"]["samples"] == 6
