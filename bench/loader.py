"""Times candor's loader on one core, beside a PyTorch DataLoader that decodes and augments alike with Pillow.

Clips stay bytes, and a detector's images are standardised. Neither side has a second process or thread.
"""

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from sample_files import photo
from torch.utils.data import DataLoader, Dataset
from workloads import reference, write_photos

transforms = reference("torchvision.transforms")
pictures = reference("torchvision.transforms.functional")
BATCH, BATCHES = 8, 12
FRAMES, SIDE = 16, 112
MEAN, DEVIATION = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]]).view(2, 3, 1, 1)


def write_frames(folder: Path) -> None:
    for index in range(24):
        clip = folder / f"clips/class{index % 2}/{index}"
        clip.mkdir(parents=True)
        for frame in range(2 * FRAMES):
            photo((320, 240)).save(clip / f"image_{frame + 1:05}.jpg", quality=90)


def load_clip(folder: Path) -> torch.Tensor:
    start = random.randint(1, FRAMES + 1)
    frames = [Image.open(folder / f"image_{start + i:05}.jpg") for i in range(FRAMES)]
    region = transforms.RandomResizedCrop.get_params(frames[0], (0.25, 1), (3 / 4, 4 / 3))
    frames = [pictures.resized_crop(frame, *region, [SIDE, SIDE]) for frame in frames]
    if random.random() < 0.5:
        frames = [pictures.hflip(frame) for frame in frames]
    return torch.stack([pictures.pil_to_tensor(frame) for frame in frames])


def load_photo(path: Path) -> torch.Tensor:
    image = pictures.resize(Image.open(path), 600)
    pixels: torch.Tensor = pictures.pil_to_tensor(pictures.hflip(image) if random.random() < 0.5 else image)
    return pixels.float().sub_(MEAN).div_(DEVIATION)


class Files(Dataset[torch.Tensor]):
    def __init__(self, paths: list[Path], load: Callable[[Path], torch.Tensor]) -> None:
        self.paths, self.load = paths, load

    def __len__(self) -> int:
        return BATCH * BATCHES

    def __getitem__(self, index: Any) -> torch.Tensor:
        return self.load(self.paths[index % len(self.paths)])


def race(title: str, flags: str, files: Files, folder: Path) -> None:
    flags += f" --batch-size {BATCH} --profile-steps {BATCHES} --device cpu --threads 1 --workers 0 --no-val --json"
    done = subprocess.run(["candor", "time", *flags.split()], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    ours = BATCH / json.loads(done.stdout)["profile"]["data"]
    start = time.perf_counter()
    count = sum(len(batch) for batch in DataLoader(files, BATCH, shuffle=True))
    theirs = count / (time.perf_counter() - start)
    print(f"{title}: candor {ours:.0f}, DataLoader {theirs:.0f} a second: {ours / theirs:.1f}x", flush=True)


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_frames(folder)
        write_photos(folder)
        clips = Files(list(folder.glob("clips/*/*")), load_clip)
        race("clips", "video --video-path clips --model-depth 10 --resnet-widen-factor 0.125", clips, folder)
        photos = Files(list(folder.glob("voc/JPEGImages/*")), load_photo)
        race("images", "detect --voc voc --width 2 --scale 600", photos, folder)


if __name__ == "__main__":
    main()
