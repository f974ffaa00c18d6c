"""Volumes: their files, their plan and their predictions, against nibabel."""

import gzip
import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import scans
from candor_cli import candor, steps
from onnx_files import Exported
from PIL import Image, ImageSequence
from volumes import CASES, SHAPE, SMALL, case, placed, save, voxels_of, write_volumes

pytestmark = pytest.mark.usefixtures("work")


def check(*flags):
    return candor("check volumes --no-rehearsal", *flags)


def notes(outcome):
    return "\n".join(finding["message"] for finding in outcome.findings("defaults-chosen"))


def first_losses(folder):
    candor("train segment --data", folder, SMALL, "--max-steps 3 --no-val --overwrite --out run").succeeded()
    return [step["loss"] for step in steps("run")]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    write_volumes(folder / "volumes/train")
    image, mask = case("new")
    save(folder / "volumes/val/images/new.nii.gz", image)
    save(folder / "volumes/val/labels/new.nii.gz", mask)
    outcome = candor("train", folder / "volumes", SMALL, "--max-steps 150 --lr 0.02 --out", folder / "run").succeeded()
    return folder / "run", outcome


def predicted(run, image):
    nibabel.save(image, "new.nii.gz")
    candor("predict", run, "new.nii.gz --overwrite --out out").succeeded()
    return nibabel.load("out/new_mask.nii.gz")


def test_a_run_learns_and_its_dice_is_that_of_its_predicted_files(trained):
    run, outcome = trained
    assert outcome["model"] == "3-D U-Net of width 4"
    image, mask = case("new")
    answer = np.asarray(predicted(run, nibabel.Nifti1Image(image, placed())).dataobj)
    dice = [2 * ((answer == c) & (mask == c)).sum() / ((answer == c).sum() + (mask == c).sum()) for c in (1, 2)]
    assert outcome["metrics"]["dice"] == pytest.approx(np.mean(dice), abs=1e-6)
    assert outcome["metrics"]["dice"] > 0.9
    assert f"of {SHAPE[2]}" in (run / "report.html").read_text()


@pytest.mark.parametrize("codes", ["LPS", "SAR", "PIR"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_a_prediction_has_its_inputs_geometry_and_is_the_same_in_any_orientation(trained, codes, kind):
    image, mask = case("new")
    turn = nibabel.orientations.axcodes2ornt(codes)
    turn = nibabel.orientations.ornt_transform(nibabel.io_orientation(placed()), turn)
    stored = kind(image, placed()).as_reoriented(turn)
    answer = predicted(trained[0], stored)
    assert (type(answer), answer.shape) == (kind, stored.shape)
    assert np.array_equal(answer.affine, nibabel.load("new.nii.gz").affine)
    assert (np.asarray(nibabel.as_closest_canonical(answer).dataobj) == mask).mean() > 0.97


def test_a_volume_at_another_spacing_is_resampled_there_and_back(trained):
    image, mask = (voxels.repeat(2, 0).repeat(3, 2) for voxels in case("new"))
    answer = predicted(trained[0], nibabel.Nifti1Image(image, placed((1 / 2, 1, 1 / 3))))
    assert (np.asarray(answer.dataobj) == mask).mean() > 0.96


def test_the_onnx_file_labels_a_patch_as_predict_does(trained):
    patch = case("new")[0][4:12, 4:12, 2:10]
    answer = np.asarray(predicted(trained[0], nibabel.Nifti1Image(patch, placed())).dataobj)
    standard = np.float32((patch - patch.mean()) / patch.std())
    exported = Exported(trained[0])
    assert np.array_equal(exported(images=standard.T[None, None].copy())["labels"][0].T, answer)
    assert exported.metadata["preprocessing"]["spacing"] == [1, 1, 1]


def resave(change):
    for name in CASES:
        for folder in ("images", "labels"):
            path = Path(f"volumes/{folder}/{name}.nii.gz")
            image = nibabel.load(path)
            voxels = np.asarray(image.dataobj)
            path.unlink()
            change(voxels, image.affine, path)


def as_big_endian(voxels, affine, path):
    header = nibabel.Nifti1Header(endianness=">")
    nibabel.save(nibabel.Nifti1Image(voxels.astype(">f8"), affine, header, dtype=">f8"), path)


def with_only_a_qform(voxels, affine, path):
    image = nibabel.Nifti1Image(voxels, None)
    image.set_qform(affine, code=1)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"from a scanner"))
    nibabel.save(image, path)


def with_a_scale_factor(voxels, affine, path):
    image = nibabel.Nifti1Image(np.int16(2 * np.int16(voxels) + 6), affine)
    image.header.set_slope_inter(0.5, -3)
    nibabel.save(image, path)


FORMS = {
    "uncompressed": lambda voxels, affine, path: save(path.with_suffix(""), voxels, affine),
    "NIfTI-2": lambda voxels, affine, path: save(path, voxels, affine, nibabel.Nifti2Image),
    "a fourth axis": lambda voxels, affine, path: save(path, np.float32(voxels[..., None]), affine),
    "big-endian": as_big_endian,
    "qform": with_only_a_qform,
    "scaled": with_a_scale_factor,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_file_trains_alike(form):
    write_volumes()
    expected = first_losses("volumes")
    resave(FORMS[form])
    assert first_losses("volumes") == expected


def write_stack(path, voxels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pages = [Image.fromarray(np.ascontiguousarray(page)) for page in voxels.T]
    pages[0].save(path, save_all=True, append_images=pages[1:])


def test_tiff_stacks_are_volumes_and_get_stacks_back(trained):
    write_volumes()
    for name in CASES:
        image, mask = case(name)
        write_stack(f"stacks/{name}.tif", np.uint16(image))
        write_stack(f"stacks/{name}_mask.tif", mask)
    assert first_losses("stacks") == first_losses("volumes")
    candor("predict", trained[0], "stacks/case0.tif volumes/images/case1.nii.gz --out both").succeeded()
    candor("predict", trained[0], "volumes/images/case0.nii.gz --out one").succeeded()
    pages = np.array([np.array(page) for page in ImageSequence.Iterator(Image.open("both/case0_mask.tif"))])
    assert np.array_equal(pages.T, voxels_of("one/case0_mask.nii.gz"))


def test_modalities_in_one_file_or_in_several_are_the_same_channels():
    for name in CASES:
        image, mask = case(name)
        channels = [image, 900 - image]
        save(f"decathlon/imagesTr/{name}.nii.gz", np.stack(channels, -1))
        for path in (f"decathlon/labelsTr/{name}", f"nnunet/labelsTr/{name}", f"brats/{name}/{name}_seg"):
            save(f"{path}.nii.gz", mask)
        for number, suffix in enumerate(["flair", "t1"]):
            save(f"nnunet/imagesTr/{name}_{number:04}.nii.gz", channels[number])
            save(f"brats/{name}/{name}_{suffix}.nii.gz", channels[number])
    assert first_losses("decathlon") == first_losses("brats") == first_losses("nnunet")
    assert [each["name"] for each in candor("predict run nnunet/imagesTr --out out")["predictions"]] == CASES
    Path("nnunet/imagesTr/case3_0001.nii.gz").unlink()
    for command in ("check nnunet --no-rehearsal", "predict run nnunet/imagesTr --out again"):
        finding = candor(command).finding("sample-missing")
        assert (finding["where"]["sample"], "'0001'" in finding["message"]) == ("case3", True)


def test_dataset_json_names_the_classes_and_absent_cases_are_one_warning():
    write_volumes(images="imagesTr/{}.nii.gz", masks="labelsTr/{}.nii.gz")
    Path("volumes/imagesTr/._case0.nii.gz").write_bytes(b"\0\5\26\7")
    listed = [
        {"image": f"./imagesTr/{name}.nii.gz", "label": f"./labelsTr/{name}.nii.gz"} for name in [*CASES, "x", "y"]
    ]
    labels = {"0": "background", "1": "liver", "2": "tumour"}
    Path("volumes/dataset.json").write_text(json.dumps({"modality": {"0": "CT"}, "labels": labels, "training": listed}))
    outcome = candor("train volumes", SMALL, "--max-steps 1 --out run").succeeded()
    assert "2 of the 8 cases" in outcome.finding("sample-missing")["message"]
    assert [each["name"] for each in outcome["by_class"]] == ["liver", "tumour"]
    assert "taken as CT" in notes(outcome)


def test_ct_is_told_from_mri_by_its_air():
    write_volumes()
    assert "as suits MRI" in notes(check().succeeded())
    resave(lambda voxels, affine, path: save(path, voxels - 1100 if "images" in path.parts else voxels, affine))
    assert "taken as CT" in notes(check().succeeded())


def test_thick_slices_are_neither_pooled_nor_mixed_in_the_first_levels():
    write_volumes(affine=placed((0.5, 0.5, 4)), shape=(32, 32, 9))
    candor("train volumes --width 2 --max-steps 1 --out run").succeeded()
    plan = Exported("run").metadata["preprocessing"]
    assert (plan["spacing"], plan["patch"]) == ([4, 0.5, 0.5], [10, 32, 32])
    assert plan["kernels"] == [[1, 3, 3]] * 3 + [[3, 3, 3]] * 2
    assert plan["strides"] == [[1, 1, 1], [1, 2, 2], [1, 2, 2], [1, 2, 2], [2, 1, 1]]


@pytest.mark.parametrize(
    ("shape", "affine", "words", "severity"),
    [
        ((20, 16, 11), placed(), "the shape 20x16x11, and its image has 20x16x12", "error"),
        (SHAPE, placed((1, 1, 2)), "the spacing 1x1x2, and its image has 1x1x1", "error"),
        (SHAPE, placed((-1, -1, 1)), "the orientation LPS, and its image has RAS", "error"),
        (SHAPE, np.eye(4), "mm away", "warning"),
    ],
)
def test_a_mask_that_lies_otherwise_than_its_image_is_named(shape, affine, words, severity):
    write_volumes()
    save("volumes/labels/case2.nii.gz", case("case2", shape)[1], affine)
    finding = check().finding("mask-size-mismatch")
    assert (finding["where"]["file"], finding["severity"]) == ("volumes/labels/case2.nii.gz", severity)
    assert words in finding["message"]


def with_side(data, side):
    return data[:42] + side.to_bytes(2, "little") + data[44:]


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda data: data[: len(data) // 2], "sample-truncated"),
        (lambda data: data[:-6] + b"\xff" + data[-5:], "sample-unreadable"),
        (lambda data: gzip.decompress(data)[:-1], "sample-truncated"),
        (lambda data: with_side(gzip.decompress(data), 30000), "limit-exceeded"),
        (lambda _: b"<html><body>Sign in</body></html>", "sample-unreadable"),
    ],
)
def test_a_damaged_volume_is_named(damage, code):
    write_volumes()
    path = Path("volumes/images/case4.nii.gz")
    path.write_bytes(damage(path.read_bytes()))
    assert check().finding(code)["where"]["file"] == str(path)
    assert check("--skip-bad").succeeded()["data"]["samples"] == 5


@pytest.mark.parametrize(
    ("folder", "value", "code"), [("images", np.nan, "sample-non-finite"), ("labels", 0.5, "mask-smeared")]
)
def test_an_impossible_value_is_named_with_its_voxel(folder, value, code):
    write_volumes()
    voxels = np.float32(voxels_of(f"volumes/{folder}/case1.nii.gz"))
    voxels[3, 4, 5] = value
    save(f"volumes/{folder}/case1.nii.gz", voxels)
    assert "at voxel 3, 4, 5" in check().finding(code)["message"]


def test_flat_images_and_volumes_are_not_mixed_up(trained):
    flat = scans.write_scans()
    assert "the model takes volumes" in candor("eval", trained[0], flat).finding("weights-mismatch")["message"]
    write_volumes()
    assert "the data has volumes" in check("--backbone resnet10").finding("weights-mismatch")["message"]
    assert candor("predict", trained[0], "scans/1_1.png").faults() == ["sample-unreadable"]


def test_a_run_is_fine_tuned_with_its_own_layers(trained):
    write_volumes()
    tuned = candor("train volumes --patch 8 --max-steps 1 --lr 1e-6 --out run --pretrain-path", trained[0]).succeeded()
    assert tuned["metrics"]["dice"] > 0.85


@pytest.mark.parametrize("name", ["1.dcm", "IM0001"])
def test_dicom_is_named_with_a_way_to_convert_it(name):
    Path("scans/patient/series").mkdir(parents=True)
    Path("scans/patient/series", name).write_bytes(bytes(128) + b"DICM" + bytes(100))
    shutil.copytree("scans/patient", "scans/other")
    for command, code in (("check scans", "layout-unknown"), ("check segment --data scans", "no-samples")):
        finding = candor(command).finding(code)
        assert "DICOM" in finding["cause"]
        assert "dcm2niix" in finding["fix"]


def test_a_volume_that_was_saved_again_is_a_leak():
    shape = (64, 56, 8)
    write_volumes("volumes/train", shape=shape)
    for name, leaks in [("other", False), ("case2", True)]:
        image, mask = case(name, shape)
        save("volumes/val/images/new.nii.gz", image * np.float32(0.37) + 5)
        save("volumes/val/labels/new.nii.gz", mask)
        found = check().findings("split-leak")
        assert ["near copy of 'case2'" in each["message"].replace("train/", "") for each in found] == [True] * leaks
