"""The readers, seen through the HDF5 file that --test-output writes."""

import io
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from candor_cli import candor
from PIL import Image
from scans import save

pytestmark = pytest.mark.usefixtures("work")
RNG = np.random.default_rng(0)
COLOUR = RNG.integers(256, size=(21, 37, 3), dtype=np.uint8)
DEEP = RNG.integers(65536, size=(21, 37, 3), dtype=np.uint16)


def by_pillow(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def by_hand(pixels, order="<", planar=False, tile=None, photometric=2):
    """The layouts of TIFF that Pillow does not write. The directory comes first."""
    height, width, channels = pixels.shape
    rows, columns = (tile, tile) if tile else (5, width)
    padded = np.pad(pixels, ((0, -height % rows if tile else 0), (0, -width % columns), (0, 0)))
    blocks = [
        plane[top : top + rows, left : left + columns].astype(pixels.dtype.newbyteorder(order)).tobytes()
        for plane in (np.split(padded, channels, 2) if planar else [padded])
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]
    sizes = [len(block) for block in blocks]
    offsets = list(1024 + np.cumsum([0, *sizes[:-1]]))
    tags = {256: [width], 257: [height], 258: [8 * pixels.itemsize], 262: [photometric], 277: [channels]}
    tags |= {284: [1 + planar], 339: ["uif".index(pixels.dtype.kind) + 1]}
    tags |= {322: [tile], 323: [tile], 324: offsets, 325: sizes} if tile else {273: offsets, 278: [rows], 279: sizes}
    entries, lists = b"", b""
    for tag, values in sorted(tags.items()):
        entries += struct.pack(order + "HHII", tag, 4, len(values), 256 + len(lists) if values[1:] else values[0])
        lists += struct.pack(f"{order}{len(values)}I", *values)
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(tags))
    return ((header + entries).ljust(256, b"\0") + lists).ljust(1024, b"\0") + b"".join(blocks)


def pillows_files():
    picture = Image.fromarray(COLOUR)
    files = [by_pillow(picture.convert(mode), "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    files += [by_pillow(picture.quantize(4), "PNG", bits=2)]
    files += [by_pillow(picture.convert(mode), "JPEG", progressive=mode == "L") for mode in ("L", "RGB")]
    files += [by_pillow(picture.convert(mode), "TIFF") for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")]
    files += [by_pillow(picture, "TIFF", compression=kind) for kind in ("tiff_lzw", "tiff_deflate", "packbits", "jpeg")]
    return [
        *files,
        by_pillow(picture.convert("1"), "TIFF", compression="group4"),
        by_pillow(picture, "TIFF", big_tiff=True),
    ]


def write_numbered(files):
    Path("in").mkdir()
    for number, content in enumerate(files, 1):
        Path(f"in/{number}.png").write_bytes(content)  # the content decides, and not the extension


def as_read(files):
    write_numbered(files)
    candor("check segment --test in --test-output out.h5").succeeded()
    with h5py.File("out.h5") as file:
        return file["images"][:].transpose(0, 2, 3, 1)


def test_eight_bit_files_read_as_in_pillow():
    files = pillows_files()
    for index, (actual, content) in enumerate(zip(as_read(files), files, strict=True)):
        expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
        assert np.abs(255 * actual - expected).max() < 1.01, index
        assert Image.open(io.BytesIO(content)).mode == "CMYK" or np.allclose(255 * actual, expected), index


def test_deep_tiled_and_planar_files_keep_their_values():
    grey, unit = DEEP[..., :1], np.float32(DEEP / 65535)
    cases = [(by_pillow(Image.fromarray(grey[..., 0]), kind), unit[..., :1]) for kind in ("PNG", "TIFF")]
    cases += [(by_pillow(Image.fromarray(unit[..., 0]), "TIFF"), unit[..., :1])]
    cases += [(by_hand(grey, photometric=0), 1 - unit[..., :1]), (by_hand(np.float64(unit)), unit)]
    for order in "<>":
        for planar in (False, True):
            for tile in (None, 16):
                cases += [(by_hand(pixels, order, planar, tile), unit) for pixels in (DEEP, unit)]
                cases += [(by_hand(COLOUR, order, planar, tile), COLOUR / 255)]
    for index, (actual, (_, expected)) in enumerate(zip(as_read([file for file, _ in cases]), cases, strict=True)):
        assert np.allclose(actual, expected, atol=1e-6), index


def test_a_twelve_bit_camera_and_signed_values_fill_the_range():
    assert np.allclose(as_read([by_hand(DEEP >> 4)])[0], (DEEP >> 4) / 4095)
    signed = (DEEP >> 4).astype(np.int16) - 1000
    Path("in/1.png").write_bytes(by_hand(signed))
    candor("check segment --test in --test-output out.h5 --overwrite").succeeded()
    with h5py.File("out.h5") as file:
        assert np.allclose(file["images"][0].transpose(1, 2, 0), (signed - signed.min()) / np.ptp(signed))


def named_in(outcome):
    return {name for f in outcome["findings"] for name in (f["where"].get("sample"), *f.get("samples", []))}


def test_every_short_copy_is_named():
    files = [
        content[: int(share * len(content))] for content in [*pillows_files(), by_hand(DEEP)] for share in (0, 0.3, 0.6)
    ]
    write_numbered(files)
    outcome = candor("check segment --test in --test-output out.h5")
    assert named_in(outcome) == {str(number + 1) for number in range(len(files))}
    assert set(outcome.faults()) == {"sample-truncated"}
    assert not Path("out.h5").exists()


def test_damaged_files_never_crash():
    rng = np.random.default_rng(1)
    files = []
    for content in [*pillows_files(), by_hand(DEEP, planar=True, tile=16), by_hand(COLOUR, ">")] * 12:
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(-160, 160, size=3) % len(content)] = rng.integers(32, size=3)
        files.append(damaged.tobytes())
    write_numbered(files)
    outcome = candor("check segment --test in --test-output out.h5")
    assert outcome.status == 1
    assert "sample-unreadable" in outcome.faults()
    assert "internal-error" not in outcome.faults()


def test_a_stack_of_pages_is_not_cut_to_its_first():
    save("in/1.tif", COLOUR, save_all=True, append_images=[Image.fromarray(COLOUR)] * 2)
    outcome = candor("check segment --test in --test-output out.h5")
    assert "3 pages" in outcome.finding("sample-unreadable")["message"]
