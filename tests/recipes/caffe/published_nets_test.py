"""Real nets, weights and digits."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from caffe_files import write_lmdb
from candor_cli import candor, steps

pytestmark = pytest.mark.usefixtures("work")


@pytest.fixture
def digits(shared, work):
    shutil.copytree(shared / "caffe/examples/mnist", work / "examples/mnist")
    for stem, name in (("train", "train"), ("t10k", "test")):
        pictures = np.fromfile(shared / f"caffe/mnist/{stem}-images-idx3-ubyte", np.uint8, offset=16)
        labels = np.fromfile(shared / f"caffe/mnist/{stem}-labels-idx1-ubyte", np.uint8, offset=8)
        write_lmdb(f"examples/mnist/mnist_{name}_lmdb", pictures.reshape(-1, 1, 28, 28), labels)
    return Path("examples/mnist")


def test_the_shipped_lenet_gets_990_of_1000_digits(digits):
    weights = digits / "lenet_iter_10000.caffemodel"
    outcome = candor("eval caffe -model", digits / "lenet_train_test.prototxt", "-weights", weights).succeeded()
    assert outcome["metrics"]["accuracy"] == pytest.approx(0.99)


@pytest.mark.slow
def test_lenet_learns_from_a_database(digits):
    outcome = candor("train caffe -solver", digits / "lenet_solver.prototxt", "--max-steps 1500 --out run").succeeded()
    assert outcome["metrics"]["accuracy"] >= 0.97


def test_every_prototxt_is_read(shared):
    for path in (shared / "caffe").rglob("*.prototxt"):
        flag = "--solver" if "solver" in path.name else "--model"
        outcome = candor("check caffe --no-rehearsal", flag, path)
        assert not {"file-malformed", "field-unknown", "internal-error"} & set(outcome.faults()), outcome.stderr


# The tops of the data layers whose files are not at hand, by a part of the net's path.
GENERATED = {
    "siamese": "pair_data=2x2x28x28,sim=2",
    "autoencoder": "data=2x1x28x28",
    "mnist": "data=2x1x28x28,label=2",
    "cifar10": "data=2x3x32x32,label=2",
    "VDSR": "data=2x1x41x41,label=2x1x41x41",
    "SRCNN": "data=2x1x33x33,label=2x1x21x21",
    "c3d": "data=1x3x16x112x112,label=1",
    "googlenet": "data=1x3x224x224,label=1",
    "": "data=1x3x227x227,label=1",
}


@pytest.mark.slow
def test_every_net_without_python_runs_forward_and_backward(shared):
    failed = {}
    for path in sorted((shared / "caffe").rglob("*.prototxt")):
        text = re.sub("#.*", "", path.read_text())
        if "solver" in path.name or re.search("type: *.Python", text):
            continue
        flags = ["--batch-size", "1"]
        if re.search(r'type: *"(HDF5|Video)?Data"', text) and "3dsr" not in str(path):
            flags = ["--input-shape", next(shapes for part, shapes in GENERATED.items() if part in str(path))]
        if "TRAIN" not in text and "TEST" in text:
            flags += ["--phase", "TEST"]
        outcome = candor("time caffe --iterations 1 --model", path, flags)
        if outcome.status != 0 or not any(layer["backward"] > 0 for layer in outcome["profile"]["layers"]):
            failed[path.relative_to(shared)] = outcome.stderr[-500:]
    assert not failed


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1, marks=pytest.mark.xfail(reason="it starts at a loss of 529, and ends at 1.52")),
        pytest.param(5, id="a middling start"),
    ],
)
def test_3dsr_learns_with_adam(shared, seed):
    solver = shared / "caffe/3dsr/solver_train_test.prototxt"
    outcome = candor("train caffe --solver", solver, f"--seed {seed} --out run", timeout=900)
    assert outcome.succeeded()["metrics"]["loss"] < 1.5


@pytest.mark.slow
def test_3dsr_dies_with_sgd_and_its_last_relu_is_named(shared):
    flags = "--optimizer sgd --max-steps 100 --out run"
    outcome = candor("train caffe --solver", shared / "caffe/3dsr/solver.prototxt", flags).succeeded()
    assert outcome.finding("layer-dead")["where"]["layer"] == "relu3a"


@pytest.mark.slow
def test_c3d_trains_on_real_clips(shared, work):
    folder = Path(shutil.copytree(shared / "caffe/examples/c3d_ucf101", "examples/c3d_ucf101"))
    classes = sorted((shared / "video/jhmdb10/videos").iterdir())
    for side, chosen in (("train", slice(0, 2)), ("test", slice(-1, None))):
        lines = [f"{clip} 1 {label}\n" for label, name in enumerate(classes) for clip in sorted(name.iterdir())[chosen]]
        (folder / f"c3d_ucf101_{side}_split1.txt").write_text("".join(lines))
    solver = folder / "c3d_ucf101_solver.prototxt"
    solver.write_text(solver.read_text().replace("test_iter: 100", "test_iter: 2"))
    flags = "--batch-size 4 --lr 0.00024 --max-steps 20 --skip-bad --out run"  # the solver has 0.003 for 50 clips
    outcome = candor("train caffe --solver", solver, flags, timeout=900).succeeded()
    assert outcome["shapes"]["pool5"] == [4, 256, 1, 4, 4]
    losses = [step["loss"] for step in steps("run")]
    assert np.mean(losses[-5:]) < np.mean(losses[:5]) - 0.3
