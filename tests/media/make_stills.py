"""Writes the inputs of stills_test.cpp to the working folder, with Pillow's pixels for each in NAME.raw."""

import io
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

RANDOM = np.random.default_rng(0)


def encoded(mode: str, kind: str = "JPEG", size: tuple[int, int] = (37, 22), progressive: bool = False) -> bytes:
    noise = RANDOM.integers(0, 256, (size[1], size[0], 4), dtype=np.uint8)
    image = Image.frombytes("CMYK" if mode == "CMYK" else "RGBA", size, noise.tobytes())
    if mode == "P":
        image = image.convert("RGB")  # Pillow warns of a palette with alpha
    out = io.BytesIO()
    image.convert(mode).save(out, kind, progressive=progressive)
    return out.getvalue()


def decoded(images: Sequence[bytes], mode: str = "RGB") -> bytes:
    return b"".join(Image.open(io.BytesIO(image)).convert(mode).tobytes() for image in images)


def write_folder(name: str, images: Sequence[bytes]) -> None:
    Path(name).mkdir()
    for number, image in enumerate(images, 1):
        Path(name, f"image_{number:05}.jpg").write_bytes(image)
    Path(f"{name}.raw").write_bytes(decoded(images))


def write_rows(name: str, **data_sets: Sequence[bytes]) -> None:
    with h5py.File(name, "w") as file:
        for key, rows in data_sets.items():
            data_set = file.create_dataset(key, (len(rows),), dtype=h5py.vlen_dtype("uint8"))
            for index, row in enumerate(rows):
                data_set[index] = np.frombuffer(row, dtype="uint8")


def main() -> None:
    frames = [encoded("RGB") for _ in range(12)]
    write_folder("plain", frames)
    write_folder("jpeg", [encoded("L"), encoded("CMYK"), encoded("RGB", size=(9, 70), progressive=True)])
    write_folder("png", [encoded(mode, "PNG") for mode in ("RGB", "RGBA", "L", "LA", "P", "1")])

    u, v = ([encoded("L") for _ in range(3)] for _ in "uv")
    write_rows("flow.hdf5", video_u=u, video_v=v)
    planes = [np.frombuffer(decoded(images, "L"), dtype="uint8") for images in (u, v)]
    Path("flow.raw").write_bytes(np.stack(planes, axis=1).tobytes())
    write_rows("uneven_flow.hdf5", video_u=u, video_v=v[:2])
    write_rows("plain.hdf5", video=frames)
    write_rows("no_rows.hdf5", video=[])
    write_rows("cut_row.hdf5", video=[frames[0], frames[1][:-50]])
    others = {
        "fixed": np.array(frames),
        "numbers": np.arange(5),
        "pixels": np.zeros((2, 4, 4, 3), dtype="uint8"),
        "linked": h5py.ExternalLink("plain.hdf5", "video"),
    }
    for name, value in others.items():
        with h5py.File(f"{name}.hdf5", "w") as file:
            file["video"] = value


if __name__ == "__main__":
    main()
