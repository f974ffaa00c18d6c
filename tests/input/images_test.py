"""Every recipe sees a picture as its viewer does. Pillow is the reference."""

import shutil
import struct
from pathlib import Path

import h5py
import lmdb
import numpy as np
import pytest
import scans
import scenes
from caffe_files import layer
from candor_cli import TINY, candor
from PIL import Image, ImageOps
from small_runs import small_run

pytestmark = pytest.mark.usefixtures("work")
COLOURS = np.random.default_rng(0).integers(30, 256, (24, 40, 3), dtype=np.uint8)
GREY = COLOURS[..., 0]
SHAPE = np.zeros((24, 40), np.uint8)
SHAPE[4:12, 6:30] = 255


def tagged(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return {"exif": tags}


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("detector"))
        scenes.write_voc()
        scenes.train().succeeded()
        return Path("run").resolve()


def seen_by_detect(detector, folder="in"):
    """With a threshold that no score reaches, the pictures of `predict` are the images as they were read."""
    answers = candor("predict", detector, folder, "--threshold 1 --overwrite").succeeded()["predictions"]
    return {answer["name"]: np.array(Image.open(answer["picture"]).convert("RGB")) for answer in answers}


def seen_by_segment(file):
    """The old tool's HDF5 file holds what the model would be given."""
    Path("one").mkdir(exist_ok=True)
    copy = Path(shutil.copy(file, f"one/1{Path(file).suffix}"))
    candor("check segment --test one --test-output seen.h5 --overwrite").succeeded()
    copy.unlink()
    with h5py.File("seen.h5") as stored:
        return 255 * stored["images"][0].transpose(1, 2, 0)


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp"])
def test_each_orientation_is_applied(detector, extension):
    for tag in range(1, 9):
        scans.save(f"in/{tag}.{extension}", COLOURS, lossless=True, **tagged(tag))
    seen = seen_by_detect(detector)
    for tag in range(1, 9):
        shown = np.array(ImageOps.exif_transpose(Image.open(f"in/{tag}.{extension}")))
        assert shown.shape == ((40, 24, 3) if tag >= 5 else (24, 40, 3))
        np.testing.assert_array_equal(seen[str(tag)], shown)
        np.testing.assert_allclose(seen_by_segment(f"in/{tag}.{extension}"), shown, atol=1e-3)


def test_each_format_gives_pillows_pixels(detector):
    colour, grey = Image.fromarray(COLOURS), Image.fromarray(GREY)
    files = {"a.bmp": colour, "b.BMP": grey, "c.bmp": colour.quantize(7), "d.bmp": grey.convert("1"), "e.pgm": grey}
    files |= {"f.ppm": colour, "g.pbm": grey.convert("1"), "h.jfif": colour, "i.webp": colour, "j.tif": colour}
    for name, image in files.items():
        scans.save(f"in/{name}", image, lossless=True)
    Path("in/k.pgm").write_text("P2\n# plain\n40 24\n255\n" + " ".join(map(str, GREY.flat)) + "\n")
    scans.save("in/lossy.webp", colour.resize((5, 3)).resize((40, 24), Image.BICUBIC))
    seen = seen_by_detect(detector)
    for file in Path("in").iterdir():
        shown = np.array(Image.open(file).convert("RGB"))
        tolerance = 8 if file.stem == "lossy" else 1e-3  # the two libraries interpolate colour differently
        np.testing.assert_allclose(np.float32(seen[file.stem]), shown, atol=tolerance, err_msg=file.name)
        np.testing.assert_allclose(np.broadcast_to(seen_by_segment(file), shown.shape), shown, atol=tolerance)


@pytest.mark.parametrize("extension", ["bmp", "webp", "pgm"])
def test_a_file_that_is_cut_short_is_named(detector, extension):
    file = Path(f"cut.{extension}")
    scans.save(file, GREY)
    file.write_bytes(file.read_bytes()[:-100])
    outcome = candor("predict", detector, file)
    assert outcome.faults() in (["sample-truncated"], ["sample-unreadable"])
    assert outcome["findings"][0]["where"]["file"] == str(file)


def test_transparency_is_laid_over_a_backdrop_that_shows_it(detector):
    def over(image, backdrop):
        return np.array(Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image.convert("RGBA")))[..., :3]

    palette = Image.fromarray(SHAPE // 255).convert("P")
    palette.putpalette([0, 0, 0, 0, 0, 0])
    palette.info["transparency"] = 0
    files = {
        "ink": (Image.fromarray(np.dstack([0 * COLOURS, SHAPE])), "white"),
        "chalk": (Image.fromarray(np.dstack([0 * COLOURS + 255, SHAPE // 2])), "black"),
        "cutout": (Image.fromarray(np.dstack([COLOURS, SHAPE])), "black"),
        "opaque": (Image.fromarray(COLOURS).convert("RGBA"), "black"),
        "palette": (palette, "white"),
    }
    for name, (image, _) in files.items():
        scans.save(f"in/{name}.png", image)
    seen = seen_by_detect(detector)
    for name, (image, backdrop) in files.items():
        np.testing.assert_array_equal(seen[name], over(image, backdrop), name)
        by_segment = np.broadcast_to(seen_by_segment(f"in/{name}.png"), COLOURS.shape)
        np.testing.assert_allclose(by_segment, over(image, backdrop), atol=1e-3)


def test_a_fourth_band_is_a_channel_of_segment_and_named_by_detect(detector):
    bands = np.dstack([COLOURS, GREY[::-1] // 2])
    scans.save("in/tile.tif", bands)
    np.testing.assert_allclose(seen_by_segment("in/tile.tif"), bands, atol=1e-3)
    assert "tile.tif" in candor("predict", detector, "in").succeeded().finding("channel-mismatch")["message"]


def test_deep_images_are_scaled_by_the_bits_that_they_fill(detector):
    for bits in (8, 10, 12, 14, 16):
        scans.save(f"in/{bits}.png", np.uint16(np.round(GREY / 255 * (2**bits - 1))))
    hot = np.uint16(np.round(GREY / 255 * 4095))
    hot[0, 0] = 65535
    scans.save("in/hot.tif", hot)
    with_gap = np.float32(GREY / 255)
    with_gap[0, 0] = -9999
    scans.save("in/gap.tif", with_gap)
    for name, seen in seen_by_detect(detector).items():
        np.testing.assert_array_equal(seen[1:, :, 0], GREY[1:], name)


def test_frames_are_read_as_images_are():
    candor(small_run("video"), "--epochs 1 --out run").succeeded()
    for number in range(1, 5):
        frame = np.roll(GREY, number, 0)
        scans.save(f"in/plain/{number}.png", frame)
        scans.save(f"in/bmp/{number}.bmp", frame)
        scans.save(f"in/deep/{number}.png", np.uint16(np.round(frame / 255 * 4095)))
        scans.save(f"in/turned/{number}.png", np.rot90(frame), **tagged(6))
    answers = candor("predict run in --features", TINY).succeeded()["predictions"]
    assert len(answers) == 4
    assert all(answer["features"] == pytest.approx(answers[0]["features"], abs=1e-5) for answer in answers)


@pytest.mark.parametrize("recipe", ["segment", "detect"])
def test_predict_answers_for_every_image_below_a_folder_or_names_it(recipe):
    candor(small_run(recipe), "--epochs 1 --out run").succeeded()
    for name in ("top.png", "day2/top.tif", "day2/late/b.bmp", "day2/c.gif"):
        scans.save(f"in/{name}", GREY)
    outcome = candor("predict run in").succeeded()
    assert {answer["name"] for answer in outcome["predictions"]} == {"top", "day2/top", "day2/late/b"}
    left_out = outcome.finding("file-ignored")
    assert (left_out["where"]["file"], left_out["severity"]) == ("in/day2/c.gif", "warning")


def blobs_of(data_layer):
    Path("net.prototxt").write_text(data_layer + layer("Power", "data", "same"))
    Path("none.caffemodel").write_bytes(b"\x0a\x01n")
    outcome = candor("predict caffe --model net.prototxt --weights none.caffemodel --blobs same").succeeded()
    return [np.reshape(answer["outputs"]["same"], answer["shapes"]["same"]) for answer in outcome["predictions"]]


def test_caffes_layers_read_as_opencv_does():
    """cv::imread drops alpha and the low byte, and cv::imdecode(-1) keeps alpha and ignores the orientation."""
    rgba = np.dstack([COLOURS, SHAPE])
    scans.save("alpha.png", rgba)
    scans.save("deep.png", np.uint16(GREY) * 16)
    scans.save("plain.bmp", COLOURS)
    Path("list.txt").write_text("alpha.png 0\ndeep.png 1\nplain.bmp 0\n")
    alpha, deep, plain = blobs_of(layer("ImageData", "", "data label", 'image_data_param { source: "list.txt" }'))
    np.testing.assert_array_equal(alpha, COLOURS.transpose(2, 0, 1)[::-1])
    np.testing.assert_array_equal(deep, [GREY // 16] * 3)
    np.testing.assert_array_equal(plain, alpha)

    scans.save("turned.png", rgba, **tagged(6))
    file = Path("turned.png").read_bytes()
    datum = b"\x22" + struct.pack("BB", len(file) % 128 + 128, len(file) // 128) + file + b"\x38\x01"
    with lmdb.open("db") as database, database.begin(write=True) as records:
        records.put(b"0", datum)
    (unchanged,) = blobs_of(layer("Data", "", "data label", 'data_param { source: "db" backend: LMDB batch_size: 1 }'))
    np.testing.assert_array_equal(unchanged, rgba.transpose(2, 0, 1)[[2, 1, 0, 3]])
