"""Tries every CUDA path of the `candor` on the PATH on this machine's GPU, and writes what it saw as one JSON file."""

import argparse
import functools
import json
import math
import os
import re
import shlex
import shutil
import signal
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
MOST_SECONDS_A_COMMAND = 240  # so that one that hangs leaves time for the others
BAD_LABEL = """\
import sys
import torch
scores = torch.ones(4, 3, device=sys.argv[1], requires_grad=True)
torch.nn.functional.cross_entropy(scores, torch.tensor([0, 1, 3, 2], device=sys.argv[1])).backward()
print(scores.grad.sum().item())
"""

Result = dict[str, Any]


class Trial:
    """Each part returns "passed", or "skipped" with the reason, or both if it could do only some of its work."""

    def __init__(self, folder: Path, device: str, precision: str | None, is_tiny: bool) -> None:
        self.folder, self.device, self.precision, self.is_tiny = folder, device, precision, is_tiny
        self.deadline = time.monotonic() + MOST_SECONDS
        self.demos: dict[str, subprocess.CompletedProcess[str]] = {}

    def run(self, *command: object, check: bool = True) -> "subprocess.CompletedProcess[str]":
        seconds = min(MOST_SECONDS_A_COMMAND, self.deadline - time.monotonic())
        words, pipe = list(map(str, command)), subprocess.PIPE
        with subprocess.Popen(
            words, cwd=self.folder, stdout=pipe, stderr=pipe, text=True, errors="replace", start_new_session=True
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=seconds)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)  # with its children, which would slow the later parts
                raise
        done = subprocess.CompletedProcess(words, process.returncode, stdout, stderr)
        if check:
            done.check_returncode()
        return done

    def demo(self, recipe: str) -> "subprocess.CompletedProcess[str]":
        if recipe not in self.demos:
            flags = ["--device", self.device, "--out", recipe, "--json"]
            flags += ["--max-steps", "1"] if self.is_tiny else []
            flags += ["--precision", self.precision] if self.precision else []
            self.demos[recipe] = self.run("candor", "demo", recipe, *flags, check=False)
        return self.demos[recipe]

    def training(self, recipe: str) -> list[str]:
        """The command that trains on the demo's data. It serves even if the demo itself failed on the device."""
        demo = self.demo(recipe)
        announced = re.search(r"^\$ (candor train .*)", demo.stderr, re.MULTILINE)
        if announced is None:
            raise subprocess.CalledProcessError(demo.returncode, demo.args, demo.stdout, demo.stderr)
        words = shlex.split(announced[1])
        return words[: words.index("--out")]

    def losses(self, run: str) -> list[float]:
        records = map(json.loads, (self.folder / run / "metrics.jsonl").read_text().splitlines())
        return [record["loss"] for record in records if "lr" in record]

    def doctor(self) -> Result:
        done = self.run("candor", "doctor", "--device", self.device, "--json", check=False)
        return {"passed": done.returncode == 0, "doctor": json.loads(done.stdout)}

    def learns(self, recipe: str) -> Result:
        done = self.demo(recipe)
        done.check_returncode()
        result = json.loads(done.stdout)
        faults = [finding for finding in result["findings"] if finding["severity"] != "note"]
        if self.is_tiny:  # one step learns nothing
            faults = [fault for fault in faults if fault["code"] != "below-baseline"]
        return {"passed": not faults, "device": result["device"], "metrics": result["metrics"], "faults": faults}

    def agrees_with_cpu(self, recipe: str) -> Result:
        if self.device == "cpu":
            return {"skipped": "the device is the CPU"}
        losses = {}
        for device in ("cpu", "cuda"):
            flags = ["--device", device, "--precision", "fp32", "--max-steps", STEPS, "--out", f"{recipe}-{device}"]
            self.run(*self.training(recipe), *flags)
            losses[device] = self.losses(f"{recipe}-{device}")
        pairs = zip(losses["cpu"], losses["cuda"], strict=True)
        return {"passed": all(math.isclose(*pair, rel_tol=0.01) for pair in pairs), "losses": losses}

    def resumes(self, recipe: str) -> Result:
        command = [*self.training(recipe), "--device", self.device, "--max-steps", "40", "--save-every", "2", "--out"]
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
        if self.device == "cpu":
            return {"skipped": "compute-sanitizer needs a GPU"}
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
        if program is None:
            return {"skipped": f"compute-sanitizer is neither on the PATH nor in {toolkit}"}
        # Only candor's own kernels are checked: cuDNN's would take most of the time.
        sanitizer = [program, "--error-exitcode", 9, "--kernel-name", "kns=candor", "--report-api-errors", "no"]
        flags = ["--device", "cuda", "--max-steps", 1, "--no-val", "--out", "sanitized"]
        # libtorch's allocator would hide a write just past a tensor.
        command = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", *sanitizer, *self.training("detect"), *flags]
        done = self.run(*command, check=False)
        is_clean = done.returncode == 0 and "ERROR SUMMARY: 0 errors" in done.stdout
        return {"passed": is_clean, "output": done.stdout[-2000:], "log": done.stderr[-2000:]}

    def guards(self) -> Result:
        (self.folder / "bad_label.py").write_text(BAD_LABEL)
        program = [sys.executable, "bad_label.py", self.device]
        plain = self.run(*program, check=False).stderr
        guarded = self.run("candor", "run", "--", *program, check=False).stderr
        fails_unguarded = ("device-side assert" if self.device == "cuda" else "IndexError") in plain
        is_named = "error[label-out-of-range]" in guarded and "device-side assert" not in guarded
        return {"passed": fails_unguarded and is_named, "plain": plain[-500:], "guarded": guarded[-2000:]}

    def races(self, recipe: str) -> Result:
        precision = self.precision or "bf16"
        race = [sys.executable, Path(__file__).resolve().with_name("race.py"), recipe, "--rounds", 1, "--json"]
        flags = ["--device", self.device, "--precision", precision]
        result: Result = json.loads(self.run(*race, *flags, *(["--tiny"] if self.is_tiny else [])).stdout)
        return {"passed": True, "precision": precision} | result

    def attempt(self, part: Callable[[], Result]) -> Result:
        start = time.monotonic()
        if start >= self.deadline:
            return {"passed": False, "skipped": f"the trial's {MOST_SECONDS} seconds were over; run it with --only"}
        try:
            result = part()
        except subprocess.CalledProcessError as error:
            result = {"passed": False, "error": error.stderr[-2000:], "output": error.stdout[-2000:]}
        except (subprocess.TimeoutExpired, OSError, KeyError, ValueError) as error:
            result = {"passed": False, "error": repr(error)}
        return result | {"seconds": round(time.monotonic() - start, 1)}


def verdict(result: Result) -> str:
    outcome = [] if "passed" not in result else ["passed" if result["passed"] else "FAILED"]
    return "; ".join(outcome + ([f"skipped: {result['skipped']}"] if "skipped" in result else []))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the JSON file, which is written again after each part")
    parser.add_argument("--only", default="", help="a pattern for the names of the parts, such as 'chat|guard'")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu tests an installation")
    parser.add_argument(
        "--tiny", action="store_true", help="one step of each demo, and tiny races, to test this script"
    )
    parser.add_argument(
        "--precision", choices=["bf16", "fp32"], help="of the demos (else candor's choice) and races (bf16)"
    )
    args = parser.parse_args()

    results: dict[str, Result] = {}
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), args.device, args.precision, args.tiny)
        parts: dict[str, Callable[[], Result]] = {"doctor": trial.doctor}
        for check in (trial.learns, trial.agrees_with_cpu, trial.resumes):
            parts |= {f"{recipe} {check.__name__}": functools.partial(check, recipe) for recipe in RECIPES}
        parts |= {"detect sanitizer": trial.sanitizes, "guard": trial.guards}
        parts |= {f"race of {recipe}": functools.partial(trial.races, recipe) for recipe in RECIPES}
        chosen = [name for name in parts if re.search(args.only, name)]
        if not chosen:
            parser.error(f"--only matches none of the parts: {', '.join(parts)}")
        for name in chosen:
            results[name] = trial.attempt(parts[name])
            print(f"{name}: {verdict(results[name])}", flush=True)
            args.out.write_text(json.dumps(results, indent=1) + "\n")
    return int(not all(result.get("passed", True) for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
