"""R-FCN in ONNX Runtime, from pixels to detections, beside `predict`."""

from pathlib import Path

import numpy as np
import pytest
import rfcn
import torch
from candor_cli import candor
from onnx_files import Exported, assert_close, run_example
from PIL import Image
from scenes import TRAIN, VAL, picture, train, true_boxes, write_proposals, write_voc

pytestmark = pytest.mark.usefixtures("work")
CAFFE = "detect --weights rfcn.caffemodel --scale 48 --anchor-scales 1,1.5 --anchor-ratios 1 --rpn-proposals 10"


def write_caffe_weights(is_class_aware):
    torch.manual_seed(0)
    blobs = rfcn.Blobs()
    blobs.heads(*blobs.resnet(torch.tensor(np.array(picture("s0"))).permute(2, 0, 1), 50), 2, 2, is_class_aware)
    rfcn.write_caffemodel(Path("rfcn.caffemodel"), blobs)


def assert_detects_as_predicted(exported, model, size, flags="", **more):
    """On a batch of two images of that size."""
    images = [picture(name).resize(size) for name in ("s1", "s4")]
    for index, image in enumerate(images):
        image.save(f"{index}.png")
    predictions = candor("predict", model, "0.png 1.png --threshold 0 --no-pictures --overwrite", flags).succeeded()[
        "predictions"
    ]
    results = exported(images=np.stack(images), **more)
    assert list(results["scores"]) == sorted(results["scores"], reverse=True)
    for index, prediction in enumerate(predictions):
        own, objects = results["image_indices"] == index, prediction["objects"]
        assert len(objects) > 1
        assert [exported.metadata["classes"][label] for label in results["labels"][own]] == [
            o["class"] for o in objects
        ]
        assert_close(results["scores"][own], [each["score"] for each in objects])
        # `predict` prints hundredths of a pixel.
        np.testing.assert_allclose(results["boxes"][own], [each["box"] for each in objects], rtol=0, atol=0.0051)
    return predictions


@pytest.mark.parametrize(
    "flags", ["--min-size 12", "--min-size 4 --rpn-candidates 15 --max-detections 5 --max-size 70"]
)
def test_caffes_detector_at_sizes_that_are_kept_enlarged_and_shrunk(flags):
    write_caffe_weights(is_class_aware="--max-size" in flags)
    exported = Exported(CAFFE, flags)
    for size in ((64, 48), (41, 31), (101, 230)):
        assert_detects_as_predicted(exported, f"{CAFFE} {flags}", size)


def test_boxes_are_those_of_plain_pytorch_to_more_than_predict_prints():
    write_caffe_weights(is_class_aware=False)
    pixels = np.array(picture("s0"))
    torch.manual_seed(0)
    blobs = rfcn.Blobs()
    scores, deltas, *maps = blobs.heads(*blobs.resnet(torch.tensor(pixels).permute(2, 0, 1), 50), 2, 2, False)
    regions = rfcn.propose(rfcn.square_anchors([16, 24], 3, 4), scores, deltas, 64, 48, 12, 10)
    expected = rfcn.detect(regions, *maps, 1, 64, 48)
    results = Exported(CAFFE, "--min-size 12")(images=pixels[None])
    assert_close(results["scores"], [score for score, _, _ in expected])
    assert_close(results["boxes"], [box for _, _, box in expected])


def test_an_image_with_no_proposal_has_no_detection():
    write_caffe_weights(is_class_aware=False)
    results = Exported(CAFFE, "--min-size 500")(images=np.array(picture("s0"))[None])
    assert results["boxes"].shape == (0, 4)


def test_a_run_and_the_docs_example():
    write_voc()
    train("--epochs 3 --lr 0.01").succeeded()
    predictions = assert_detects_as_predicted(Exported("run"), "run", (90, 60))
    tags = Image.Exif()
    tags[274] = 6
    Image.open("0.png").rotate(90, expand=True).save("photo.jpg", "PNG", exif=tags)
    assert_close(run_example("detect")["scores"], [each["score"] for each in predictions[0]["objects"]])


def test_an_rpn_alone_and_a_head_alone():
    write_voc()
    train("--part rpn --epochs 3 --lr 0.01", out="rpn").succeeded()
    assert_detects_as_predicted(Exported("rpn"), "rpn", (90, 60))

    given = write_proposals([true_boxes(name) for name in TRAIN + VAL])
    train("--part head --epochs 3 --lr 0.01 --proposals", given, out="head").succeeded()
    boxes = [1.3 * true_boxes(name) for name in ("s1", "s4")]
    rows = np.float32([[index, *box] for index, own in enumerate(boxes) for box in own])
    assert_detects_as_predicted(
        Exported("head"), "head", (90, 60), f"--proposals {write_proposals(boxes)}", proposals=rows
    )
