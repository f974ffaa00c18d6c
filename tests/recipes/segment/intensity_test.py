"""The choice between one range of intensities for a set and one for each image."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from candor_cli import candor, steps
from PIL import TiffImagePlugin
from safetensors import safe_open
from scans import NAMES, SMALL, save, scan

pytestmark = pytest.mark.usefixtures("work")


def write(change, **options):
    images = [change(number, np.float32(scan(name)[0])) for number, name in enumerate(NAMES)]
    for name, image in zip(NAMES, images, strict=True):
        save(f"scans/{name}.tif", image, **options)
        save(f"scans/{name}_mask.png", 255 * scan(name)[1])
    return images


def inputs(*flags):
    outcome = candor("check segment --data scans", SMALL, "--no-rehearsal --train-output read.h5 --overwrite", *flags)
    with h5py.File("read.h5") as file:
        return outcome.succeeded(), np.concatenate([file[name][:, 0] for name in sorted(file) if "images" in name])


def choice(outcome):
    (note,) = [each["message"] for each in outcome["findings"] if "intensities" in each["message"]]
    return "image" if "per image" in note else "set"


def by_its_percentiles(image):
    values = np.sort(image, axis=None)
    low, high = values[values.size // 200], values[-1 - values.size // 200]
    return np.clip((image - low) / (high - low), -1, 2)


@pytest.mark.parametrize("gain", [lambda n: 1.5**n, lambda n: 1000 if n == 3 else 1, lambda n: 1e-3 * 10 ** (n % 3)])
def test_images_whose_gains_differ_are_scaled_alone(gain):
    images = write(lambda number, image: np.float32(gain(number) * image))
    outcome, seen = inputs()
    assert choice(outcome) == "image"
    np.testing.assert_allclose(seen, [by_its_percentiles(image) for image in images], atol=1e-5)


def test_content_alone_does_not_part_the_scales():
    """Fluorescence: a dim background everywhere, and bright cells in some of the frames."""
    images = write(lambda number, image: np.uint16(100 + image % 16 + (number % 2) * 3000 * (image > 200)))
    outcome, seen = inputs()
    assert choice(outcome) == "set"
    np.testing.assert_allclose(seen, np.divide(images, 4095), atol=1e-6)
    np.testing.assert_allclose(
        inputs("--normalize per-image")[1][0], by_its_percentiles(np.float32(images[0])), atol=1e-5
    )


def test_a_hot_pixel_does_not_set_the_range():
    def with_hot_pixel(_, image):
        image = np.uint16(16 * image)
        image[0, 0] = 65535
        return image

    images = write(with_hot_pixel)
    np.testing.assert_allclose(inputs()[1], np.minimum(np.divide(images, 4095), 2), atol=1e-6)


@pytest.mark.parametrize(("value", "declared"), [(-9999, None), (-3.4028235e38, None), (-5, "-5"), (np.nan, "nan")])
def test_pixels_with_no_data_are_black_and_leave_the_range_alone(value, declared):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    if declared:
        tags[42113] = declared
    is_gap = np.arange(40) < 15
    write(lambda number, image: np.float32(np.where(is_gap & (number in {2, 7}), value, image / 255)), tiffinfo=tags)
    outcome, seen = inputs()
    expected = np.float32([scan(name)[0] for name in NAMES]) / 255
    expected[[2, 7], :, :15] = 0
    np.testing.assert_allclose(seen, expected, atol=1e-6)
    finding = outcome.finding("no-data-pixels")
    assert (finding["where"]["sample"], finding["severity"]) == ("2_1", "note" if declared else "warning")


def test_a_run_keeps_its_choice_in_predict_and_on_a_resume():
    write(lambda number, image: np.float32(3**number * image))
    candor("train segment --data scans", SMALL, "--epochs 2 --max-steps 1 --out run").succeeded()
    assert "resume-mismatch" in candor("train segment --out run --resume --normalize per-set").faults()
    candor("train segment --out run --resume --epochs 2").succeeded()
    with safe_open("run/checkpoints/last.safetensors", "numpy") as file:
        assert json.loads(file.metadata()["checkpoint"])["spec"]["per_image"]
    image = scan("new")[0]
    save("new/bytes.png", image)
    save("new/floats.tif", np.float32(image) * 4096)
    candor("predict run new").succeeded()
    assert Path("predictions/bytes_mask.png").read_bytes() == Path("predictions/floats_mask.png").read_bytes()


@pytest.mark.parametrize("deep", [False, True])
def test_windows_from_the_scratch_file_equal_those_of_a_fresh_decode(deep):
    """With no folder for a scratch file, each window is cut from the whole image."""
    for name in NAMES[:3]:
        image, mask = scan(name, (70, 110))
        save(f"scans/{name}.png", np.uint16(image) * 13 if deep else np.dstack([image, image // 2, image[::-1]]))
        save(f"scans/{name}_mask.png", 255 * mask)
    Path("file").touch()
    command = f"train segment --data scans {SMALL} --tile --rotation 180 --elastic 5 --no-val"
    assert "decoded again" not in candor(command, "--out stored").succeeded().stderr
    nowhere = {"CANDOR_CACHE": "file/cache", "TMPDIR": "/proc"}
    assert "decoded again" in candor(command, "--out fresh", env=nowhere).succeeded().stderr
    assert steps("stored") == steps("fresh")
