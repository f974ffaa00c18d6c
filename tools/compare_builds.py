"""Runs two builds of candor on every recipe, and reports each result that is not the same, byte for byte.

    ./dev exec python tools/compare_builds.py OLD_CANDOR NEW_CANDOR ["FLAGS OF train"...]

Each case is trained, resumed, scored and exported by both. With no flags, the cases are the small runs of the tests.
A change that should alter no result, such as a refactoring, must leave this silent.
"""

import contextlib
import hashlib
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from safetensors import safe_open

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))

# These depend on the clock, on the memory in use, or on what the kernels' cache holds.
MEASURED = {"time", "memory", "samples_per_second", "kernels_verified"}


def contents_of(checkpoint: Path) -> dict[str, Any]:
    """Its header, less the name of the build, and a digest of each tensor."""
    with safe_open(checkpoint, "numpy") as file:
        contents: dict[str, Any] = json.loads(file.metadata()["checkpoint"])
        del contents["environment"]["build"]
        for name in file.keys():  # noqa: SIM118
            contents[name] = hashlib.sha256(file.get_tensor(name).tobytes()).hexdigest()
    return contents


def results_of(program: str, flags: str) -> dict[str, Any]:
    """Everything that one build makes of one case, by name."""
    results: dict[str, Any] = {}
    commands = {
        "train": f"train {flags} --max-steps 4 --out run",
        "resume": f"train {flags} --max-steps 8 --out run --resume",
        "eval": "eval run",
        "export": "export run run/model.safetensors",
    }
    for name, words in commands.items():
        ran = subprocess.run([program, *shlex.split(words), "--json"], capture_output=True, text=True, check=False)
        if ran.returncode != 0:
            raise RuntimeError(f"{program} {words} failed:\n{ran.stderr}")
        results |= {f"{name}: {key}": value for key, value in json.loads(ran.stdout).items() if key not in MEASURED}
    for checkpoint in Path("run/checkpoints").glob("*.safetensors"):
        results |= {f"{checkpoint.name}: {key}": value for key, value in contents_of(checkpoint).items()}
    for name in ("config.toml", "metrics.jsonl", "checkpoints/samples.json", "model.safetensors"):
        if Path("run", name).exists():
            results[name] = hashlib.sha256(Path("run", name).read_bytes()).hexdigest()
    shutil.rmtree("run")
    return results


def main(old: str, new: str, *cases: str) -> int:
    """Returns 1 if anything differs."""
    from small_runs import RECIPES, small_run  # type: ignore[import-not-found]

    old, new = (str(Path(program).resolve()) for program in (old, new))
    known = subprocess.check_output([old, "--help"], text=True)
    differences = 0
    for case in cases or [recipe for recipe in RECIPES if f"\n  {recipe} " in known]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            flags = case if cases else small_run(case).removeprefix("train ")
            before, after = results_of(old, flags), results_of(new, flags)
        differing = sorted(key for key in before | after if before.get(key) != after.get(key))
        print(f"{case}: {len(before)} results compared, {len(differing)} differ")
        for key in differing[:10]:
            print(f"  {key}\n    was {before.get(key)}\n    is  {after.get(key)}")
        differences += len(differing)
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
