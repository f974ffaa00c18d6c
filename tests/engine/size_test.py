"""Memory beside large data: short forms of bench/size.py."""

from pathlib import Path

import h5py
import pytest
import scans
from caffe_files import layer, write_solver
from candor_cli import candor, peak_bytes_of
from dialogues import random_pairs, write_pairs

pytestmark = pytest.mark.usefixtures("work")

SHAPE = (420, 580)


def write_arrays(name, rows):
    """A row takes 2 MB once it is read."""
    with h5py.File(name, "w") as file:
        file.create_dataset("images", (rows, 1, *SHAPE), "f4", fillvalue=0.5)
        file.create_dataset("masks", (rows, *SHAPE), "f4")[:5, :99] = 1
    return name


def segment(rows):
    return f"segment --data {write_arrays(f'{rows}.h5', rows)} {scans.SMALL}"


def caffe(rows):
    Path("files.txt").write_text(write_arrays(f"{rows}.h5", rows))
    net = layer("HDF5Data", "", "images masks", 'hdf5_data_param { source: "files.txt" batch_size: 2 }')
    net += layer("Scale", "images", "scaled") + layer("EuclideanLoss", "scaled masks", "loss")
    return "caffe " + write_solver(net, "max_iter: 2")


@pytest.mark.parametrize("write", [segment, caffe])
def test_memory_does_not_grow_with_an_hdf5_file(write):
    small, large = (peak_bytes_of("train", write(rows), "--max-steps 2") for rows in (20, 200))
    assert large - small < 40e6


def test_the_predicted_peak_covers_the_reading_of_a_large_corpus():
    flags = f"chat {write_pairs(random_pairs(200_000, 8))} --hidden-size 8 --no-val --max-steps 2"
    predicted = candor("check", flags).succeeded()["memory"]["peak_bytes"]
    assert predicted == pytest.approx(peak_bytes_of("train", flags), rel=0.15)
