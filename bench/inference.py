"""Times `candor predict` over a folder of images against ONNX Runtime and OpenVINO on the run's own export.

Each side is timed from the start of its command to its end, in fp32. The rivals decode and resize with Pillow, and
write nothing. One that is not installed is left out.
"""

import argparse
import importlib
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

RIVALS = ("onnxruntime", "openvino")
CLASSIFIED_AT_ONCE = 16


def images_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png", ".tif"))


def model_input(path: Path, about: dict[str, Any]) -> Any:
    recipe, how = about["candor"]["recipe"], about.get("preprocessing", {})
    image = Image.open(path).convert("L" if about["inputs"][0]["shape"][1] == 1 else "RGB")
    if recipe == "classify":
        image = ImageOps.fit(image, (how["size"], how["size"]), Image.Resampling.BILINEAR)
    if recipe != "segment":
        return np.asarray(image)
    size = [round(side * how["zoom"]) for side in image.size] if how["tiled"] else how["size"][::-1]
    pixels = np.atleast_3d(np.asarray(image.resize((size[0], size[1]), Image.Resampling.BICUBIC), np.float32))
    return pixels.transpose(2, 0, 1) / 255


def runner_of(rival: str, model: Path, threads: int) -> Callable[[Any], object]:
    library = importlib.import_module(rival)
    if rival == "openvino":
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
        return library.Core().compile_model(model, "CPU", settings)  # type: ignore[no-any-return]
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    session = library.InferenceSession(model, options)
    return lambda batch: session.run(None, {"images": batch})


def run_rival(args: argparse.Namespace) -> None:
    about = json.loads(args.run.with_suffix(".json").read_text())
    run, files = runner_of(args.rival, args.run, args.threads), images_in(args.images)
    step = CLASSIFIED_AT_ONCE if about["candor"]["recipe"] == "classify" else 1
    for first in range(0, len(files), step):
        run(np.stack([model_input(path, about) for path in files[first : first + step]]))


def seconds_of(command: list[Any], rounds: int) -> float | None:
    """The best time, or None if the command fails."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        if subprocess.run(list(map(str, command)), capture_output=True, check=False).returncode != 0:
            return None
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="of classify, detect or segment")
    parser.add_argument("images", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--rival", choices=RIVALS, help="only run this, with an export as RUN")
    args = parser.parse_args()
    if args.rival:
        return run_rival(args)
    threads = ["--threads", args.threads]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        subprocess.run(["candor", "export", args.run, model], capture_output=True, check=True)
        metadata = importlib.import_module("onnxruntime").InferenceSession(model).get_modelmeta().custom_metadata_map
        about = {key: json.loads(text) for key, text in metadata.items()}
        model.with_suffix(".json").write_text(json.dumps(about))
        out = ["--out", Path(folder) / "results", "--overwrite"] if about["candor"]["recipe"] != "classify" else []
        predict = ["candor", "predict", args.run, *threads, *out, "--json"]
        commands = {"candor, one image": [*predict, images_in(args.images)[0]], "candor": [*predict, args.images]}
        for rival in filter(importlib.util.find_spec, RIVALS):
            commands[rival] = [sys.executable, __file__, model, args.images, *threads, "--rival", rival]
        print(f"{len(images_in(args.images))} images")
        for name, command in commands.items():
            seconds = seconds_of(command, args.rounds)
            print(f"{name}: {'failed' if seconds is None else f'{seconds:.2f} s'}", flush=True)
    return None


if __name__ == "__main__":
    main()
