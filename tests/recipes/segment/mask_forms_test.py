"""Masks as other tools store them give the classes of the plain ones."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from candor_cli import candor
from PIL import Image, TiffImagePlugin
from scans import NAMES, SMALL, save, scan, write_scans

pytestmark = pytest.mark.usefixtures("work")
MASKS = np.array([scan(name)[1] for name in NAMES])
THREE_CLASSES = MASKS + MASKS * (np.arange(40) % 8 < 4)


def classes_read(data="--data scans", faults=()):
    outcome = candor("check segment", data, SMALL, "--no-rehearsal --train-output read.h5 --overwrite").succeeded()
    assert outcome.faults() == list(faults)
    with h5py.File("read.h5") as file:
        return np.concatenate([file[name] for name in sorted(file) if name.startswith("masks")])


def indexed(indices, colours, **info):
    image = Image.fromarray(np.uint8(indices)).convert("P")
    image.putpalette(colours)
    image.info |= info
    return image


def tagged(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


FORMS = {
    "white first": lambda mask: indexed(1 - mask, [255, 255, 255, 0, 0, 0]),
    "either order": lambda mask: indexed(
        *((1 - mask, [255] * 3 + [0] * 3) if mask[8, 15] else (mask, [0] * 3 + [255] * 3))
    ),
    "transparent index": lambda mask: indexed(1 - mask, [255, 0, 0, 0, 0, 0], transparency=1),
    "black on a transparent index": lambda mask: indexed(1 - mask, [0, 0, 0, 9, 9, 9], transparency=1),
    "black on transparent white": lambda mask: np.dstack([255 - 255 * mask] * 3 + [255 * mask]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_background_is_found(form):
    np.testing.assert_array_equal(classes_read(write_scans(draw=FORMS[form])), MASKS)


@pytest.mark.parametrize("mode", ["1", "L"])
def test_a_tiff_that_stores_white_as_zero_gives_its_stored_values(mode):
    for name in NAMES:
        image, mask = scan(name)
        save(f"scans/{name}.png", image)
        # Pillow inverts what it writes under this tag.
        save(f"scans/{name}_mask.tif", Image.fromarray(255 - 255 * mask).convert(mode), tiffinfo={262: 0})
    np.testing.assert_array_equal(classes_read(), MASKS)


def test_palettes_in_different_orders_are_read_by_colour():
    colours = np.array([[0, 0, 0], [0, 0, 200], [200, 0, 0]])
    write_scans()
    for number, (name, mask) in enumerate(zip(NAMES, THREE_CLASSES, strict=True)):
        order = np.roll([0, 1, 2], number)
        save(f"scans/{name}_mask.png", indexed(np.argsort(order)[mask], colours[order].flatten().tolist()))
    np.testing.assert_array_equal(classes_read(), THREE_CLASSES)


@pytest.mark.parametrize("kind", ["uint8", "float32", "int64", "bool"])
@pytest.mark.parametrize(
    ("classes", "first_plane", "axis"), [(2, 0, -1), (3, 0, -1), (3, 0, 1), (3, 1, -1), (4, 1, 1), (6, 0, -1)]
)
def test_one_hot_planes_become_classes(kind, classes, first_plane, axis):
    masks = MASKS * (1 + np.arange(40) // 2 % (classes - 1))
    with h5py.File("hot.h5", "w") as file:
        file["images"] = [scan(name)[0] for name in NAMES]
        file["masks"] = np.moveaxis(np.eye(classes, dtype=kind)[masks][..., first_plane:], -1, axis)
    np.testing.assert_array_equal(classes_read("--data hot.h5"), masks)


def test_a_declared_no_data_value_is_ignored():
    write_scans()
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[42113] = "99"
    masks = np.where(np.arange(40) > 36, 99, MASKS).astype(np.uint8)
    for name, mask in zip(NAMES, masks, strict=True):
        Path(f"scans/{name}_mask.png").unlink()
        save(f"scans/{name}_mask.tif", mask, tiffinfo=tags)
    np.testing.assert_array_equal(classes_read(), np.where(masks == 99, -1, masks.astype(int)))


@pytest.mark.parametrize("drawn", ["upright", "as stored", "with the same tag"])
def test_a_mask_follows_its_image_through_a_quarter_turn(drawn):
    write_scans()
    image, mask = scan("2_2")
    save("scans/2_2.png", np.rot90(image), exif=tagged(6))
    if drawn != "upright":
        save("scans/2_2_mask.png", np.rot90(255 * mask), exif=tagged(1 if drawn == "as stored" else 6))
    np.testing.assert_array_equal(classes_read(), MASKS)


@pytest.mark.parametrize("second", ["scans/2_2_mask_1.png", "scans/2_2_mask (2).png", "scans/2_2_mask2.png"])
def test_a_second_mask_is_named_with_its_image(second):
    data = write_scans()
    save(second, 255 * MASKS[0])
    outcome = candor("check segment", data, SMALL, "--no-rehearsal")
    finding = outcome.finding("sample-ambiguous")
    assert outcome.faults() == ["sample-ambiguous"]
    assert second in finding["message"]
    assert finding["related"][0]["where"]["file"] == "scans/2_2.png"


def test_an_image_with_such_a_name_and_a_mask_of_its_own_is_an_image():
    data = write_scans(names=[*NAMES, "2_2_seg_1"])
    assert candor("check segment", data, SMALL, "--no-rehearsal").succeeded()["data"]["samples"] == 11
