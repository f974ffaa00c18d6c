"""Real nets, weights and digits."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from caffe_files import write_lmdb
from candor_cli import candor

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


def test_lenet_learns_from_a_database(digits):
    outcome = candor("train caffe -solver", digits / "lenet_solver.prototxt", "--max-steps 1500 --out run").succeeded()
    assert outcome["metrics"]["accuracy"] >= 0.97


def test_every_prototxt_is_read(shared):
    for path in (shared / "caffe").rglob("*.prototxt"):
        flag = "--solver" if "solver" in path.name else "--model"
        outcome = candor("check caffe --no-rehearsal", flag, path)
        assert not {"file-malformed", "field-unknown", "internal-error"} & set(outcome.faults()), outcome.stderr
