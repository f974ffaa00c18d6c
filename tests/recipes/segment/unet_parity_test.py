"""The U-Net, its loss, its answers and its scores against PyTorch, Pillow and NumPy."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from candor_cli import candor, planted, steps
from PIL import Image
from reference_unet import UNet
from scans import NAMES, SMALL, csv_rows, save, scan, settled, write_scans

pytestmark = pytest.mark.usefixtures("work")
UNAUGMENTED = "--no-val --no-hflip --no-vflip --rotation 0 --elastic 0 --schedule constant"


def write_batch(channels, classes, shape):
    rng = np.random.default_rng(1)
    images = rng.integers(256, size=(4, channels, *shape), dtype=np.uint8)
    labels = rng.choice([0, 0, *range(classes), 255], size=(4, shape[0] // 2, shape[1] // 2)).repeat(2, 1).repeat(2, 2)
    labels[0][labels[0] == 1] = 0  # an image that lacks a class
    for index, (image, mask) in enumerate(zip(images, labels, strict=True)):
        save(f"scans/{index}.png", image.transpose(1, 2, 0).squeeze())
        save(f"scans/{index}_mask.png", mask.astype(np.uint8))
    return torch.tensor(images).double() / 255, torch.tensor(labels)


def reference_loss(logits, labels, power, dice_weight):
    classes = logits.shape[1]
    counts = labels[labels != 255].bincount().double()
    shares = counts / counts.sum()
    weights = shares**-power / (shares ** (1 - power)).sum()
    losses = []
    for scores, mask in zip(logits, labels, strict=True):
        scores, mask = scores[:, mask != 255].T, mask[mask != 255]
        marked, truth = scores.softmax(1)[:, 1:], F.one_hot(mask, classes)[:, 1:]
        dice = (2 * (marked * truth).sum(0) + 1) / (marked.sum(0) + truth.sum(0) + 1)
        losses.append(F.cross_entropy(scores, mask, weights, reduction="none").mean() + dice_weight * (1 - dice.mean()))
    return torch.stack(losses).mean()


@pytest.mark.parametrize(
    ("channels", "classes", "width", "shape", "flags", "power", "dice_weight", "fault"),
    [
        (1, 2, 32, (32, 48), "--class-weights inverse --dice-weight 0", 1, 0, "none"),
        (3, 4, 4, (38, 50), "", 0.5, 1, "none"),
        (1, 2, 4, (80, 80), "--class-weights none --dice-weight 2", 0, 2, "softmax"),
    ],
    ids=["original", "colour-odd-size", "broken-softmax"],
)
def test_a_step_has_pytorchs_loss_gradients_and_statistics(
    channels, classes, width, shape, flags, power, dice_weight, fault
):
    images, labels = write_batch(channels, classes, shape)
    model = UNet(channels, classes, width)
    torch.save(model.state_dict(), "start.pth")
    outcome = candor(
        f"train segment --data scans --ignore-value 255 --size {shape[0]}x{shape[1]} --out run",
        "--pretrain-path start.pth",
        "--batch-size 4 --max-steps 1 --optimizer sgd --lr 1 --weight-decay 0", UNAUGMENTED, flags, env=planted(fault),
    ).succeeded()  # fmt: skip
    assert len(outcome.findings("kernel-avoided")) == (2 if fault == "softmax" else 0)
    assert outcome["parameters"] == sum(parameter.numel() for parameter in model.parameters())
    assert width != 32 or outcome["parameters"] == 7_765_442

    loss = reference_loss(model.double()(images), labels, power, dice_weight)
    loss.backward()
    assert steps("run")[0]["loss"] == pytest.approx(loss.item(), rel=1e-5)
    candor("export run after.pth").succeeded()
    after = UNet(channels, classes, width).double()
    after.load_state_dict(torch.load("after.pth", weights_only=True)["state_dict"])
    for (name, before), stepped in zip(model.named_parameters(), after.parameters(), strict=True):
        assert (before - stepped - before.grad).norm() <= 1e-2 * before.grad.norm() + 1e-9, name
    for (name, expected), actual in zip(model.named_buffers(), after.buffers(), strict=True):
        assert name.endswith("tracked") or torch.allclose(actual, expected, atol=1e-5), name


def resized(planes, shape, how):
    return np.stack([Image.fromarray(np.float32(plane)).resize(shape[::-1], how) for plane in planes])


@torch.no_grad()
def probabilities(model, planes):
    return model(torch.tensor(np.float32(planes))[None]).softmax(1)[0].numpy()


def saved_model(classes=2):
    images = torch.tensor(np.stack([scan(name, (32, 32))[0] for name in NAMES]))[:, None] / 255
    model = settled(UNet(classes=classes), images)
    safetensors.torch.save_file(model.state_dict(), "model.safetensors")
    return model, "segment --weights model.safetensors --size 32"


def assert_nearly_all_equal(actual, expected):
    assert len(np.unique(expected)) > 1
    assert np.mean(np.asarray(actual) != expected) < 0.002


def decoded(runs, shape):
    flat = np.zeros(shape[0] * shape[1], bool)
    for start, length in np.array(runs.split(), int).reshape(-1, 2):
        flat[start - 1 : start - 1 + length] = True
    return flat.reshape(shape, order="F")


def test_masks_run_lengths_and_scores_are_at_each_images_own_size():
    model, weights = saved_model(classes=3)
    shapes = dict(zip(NAMES, [(24, 40), (75, 51), (32, 32), (9, 130)], strict=False))
    truths = {}
    for name, shape in shapes.items():
        image, truths[name] = scan(name, shape)
        truths[name][-3:] = 2 if name != "1_2" else 0
        truths[name][:, 0] = 9
        save(f"scans/{name}.png", image)
        save(f"scans/{name}_mask.png", truths[name])
    candor("predict", weights, "scans --out out").succeeded()
    rows = {(row["img"], int(row["class"])): row["pixels"] for row in csv_rows("out/masks.csv")}
    dice, iou = {1: [], 2: []}, {1: [], 2: []}
    for name, shape in shapes.items():
        shown = resized([scan(name, shape)[0] / 255], (32, 32), Image.BICUBIC)
        mask = np.asarray(Image.open(f"out/{name}_mask.png"))
        assert_nearly_all_equal(mask, resized(probabilities(model, shown), shape, Image.BILINEAR).argmax(0))
        overlay = np.asarray(Image.open(f"out/{name}_overlay.png"))
        assert np.array_equal((overlay != scan(name, shape)[0][..., None]).any(2), mask > 0)
        for label in (1, 2):
            assert np.array_equal(decoded(rows[name, label], shape), mask == label)
            given, true = (mask == label) & (truths[name] != 9), truths[name] == label
            dice[label].append(2 * (given & true).sum() / (given.sum() + true.sum()) if (given | true).any() else 1)
            iou[label].append((given & true).sum() / (given | true).sum() if (given | true).any() else 1)

    scored = candor("eval", weights, "--data scans --ignore-value 9").succeeded()
    assert [row["dice"] for row in scored["by_class"]] == pytest.approx([np.mean(dice[1]), np.mean(dice[2])])
    assert scored["metrics"]["dice"] == pytest.approx(np.mean([*dice.values()]))
    assert scored["metrics"]["iou"] == pytest.approx(np.mean([*iou.values()]))
    full = np.mean([2 * (truth == 1).sum() / ((truth == 1).sum() + (truth != 9).sum()) for truth in truths.values()])
    assert scored["baseline"]["dice"] == pytest.approx((full + 1 / 4) / 2)


def test_the_validation_loss_is_the_one_that_is_trained_on():
    images, labels = write_batch(1, 3, (32, 48))
    candor("train segment --data scans --ignore-value 255 --out run", SMALL, "--size 32x48 --no-val").succeeded()
    candor("export run model.pth").succeeded()
    model = UNet(classes=3, width=2).double().eval()
    model.load_state_dict(torch.load("model.pth", weights_only=True)["state_dict"])
    scored = candor("eval run --data scans").succeeded()
    assert scored["metrics"]["loss"] == pytest.approx(reference_loss(model(images), labels, 0.5, 1).item(), rel=1e-5)
    assert scored.finding("split-leak")["count"] == 4


def turned(planes, degrees):
    angle = np.radians(degrees)
    matrix = torch.tensor([[[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0]]]).float()
    grid = F.affine_grid(matrix, [1, *planes.shape], align_corners=False)
    return F.grid_sample(torch.tensor(planes)[None], grid, padding_mode="reflection", align_corners=False)[0].numpy()


def test_five_views_vote_at_the_threshold():
    model, weights = saved_model()
    image = scan("views", (64, 64))[0]
    save("a.png", image)
    shown = resized([image / 255], (32, 32), Image.BICUBIC)
    views = [np.flip(probabilities(model, np.flip(shown, axes).copy()), axes) for axes in ((), (2,), (1,))]
    views += [turned(probabilities(model, turned(shown, degrees)), -degrees) for degrees in (1, -1)]
    votes = sum(resized(view[1:], image.shape, Image.BILINEAR)[0] > 0.6 for view in views)
    candor("predict", weights, "a.png --views 5 --threshold 0.6 --no-overlays").succeeded()
    assert_nearly_all_equal(Image.open("predictions/a_mask.png"), 255 * (votes >= 3))
    assert sorted(path.name for path in Path("predictions").glob("[!.]*")) == ["a_mask.png", "masks.csv"]


def test_tiles_are_blended_by_their_distance_from_the_edge():
    model, weights = saved_model()
    image = scan("large", (20, 80))[0]
    save("a.png", image)
    mirrored = np.pad(image, ((0, 12), (0, 0)), "symmetric") / 255
    depth = np.minimum(np.arange(1, 33), np.arange(32, 0, -1))
    sums = np.zeros((2, 32, 80))
    for left in (0, 24, 48):
        sums[:, :, left : left + 32] += depth * probabilities(model, mirrored[None, :, left : left + 32])
    candor("predict", weights, "a.png --tile --batch-size 2").succeeded()
    assert_nearly_all_equal(Image.open("predictions/a_mask.png"), 255 * sums.argmax(0)[:20])


def test_predict_finds_a_broken_softmax_and_goes_round_it():
    _, weights = saved_model()
    write_scans(names=NAMES[:8])
    healthy = candor("predict", weights, "scans --size 80 --csv healthy.csv").succeeded()
    broken = candor("predict", weights, "scans --size 80 --csv broken.csv", env=planted("softmax")).succeeded()
    assert healthy.faults() == []
    assert "per-pixel softmax of 8x2x80x80" in broken.finding("kernel-avoided")["message"]
    assert Path("broken.csv").read_text() == Path("healthy.csv").read_text()
