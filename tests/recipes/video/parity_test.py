"""candor's models against PyTorch's, on the same weights."""

import copy
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
import torchvision
from candor_cli import candor, steps
from clips import frames_of, write_frames
from reference_models import ACTIVITYNET_2018, IMAGENET, as_input, reference_model, save_as_2018, settle_statistics

NAMES = ["clap/clap_01", "clap/clap_02", "run/run_01", "wave/wave_01"]
LABELS = torch.tensor([0, 0, 1, 2])
# Whole clips, unaugmented, all in one batch.
EXACT = "--video-path clips --no-val --train-crop center --no-hflip --batch-size 4 --schedule constant --out run"
MODELS = {
    "resnet-18-A": {"depth": 18, "shortcut": "A"},
    "resnet-10-B": {"widen": 0.3, "time": (3, 1)},
    "resnet-50-A": {"depth": 50, "shortcut": "A", "widen": 0.25},
    "resnet-50-B": {"depth": 50, "widen": 0.25},
    "preresnet-18-A": {"family": "preresnet", "depth": 18, "shortcut": "A", "widen": 0.25},
    "preresnet-50-B": {"family": "preresnet", "depth": 50, "widen": 0.25},
    "wideresnet-50": {"family": "wideresnet", "depth": 50, "k": 1},
    "resnext-50": {"family": "resnext", "depth": 50, "cardinality": 8},
    "resnet2p1d-18": {"family": "resnet2p1d", "depth": 18, "widen": 0.25},
    "resnet2p1d-50": {"family": "resnet2p1d", "depth": 50, "widen": 0.25},
    "densenet-121": {"family": "densenet", "depth": 121},
}


def write_batch(frames, side):
    clips = np.stack([frames_of(Path(name).name, frames, (side, side)) for name in NAMES])
    for name, pixels in zip(NAMES, clips, strict=True):
        write_frames(f"clips/{name}", pixels)
    return clips, f"--sample-duration {frames} --sample-size {side}"


def distance(actual, expected):
    actual, expected = (torch.cat([torch.as_tensor(part).double().flatten() for part in x]) for x in (actual, expected))
    return ((actual - expected).norm() / expected.norm()).item()


def predicted(*flags):
    predictions = candor("predict", *flags, "--features --no-softmax-in-test --top-k 9999 clips").succeeded()
    rows = predictions["predictions"]
    assert [row["input"] for row in rows] == [f"clips/{name}" for name in NAMES]
    logits = [[entry["score"] for entry in sorted(row["top"], key=lambda entry: int(entry["label"]))] for row in rows]
    return logits, [row["features"] for row in rows]


def exported():
    candor("export run out.pth").succeeded()
    return torch.load("out.pth", weights_only=True)["state_dict"]


def with_varied_norms(model):
    """So that no two norms can be mistaken for each other. High biases keep most ReLUs off their kink."""
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            torch.nn.init.uniform_(module.weight, 0.3, 0.6)
            torch.nn.init.uniform_(module.bias, 0.3, 0.9)
    return model


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("name", MODELS)
def test_outputs_gradients_and_statistics_match(name):
    clips, shape = write_batch(16, 40)
    inputs = as_input(clips)
    model = settle_statistics(with_varied_norms(reference_model(**MODELS[name])), inputs + torch.randn_like(inputs))
    torch.save({"state_dict": model.state_dict()}, "weights.pth")
    logits, features = predicted("video --weights weights.pth", shape)
    with torch.no_grad():
        assert distance(logits, model(inputs)) < 1e-4
        assert distance(features, model.embed(inputs)) < 1e-4

    # After one plain step, the change in the weights is the gradient.
    rate = 1000
    flags = f"--pretrain-path weights.pth --optimizer sgd --lr {rate} --momentum 0 --weight-decay 0 --max-steps 1"
    candor("train video", EXACT, shape, flags).succeeded()
    after = exported()
    loss = F.cross_entropy(model.double().train()(inputs.double()), LABELS)
    loss.backward()
    assert steps("run")[0]["loss"] == pytest.approx(loss.item(), rel=1e-4)
    actual = {key: (value.detach() - after[key]) / rate for key, value in model.named_parameters()}
    expected = {key: value.grad for key, value in model.named_parameters()}
    assert distance(actual.values(), expected.values()) < 5e-3
    whole = torch.cat([gradient.flatten() for gradient in expected.values()]).norm()
    for key, gradient in expected.items():
        assert (actual[key] - gradient).norm() < 0.03 * gradient.norm() + 1e-6 * whole, key
    statistics = {key: value for key, value in model.named_buffers() if "running" in key}
    assert distance([after[key] for key in statistics], statistics.values()) < 1e-4
    model.load_state_dict(after, strict=True)


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize(
    ("flags", "optimizer", "options"),
    [
        ("--optimizer sgd", torch.optim.SGD, {"momentum": 0.9}),
        ("--optimizer sgd --dampening 0.9", torch.optim.SGD, {"momentum": 0.9, "dampening": 0.9}),
        ("--optimizer sgd --nesterov --dampening 0.9", torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
        ("--optimizer sgd --momentum 0 --clip 0.5", torch.optim.SGD, {}),
        ("--optimizer adam --clip 0.5", torch.optim.Adam, {}),
        ("--optimizer adamw --momentum 0.8", torch.optim.AdamW, {"betas": (0.8, 0.999)}),
    ],
)
def test_four_updates_match(flags, optimizer, options):
    clips, shape = write_batch(4, 48)
    model = with_varied_norms(reference_model(widen=0.125))
    torch.save(model.state_dict(), "weights.pth")
    before = copy.deepcopy(model)
    rates = "--lr 0.0003 --weight-decay 0.5 --max-steps 4"
    candor("train video", EXACT, shape, "--pretrain-path weights.pth", rates, flags).succeeded()
    updates = optimizer(model.parameters(), lr=0.0003, weight_decay=0.5, **options)
    for _ in range(4):
        updates.zero_grad()
        F.cross_entropy(model(as_input(clips)), LABELS).backward()
        if "--clip" in flags:
            assert torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5) > 0.5
        updates.step()
    after = exported()
    changes = [(after[key] - old, model.get_parameter(key) - old) for key, old in before.named_parameters()]
    assert distance(*zip(*changes, strict=True)) < 5e-3


@pytest.mark.usefixtures("work")
def test_uneven_accumulated_batches_make_the_update_of_one_batch():
    clips, shape = write_batch(4, 32)
    model = settle_statistics(reference_model(widen=0.125), as_input(clips) + torch.randn(4, 3, 4, 32, 32))
    torch.save(model.state_dict(), "weights.pth")
    write_frames("clips/wave/wave_02", frames_of("wave_02", 4))
    # With only the head in training, batch norm does not depend on the batch.
    flags = "--pretrain-path weights.pth --ft-begin-module fc --optimizer sgd --lr 1 --weight-decay 0 --max-steps 1"
    candor("train video", EXACT, shape, flags, "--batch-size 3 --accumulate 2").succeeded()
    inputs = as_input(np.concatenate([clips, frames_of("wave_02", 4)[None]]))
    F.cross_entropy(model(inputs), torch.tensor([*LABELS, 2])).backward()
    assert steps("run")[0]["samples"] == 5
    assert distance([model.fc.weight - exported()["fc.weight"]], [model.fc.weight.grad]) < 1e-4


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("name", ["resnet-18-A", "densenet-121"])
def test_a_file_of_2018_is_read_with_its_own_pixel_scale(name):
    # With a last map of one pixel, statistics of four clips magnify rounding until PyTorch's own fp32 is 2e-4 off.
    clips, shape = write_batch(16, 64)
    inputs = as_input(clips, ACTIVITYNET_2018)
    model = settle_statistics(reference_model(**MODELS[name]), inputs)
    save_as_2018(model, "weights.pth", epoch=201)
    with torch.no_grad():
        assert distance(predicted("video --weights weights.pth", shape)[0], model.double()(inputs.double())) < 1e-4


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("name", ["resnet18", "resnext50_32x4d"])
def test_an_inflated_net_gives_a_still_clip_what_the_2d_net_gives_its_picture(name):
    pictures = np.stack([frames_of(Path(clip).name, 1, (64, 64)) for clip in NAMES])
    for clip, picture in zip(NAMES, pictures, strict=True):
        write_frames(f"clips/{clip}", picture)
    torch.manual_seed(0)
    inputs = as_input(pictures, IMAGENET)[:, :, 0]
    model = settle_statistics(with_varied_norms(torchvision.models.get_model(name, num_classes=7)), inputs)
    safetensors.torch.save_file(model.state_dict(), "weights.safetensors")
    logits, _ = predicted("video --weights weights.safetensors --sample-size 64 --sample-duration 4")
    with torch.no_grad():
        assert distance(logits, model(inputs)) < 1e-4
