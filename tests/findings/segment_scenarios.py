"""The codes that only the segment recipe raises."""

from pathlib import Path

import h5py
import numpy as np
from candor_cli import candor
from PIL import Image
from scans import SMALL, save, scan, write_hdf5, write_scans
from scenarios import scenario


def check(*flags):
    return candor("check segment", SMALL, *flags)


def check_with(name, pixels):
    data = write_scans()
    save(f"scans/{name}.png", pixels)
    return check(data)


@scenario
def sample_unpaired(faulty):
    data = write_scans()
    if faulty:
        Path("scans/2_2_mask.png").unlink()
    return check(data)


@scenario
def sample_non_finite(faulty):
    data = write_hdf5()
    with h5py.File("train.h5", "a") as file:
        file["images_3"][1, 0, 4, 9] = np.nan if faulty else 0
    return check(data)


@scenario
def samples_left_out(faulty):
    return check(write_scans(), "--train-size 4" if faulty else "--train-size -1")


@scenario
def channel_mismatch(faulty):
    data = write_hdf5()
    with h5py.File("train.h5", "a") as file:
        for patient in range(1, 6):
            name = f"images_{patient}"
            file[name] = file.pop(name)[:].repeat(4 if faulty and patient == 3 else 2, 1)
    return check(data)


@scenario
def mask_size_mismatch(faulty):
    return check_with("2_2_mask", 255 * scan("2_2", (20, 26) if faulty else (24, 40))[1])


@scenario
def mask_smeared(faulty):
    mask = 255 * scan("2_2")[1]
    mask[-1] = np.arange(0, 240, 6) if faulty else 0
    return check_with("2_2_mask", mask)


@scenario
def mask_swapped(faulty):
    data = write_scans()
    if faulty:
        save("scans/2_2.png", 255 * scan("2_2")[1])
        save("scans/2_2_mask.png", scan("2_2")[0])
    return check(data)


@scenario
def orientation_unconfirmed(faulty):
    data = write_scans()
    tags = Image.Exif()
    tags[274] = 3 if faulty else 6
    save("scans/2_2.png", np.rot90(scan("2_2")[0], 2 if faulty else 1), exif=tags)
    return check(data)


@scenario
def no_data_pixels(faulty):
    data = write_hdf5()
    with h5py.File("train.h5", "a") as file:
        file["images_3"][1, 0, :4] = -9999 if faulty else 0
    return check(data)
