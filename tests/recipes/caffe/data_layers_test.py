"""What each data layer hands the net, and the faults in its files."""

import io
from pathlib import Path

import h5py
import lmdb
import numpy as np
import pytest
from caffe_files import field, layer, write_arrays, write_caffemodel, write_lmdb
from candor_cli import candor
from clips import write_video
from PIL import Image
from small_net import samples, write_small_net

pytestmark = pytest.mark.usefixtures("work")
PICTURES = np.random.default_rng(0).integers(256, size=(6, 8, 10, 3), dtype=np.uint8)
AS_BLOB = PICTURES[..., ::-1].transpose(0, 3, 1, 2).astype(float)


def write_net(kind, settings):
    Path("net.prototxt").write_text(layer(kind, "", "data label", settings) + layer("PReLU", "data", "same"))
    write_caffemodel("ones.caffemodel", {"same": [np.ones(3)]})


def blobs(kind, settings):
    write_net(kind, settings)
    candor("predict caffe --model net.prototxt --weights ones.caffemodel --blobs same,label --out out").succeeded()
    with h5py.File("out/features.h5") as file:
        return file["same"][:], list(file["label"])


def write_frames(folder):
    Path(folder).mkdir(parents=True)
    for number, picture in enumerate(PICTURES, 1):
        Image.fromarray(picture).save(f"{folder}/image_{number:04}.png")


def test_image_data_is_bgr_cropped_in_the_centre_and_takes_lists_as_they_are_saved():
    write_frames("my pictures")
    Path("list.txt").write_bytes("image_0002.png 1\r\n\r\nimage_0001.png\t0\r\n".encode("utf-8-sig"))
    source = 'image_data_param { source: "list.txt" root_folder: "my pictures/" batch_size: 2 }'
    transform = "transform_param { crop_size: 6 mean_value: 1 mean_value: 2 mean_value: 3 scale: 0.5 }"
    data, labels = blobs("ImageData", source + transform)
    assert labels == [1, 0]
    np.testing.assert_allclose(data, (AS_BLOB[[1, 0], :, 1:7, 2:8] - [[[1]], [[2]], [[3]]]) / 2)


def test_video_data_counts_frames_from_one_in_folders_and_files_alike():
    write_frames("a clip")
    write_video(Path("clip.mkv"), PICTURES)
    Path("list.txt").write_text("a clip 2 0\nclip.mkv 2 1\n")
    data, labels = blobs("VideoData", 'video_data_param { source: "list.txt" new_length: 3 }')
    assert labels == [0, 1]
    np.testing.assert_array_equal(data[0], AS_BLOB[1:4].transpose(1, 0, 2, 3))
    errors = [np.abs(data[1] - AS_BLOB[first : first + 3].transpose(1, 0, 2, 3)).mean() for first in range(3)]
    assert np.argmin(errors) == 1


def test_a_database_of_raw_or_encoded_pictures():
    write_lmdb("raw", AS_BLOB, range(6))
    with lmdb.open("encoded") as database, database.begin(write=True) as writer:
        for label, picture in enumerate(PICTURES):
            Image.fromarray(picture).save(png := io.BytesIO(), "PNG")
            writer.put(b"%d" % label, field(4, png.getvalue()) + field(5, label) + field(7, 1))
    for name in ("raw", "encoded"):
        Path("out/features.h5").unlink(missing_ok=True)
        data, labels = blobs("Data", f'data_param {{ source: "{name}" backend: LMDB batch_size: 4 }}')
        assert labels == list(range(6))
        np.testing.assert_array_equal(data, AS_BLOB)


def test_a_database_that_is_cut_short_is_named():
    write_lmdb("raw", np.tile(AS_BLOB, (50, 1, 1, 1)), range(300))
    Path("raw/data.mdb").write_bytes(Path("raw/data.mdb").read_bytes()[:20_000])
    write_net("Data", 'data_param { source: "raw" backend: LMDB batch_size: 4 }')
    outcome = candor("check caffe --model net.prototxt")
    assert outcome.status == 1
    assert "raw" in outcome["findings"][0]["message"]
    assert not outcome.findings("internal-error")


@pytest.mark.parametrize(
    ("line", "code"),
    [("path start label", "file-malformed"), ("clip 5 0", "segment-out-of-range"), ("gone 1 0", "sample-missing")],
)
def test_a_bad_line_is_named_and_can_be_skipped(line, code):
    write_frames("clip")
    Path("list.txt").write_text(f"clip 1 0\n{line}\nclip 2 1\n")
    write_net("VideoData", 'video_data_param { source: "list.txt" new_length: 3 }')
    finding = candor("check caffe --model net.prototxt").finding(code)
    places = [finding["where"], *(related["where"] for related in finding.get("related", []))]
    assert ("list.txt", 2) in [(place["file"], place.get("line")) for place in places]
    assert candor("check caffe --model net.prototxt --skip-bad").succeeded()["data"]["val"] == 2


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [("data", np.nan, "sample-non-finite"), ("label", 3, "label-out-of-range"), ("label", 0.5, "label-out-of-range")],
)
def test_a_bad_value_in_a_later_file_is_named_with_its_row(name, value, code):
    solver = write_small_net()
    arrays = {key: values.astype(float) for key, values in samples(6, 5).items()}
    arrays[name][4] = value
    write_arrays("later.h5", **arrays)
    Path("train.txt").write_text("train.h5\nlater.h5\n")
    assert candor("check caffe", solver).finding(code)["where"]["sample"] == "later.h5[4]"
    assert candor("check caffe", solver, "--skip-bad").succeeded()["data"]["train"] == 17


def test_a_test_set_that_is_the_training_set_is_a_leak():
    solver = write_small_net(('"test.txt"', '"train.txt"'))
    assert candor("check caffe", solver).succeeded().finding("split-leak")["count"] == 12
