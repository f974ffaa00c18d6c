"""Writes the race's images and clips. With no Pillow or `ffmpeg`, as on a bare GPU node, it takes plainer formats."""

import importlib.util
import random
import shutil
import struct
import subprocess
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image

HAS_PILLOW = importlib.util.find_spec("PIL") is not None
MID_GREYS = bytes(96 + value // 4 for value in range(256))

Size = tuple[int, int]  # the width and the height


def noise(count: int) -> bytes:
    return random.randbytes(count).translate(MID_GREYS)


def write_png(path: Path, pixels: bytes, size: Size) -> None:
    """`pixels` are 8-bit grey or RGB, row by row."""
    stride = len(pixels) // size[1]
    rows = b"".join(b"\0" + pixels[start : start + stride] for start in range(0, len(pixels), stride))
    header = struct.pack(">IIBBBBB", *size, 8, 0 if stride == size[0] else 2, 0, 0, 0)
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), b"IEND"):
            file.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))


def write_scan(stem: Path, pixels: bytes, size: Size) -> None:
    """A grey TIFF, or else a PNG."""
    if HAS_PILLOW:
        from PIL import Image

        Image.frombytes("L", size, pixels).save(stem.with_suffix(".tif"), compression="tiff_lzw")
    else:
        write_png(stem.with_suffix(".png"), pixels, size)


def photo(size: Size) -> "Image.Image":
    """Smooth with some grain, so that its JPEG is about as large as a photograph's."""
    from PIL import Image

    coarse = Image.merge("RGB", [Image.effect_noise((size[0] // 8, size[1] // 8), 60) for _ in range(3)])
    return Image.blend(coarse.resize(size, Image.Resampling.BICUBIC), Image.effect_noise(size, 30).convert("RGB"), 0.15)


def write_photo(stem: Path, size: Size) -> None:
    """A JPEG, or else a PNG."""
    if HAS_PILLOW:
        photo(size).save(stem.with_suffix(".jpg"), quality=90)
    else:
        write_png(stem.with_suffix(".png"), noise(3 * size[0] * size[1]), size)


def write_clip(stem: Path, size: Size, frames: int) -> None:
    """MPEG-4 in an AVI, or else uncompressed YUV."""
    width, height = size
    if shutil.which("ffmpeg"):
        source = f"testsrc2=size={width}x{height},noise=alls=12:allf=t:all_seed={random.getrandbits(30)}"
        flags = ["-f", "lavfi", "-i", source, "-frames:v", str(frames), "-q:v", "4"]
        subprocess.run(["ffmpeg", "-v", "error", *flags, stem.with_suffix(".avi")], check=True)
    else:
        header = f"YUV4MPEG2 W{width} H{height} F25:1 C420jpeg\n".encode()
        body = b"".join(b"FRAME\n" + noise(width * height * 3 // 2) for _ in range(frames))
        stem.with_suffix(".y4m").write_bytes(header + body)
