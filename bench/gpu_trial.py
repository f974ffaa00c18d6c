"""Tries every CUDA path of the `candor` on the PATH on this machine's GPU, and writes what it saw as one JSON file."""

import argparse
import functools
import json
import math
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

RECIPES = ("segment", "video", "chat", "caffe", "detect")
STEPS = 5
MOST_SECONDS = 570
BAD_LABEL = """\
import torch
scores = torch.ones(4, 3, device="cuda", requires_grad=True)
torch.nn.functional.cross_entropy(scores, torch.tensor([0, 1, 3, 2], device="cuda")).backward()
print(scores.grad.sum().item())
"""

Result = dict[str, Any]


class Trial:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.deadline = time.monotonic() + MOST_SECONDS
        self.training: dict[str, list[str]] = {}  # for each recipe, the command of its demo

    def run(self, *command: object, check: bool = True) -> "subprocess.CompletedProcess[str]":
        seconds = self.deadline - time.monotonic()
        words = list(map(str, command))
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=seconds, check=check)

    def losses(self, run: str) -> list[float]:
        records = map(json.loads, (self.folder / run / "metrics.jsonl").read_text().splitlines())
        return [record["loss"] for record in records if "lr" in record]

    def doctor(self) -> Result:
        done = self.run("candor", "doctor", "--device", "cuda", "--json", check=False)
        return {"passed": done.returncode == 0, "doctor": json.loads(done.stdout)}

    def learns(self, recipe: str) -> Result:
        done = self.run("candor", "demo", recipe, "--device", "cuda", "--out", recipe, "--json")
        words = shlex.split(re.findall(r"^\$ (candor train .*)", done.stderr, re.MULTILINE)[0])
        self.training[recipe] = words[: words.index("--out")]
        result = json.loads(done.stdout)
        faults = [finding for finding in result["findings"] if finding["severity"] != "note"]
        return {"passed": not faults, "device": result["device"], "metrics": result["metrics"], "faults": faults}

    def agrees_with_cpu(self, recipe: str) -> Result:
        losses = {}
        for device in ("cpu", "cuda"):
            flags = ["--device", device, "--precision", "fp32", "--max-steps", STEPS, "--out", f"{recipe}-{device}"]
            self.run(*self.training[recipe], *flags)
            losses[device] = self.losses(f"{recipe}-{device}")
        pairs = zip(losses["cpu"], losses["cuda"], strict=True)
        return {"passed": all(math.isclose(*pair, rel_tol=0.01) for pair in pairs), "losses": losses}

    def resumes(self, recipe: str) -> Result:
        command = [*self.training[recipe], "--device", "cuda", "--max-steps", "40", "--save-every", "2", "--out"]
        whole, broken = (self.folder / f"{recipe}-{name}" for name in ("whole", "broken"))
        self.run(*command, whole)
        with subprocess.Popen(
            [*command, broken], cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            while process.poll() is None and time.monotonic() < self.deadline:
                if (broken / "checkpoints/previous.safetensors").exists():
                    break
                time.sleep(0.001)
            process.kill()
        resumed = "resuming from step" in self.run(*command, broken, "--resume").stderr
        ends = {(run / "checkpoints/last.safetensors").read_bytes() for run in (whole, broken)}
        return {"passed": resumed and len(ends) == 1, "was_resumed": resumed}

    def sanitizes(self) -> Result:
        if shutil.which("compute-sanitizer") is None:
            return {"skipped": "compute-sanitizer is not on the PATH"}
        sanitizer = ["compute-sanitizer", "--error-exitcode", 9, "--target-processes", "all"]
        flags = ["--device", "cuda", "--max-steps", 1, "--no-val", "--out", "sanitized"]
        # libtorch's allocator would hide a write just past a tensor.
        done = self.run(
            "env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", *sanitizer, *self.training["detect"], *flags, check=False
        )
        return {"passed": done.returncode == 0, "output": done.stdout[-2000:]}

    def guards(self) -> Result:
        (self.folder / "bad_label.py").write_text(BAD_LABEL)
        plain = self.run(sys.executable, "bad_label.py", check=False).stderr
        guarded = self.run("candor", "run", "--", sys.executable, "bad_label.py", check=False).stderr
        is_named = "error[label-out-of-range]" in guarded and "device-side assert" not in guarded
        return {"passed": "device-side assert" in plain and is_named, "guarded": guarded[-2000:]}

    def races(self, recipe: str) -> Result:
        race = [sys.executable, Path(__file__).resolve().with_name("race.py"), recipe]
        line = self.run(*race, "--device", "cuda", "--precision", "bf16", "--rounds", 1).stdout
        candor, pytorch, ratio = map(float, re.findall(r"\d+\.\d+", line))
        return {"passed": True, "candor": candor, "pytorch": pytorch, "ratio": ratio}


def attempt(part: Callable[[], Result]) -> Result:
    start = time.monotonic()
    try:
        result = part()
    except subprocess.CalledProcessError as error:
        result = {"passed": False, "error": error.stderr[-2000:]}
    except (subprocess.TimeoutExpired, KeyError, ValueError) as error:  # a KeyError follows from a demo that failed
        result = {"passed": False, "error": repr(error)}
    return result | {"seconds": round(time.monotonic() - start, 1)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the JSON file, which is written again after each part")
    parser.add_argument("--only", default="", help="a pattern for the names of the parts, such as 'chat|guard'")
    args = parser.parse_args()

    results: dict[str, Result] = {}
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder))
        parts: dict[str, Callable[[], Result]] = {"doctor": trial.doctor}
        for check in (trial.learns, trial.agrees_with_cpu, trial.resumes):
            parts |= {f"{recipe} {check.__name__}": functools.partial(check, recipe) for recipe in RECIPES}
        parts |= {"detect sanitizer": trial.sanitizes, "guard": trial.guards}
        parts |= {f"race of {recipe}": functools.partial(trial.races, recipe) for recipe in RECIPES}
        for name, part in parts.items():
            if re.search(args.only, name):
                results[name] = result = attempt(part)
                print(name, result.get("skipped") or ("passed" if result["passed"] else "FAILED"), sep=": ", flush=True)
                args.out.write_text(json.dumps(results, indent=1) + "\n")
    return int(not all(result.get("passed", True) for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
