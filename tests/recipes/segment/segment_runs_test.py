"""Fine-tuning, tiles, what predict writes, and the command lines of the Torch7 scripts."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch7
from candor_cli import candor, steps
from PIL import Image
from reference_unet import UNet
from scans import NAMES, SMALL, csv_rows, save, scan, settled, write_hdf5, write_scans

pytestmark = pytest.mark.usefixtures("work")


def weights_of(run):
    candor("export", run, f"{run}.pth").succeeded()
    return torch.load(f"{run}.pth", weights_only=True)["state_dict"]


def test_fine_tuning_adapts_the_ends_and_can_keep_the_encoder():
    candor("train segment", write_scans(), SMALL, "--out first").succeeded()
    for name in NAMES:
        image, mask = scan(name)
        save(f"colour/{name}.png", np.dstack([image, image // 2, 255 - image]))
        save(f"colour/{name}_mask.png", mask + mask[::-1])
    flags = "train segment --data colour --pretrain-path first --freeze-encoder --epochs 1 --out second"
    assert "a new head for 3 classes" in candor(flags).succeeded().finding("weights-adapted")["message"]
    before, after = weights_of("first"), weights_of("second")
    assert torch.allclose(after["down1.conv1.weight"].sum(1), before["down1.conv1.weight"][:, 0])
    for name in ("down2.conv1.weight", "bottom.bn2.running_mean"):
        assert torch.equal(after[name], before[name])
    assert not torch.equal(after["up4.upconv.weight"], before["up4.upconv.weight"])
    assert candor(flags, "--overwrite --width 3").finding("flag-conflict")


def test_tiled_training_sees_each_image_about_once_an_epoch_and_learns():
    write_scans(names=NAMES[:6], shape=(64, 96))
    outcome = candor("train segment --data scans", SMALL, "--width 4 --tile --epochs 12 --fold 1 --out run").succeeded()
    assert outcome["steps"] == 12 * 4 * 6 / 4
    assert outcome["metrics"]["dice"] > 0.9
    assert candor("eval run").succeeded()["metrics"] == outcome["metrics"]


def test_predict_replaces_nothing_unasked_and_writes_no_short_csv():
    candor("train segment", write_scans(), SMALL, "--out run").succeeded()
    true_mask = Path("scans/1_1_mask.png").read_bytes()
    assert candor("predict run scans --out scans --overwrite").finding("run-exists")
    assert candor("predict run scans/1_1.png --csv scans/1_1.png --overwrite").finding("run-exists")
    assert Path("scans/1_1_mask.png").read_bytes() == true_mask

    shutil.copy("scans/1_1.png", '=cmd,"x".png')
    candor("predict run - --out out", stdin='=cmd,"x".png\r\nscans/1_2.png\r\n').succeeded()
    assert [row["img"] for row in csv_rows("out/masks.csv")] == ['\'=cmd,"x"', "1_2"]
    assert candor("predict run scans --out out").finding("run-exists")

    Path("scans/2_1.png").write_bytes(b"")
    partial = candor("predict run scans --out partial")
    assert (partial.status, len(partial["predictions"])) == (1, 9)
    assert not Path("partial/masks.csv").exists()


def test_images_unlike_those_of_training_get_a_warning():
    candor("train segment", write_scans(), SMALL, "--out run").succeeded()
    image = scan("1_1")[0]
    save("deep.png", image * np.uint16(16))
    save("colour.png", np.dstack([image, image, 255 - image]))
    outcome = candor("predict run deep.png colour.png").succeeded()
    assert sorted(outcome.faults()) == ["channel-mismatch", "pixel-scale-mismatch"]


def test_create_datasets_flags_write_its_two_files():
    for name in ["1_1", "1_2", "3_1", "10_1"]:
        save(f"my images/images/{name}.png", scan(name)[0])
        save(f"my images/masks/{name}_mask.png", 255 * scan(name)[1])
    for number in range(1, 12):
        save(f"test/{number}.png", scan(str(number))[0])
    flags = ["check", "segment", "-train", "my images/images", "-trainOutput", "data/train.h5"]
    candor(flags, "-test test -testOutput data/test.h5", SMALL).succeeded()
    with h5py.File("data/train.h5") as train, h5py.File("data/test.h5") as test:
        assert set(train) == {f"{kind}_{patient}" for kind in ("images", "masks") for patient in (1, 3, 10)}
        assert np.allclose(train["images_1"][1, 0], scan("1_2")[0] / 255)
        assert np.array_equal(train["masks_10"][0], scan("10_1")[1])
        assert np.allclose(test["images"][9, 0], scan("10")[0] / 255)
    assert candor(flags, SMALL).finding("run-exists")


def test_mains_flags_train_with_its_defaults_and_the_rate_that_is_logged():
    Path("data").mkdir()
    write_hdf5("data/train.h5", patients=[1, 2, 3, 7])
    outcome = candor(
        "train segment -model models/unet.lua -trainSize -1 -valSize -1 -trainBatchSize 4 -valBatchSize 2",
        "-savePath data/saved_models/ -optimMethod sgd -maxepoch 42 --width 1 --size 16",
    ).succeeded()
    assert (outcome["data"]["train"], outcome["data"]["val"]) == (4, 4)
    assert [step["lr"] for step in steps("data/saved_models")] == pytest.approx([0.1] * 41 + [0.01])
    adam = candor(
        "train segment -optimMethod adam -maxepoch 1 -cvParam 3 -trainSize 4 --width 1 --out adam"
    ).succeeded()
    assert adam["shapes"]["input"] == [4, 1, 112, 144]
    assert steps("adam")[0]["lr"] == 0.001
    assert adam.finding("samples-left-out")


def scaled_as_torch7(pixels, shape):
    """Catmull-Rom between the corners, with each end continued in a line."""
    for size in shape:
        line = np.pad(pixels, ((1, 2), (0, 0)), "reflect", reflect_type="odd")
        whole, t = np.divmod(np.linspace(0, len(pixels) - 1, size), 1)
        (a, b, c, d), t = (line[whole.astype(int) + i] for i in range(4)), t[:, None]
        pixels = (b + t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))) / 2).T
    return pixels


def test_generate_submissions_flags_apply_a_t7_with_its_preprocessing():
    images = np.float32([scan(name, (150, 200))[0] for name in NAMES[:3]])[:, None] / 255
    shown = torch.tensor(np.float32([scaled_as_torch7(image[0], (112, 144)) for image in images]))[:, None]
    model = settled(UNet(), shown)
    torch7.save_unet("unet.t7", model.state_dict())
    with h5py.File("test.h5", "w") as file:
        file["images"] = images

    cut = candor("predict segment -dataset test.h5 -model unet.t7 -testSize 2").succeeded()
    assert cut.faults() == ["samples-left-out"]
    assert [line.split(",")[0] for line in Path("submisson.csv").read_text().splitlines()] == ["img", "1", "2"]
    candor(
        "predict segment -dataset test.h5 -model unet.t7 -csv all.csv -testSize 5508 --views 1 --out out"
    ).succeeded()
    expected = F.interpolate(model(shown).softmax(1), (150, 200), mode="bilinear")[:, 1].detach().numpy() > 0.85
    assert expected.mean() > 0.02
    assert np.mean(expected != (np.stack([Image.open(f"out/{i}_mask.png") for i in (1, 2, 3)]) > 0)) < 0.001

    tuned = candor("train segment", write_scans(), "--pretrain-path unet.t7 --epochs 1 --out run").succeeded()
    assert "its own head" in tuned.finding("weights-adapted")["message"]
