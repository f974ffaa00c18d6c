"""Scenarios for files that are too large."""

from pathlib import Path

from oversized import png_stating
from scenarios import check, scenario


@scenario
def limit_exceeded(faulty):
    if faulty:
        Path("clips/run/run_01/image_00002.png").write_bytes(png_stating(30_000, 30_000))
    return check()
