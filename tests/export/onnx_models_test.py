"""The video, segment and chat models in ONNX Runtime, beside PyTorch and `predict`."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from candor_cli import candor
from clips import CLASSES, frames_of, write_frames
from dialogues import GO, Seq2Seq, random_pairs, write_pairs
from onnx_files import Exported, assert_close, run_example, verdict_on
from PIL import Image
from reference_models import as_input, reference_model, settle_statistics
from reference_unet import UNet
from scans import NAMES, save, scan, settled
from scans import SMALL as SMALL_UNET

pytestmark = pytest.mark.usefixtures("work")
VIDEO_MODELS = {
    "resnet-18-A": {"depth": 18, "shortcut": "A", "widen": 0.125},
    "resnet-50-B": {"depth": 50, "widen": 0.125, "time": (3, 1)},
    "preresnet-18-A": {"family": "preresnet", "depth": 18, "shortcut": "A", "widen": 0.125},
    "preresnet-50-B": {"family": "preresnet", "depth": 50, "widen": 0.125},
    "wideresnet-50": {"family": "wideresnet", "depth": 50, "k": 1},
    "resnext-50": {"family": "resnext", "depth": 50, "cardinality": 8},
    "resnet2p1d-18": {"family": "resnet2p1d", "depth": 18, "widen": 0.125},
    "resnet2p1d-50": {"family": "resnet2p1d", "depth": 50, "widen": 0.125},
    "densenet-121": {"family": "densenet", "depth": 121},
}


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(256, size=shape, dtype=np.uint8)


@torch.no_grad()
@pytest.mark.parametrize("name", VIDEO_MODELS)
def test_each_video_family_at_any_batch_and_size(name):
    model = reference_model(**VIDEO_MODELS[name])
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm3d)]
    for norm in norms:
        norm.weight.uniform_(0.3, 0.6)
        norm.bias.uniform_(0.3, 0.9)
    settle_statistics(model, as_input(noise(3, 16, 32, 32, 3)))
    for norm in norms:
        norm.running_var += 0.1  # that of three values can be so small that it magnifies rounding
    torch.save(model.state_dict(), "weights.pth")
    exported = Exported("video --weights weights.pth")
    for clips in (noise(2, 16, 32, 32, 3), noise(1, 17, 33, 45, 3)):
        results, logits = exported(clips=clips), model(as_input(clips))
        assert_close(results["logits"], logits)
        assert_close(results["probabilities"], logits.softmax(1))
        assert_close(results["features"], model.embed(as_input(clips)))


def test_a_video_run_gives_what_it_predicts(data):
    flags = "--model-depth 10 --resnet-widen-factor 0.125 --sample-size 32 --sample-duration 4 --max-steps 6"
    candor("train video", data, flags, "--no-max-pool --conv1-t-stride 2 --out run").succeeded()
    write_frames("clip", frames_of("wave_09", 4))
    top = candor("predict run clip").succeeded()["predictions"][0]["top"]
    assert Exported("run").metadata["classes"] == CLASSES
    scores = run_example("video")["scores"]
    assert_close([scores[entry["label"]] for entry in top], [entry["score"] for entry in top])


@torch.no_grad()
def test_a_unet_at_any_batch_and_size():
    model = settled(UNet(3, 4), torch.tensor(noise(2, 3, 32, 32)) / 255)
    torch.save(model.state_dict(), "weights.pth")
    exported = Exported("segment --weights weights.pth")
    for shape in ((2, 3, 32, 48), (1, 3, 37, 9)):
        images = np.float32(noise(*shape) / 255)
        results = exported(images=images)
        assert_close(results["probabilities"], model(torch.tensor(images)).softmax(1))
        np.testing.assert_array_equal(results["labels"], results["probabilities"].argmax(1))


def test_a_unet_gives_the_mask_that_it_predicts_at_its_threshold():
    torch.save(settled(UNet(), torch.tensor(noise(2, 1, 32, 48)) / 255).state_dict(), "weights.pth")
    model = "segment --weights weights.pth --size 32x48 --threshold 0.3"
    exported = Exported(model)
    pixels = noise(32, 48)
    for image in (pixels, noise(45, 70)):
        save("scan.png", image)
        mask = candor("predict", model, "scan.png --out masks --overwrite").succeeded()["predictions"][0]["mask"]
        predicted = np.array(Image.open(mask)) > 0
        assert 0.05 < predicted.mean() < 0.95
        assert np.mean(run_example("segment")["mask"] != predicted) < 0.002
        if image is pixels:
            assert np.mean(exported(images=np.float32(image / 255)[None, None])["labels"][0] != predicted) < 0.002


@pytest.mark.parametrize("kind", ["colour", "grey model", "12 bits", "per image"])
def test_the_segment_example_gives_the_predicted_mask_of_a_turned_image(kind):
    def stored(grey, gain=1):
        colour = np.dstack([grey, grey - grey // 8, 255 - grey])
        return {"colour": colour, "grey model": grey if gain else colour}.get(kind, np.uint16(grey) * (gain or 16))

    for number, name in enumerate(NAMES):
        image, mask = scan(name)
        save(f"scans/{name}.png", stored(image, 3 ** (number % 5) if kind == "per image" else 16))
        save(f"scans/{name}_mask.png", 255 * mask)
    candor(
        "train segment --data scans", SMALL_UNET, "--epochs 15 --width 8 --batch-size 2 --lr 0.01 --out run"
    ).succeeded()
    tags = Image.Exif()
    tags[274] = 6
    save("scan.png", np.rot90(stored(scan("new")[0], 0)), exif=tags)
    assert Exported("run").metadata["preprocessing"]["per_image"] == (kind == "per image")
    predicted = np.array(Image.open(candor("predict run scan.png").succeeded()["predictions"][0]["mask"])) > 0
    assert 0.02 < predicted.mean() < 0.95
    assert np.mean(run_example("segment")["mask"] != predicted) < 0.002


@pytest.mark.parametrize("flags", ["--hidden-size 19", "--hidden-size 12 --layers 2 --attention --dropout 0.1"])
def test_the_chatbot_on_padded_batches_and_in_conversation(flags):
    pairs = random_pairs(7, longest=6)
    candor(
        "train chat", write_pairs(pairs), flags, "--no-val --batch-size 7 --max-steps 25 --lr 0.03 --out run"
    ).succeeded()
    model, exported = Seq2Seq.of_run(), Exported("run")
    assert exported.metadata["vocabulary"] == model.words
    prompts, replies = ([model.tokens(text) for text in side] for side in zip(*pairs, strict=True))

    def padded(rows):
        return np.array([row + [0] * (8 - len(row)) for row in rows])

    results = exported(prompts=padded(prompts), replies=padded([[GO, *reply] for reply in replies]))
    for row, prompt, reply in zip(results["log_probabilities"], prompts, replies, strict=True):
        assert_close(row[: len(reply) + 1], model(prompt, reply).detach())

    answer = run_example("chat")["answer"]
    for predicted in candor("predict run", [prompt for prompt, _ in pairs]).succeeded()["predictions"]:
        assert answer(predicted["input"]) == predicted["reply"].lower()


def test_an_export_is_described_and_has_the_same_bytes_each_time():
    torch.save(UNet().state_dict(), "weights.pth")
    exported = Exported("segment --weights weights.pth --size 32x48", file="MY_NET.ONNX")
    Exported("segment --weights weights.pth --size 32x48")
    assert Path("model.onnx").read_bytes() == Path("MY_NET.ONNX").read_bytes()
    assert exported.metadata["inputs"] == exported.outcome["inputs"]
    assert exported.inputs == {"images": ["batch", 1, "height", "width"]}
    assert exported.metadata["preprocessing"]["size"] == [32, 48]
    assert (exported.metadata["candor"]["format"], exported.metadata["candor"]["recipe"]) == (1, "segment")
    assert candor("export segment --weights weights.pth absent/model.onnx").finding("write-failed")
    assert "ONNX" in candor("predict segment --weights model.onnx a.png").finding("file-malformed")["message"]


@pytest.mark.skipif("CANDOR_ONNX" not in os.environ, reason="CANDOR_ONNX does not name the folder of ./dev onnx")
def test_the_checker_refuses_a_graph_that_is_wrong():
    torch.save(UNet().state_dict(), "weights.pth")
    Exported("segment --weights weights.pth")
    Path("wrong.onnx").write_bytes(Path("model.onnx").read_bytes().replace(b"Softmax", b"Softmix"))
    assert "Softmix" in verdict_on("wrong.onnx")
