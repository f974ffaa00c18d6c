"""The whole wheel's `candor` command starts the program only on the torch that it was built for."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def start(folder, version, has_cuda=True):
    shutil.copytree(Path(__file__).parents[2] / "python/candor", folder / "candor")
    trainer = folder / "candor/trainer"
    trainer.mkdir()
    (trainer / "torch").write_text("2.11.0")
    (trainer / "candor").write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH" "$@"\n')
    (trainer / "candor").chmod(0o755)
    if version:
        (folder / "torch-2.dist-info").mkdir()
        (folder / "torch-2.dist-info/METADATA").write_text(f"Name: torch\nVersion: {version}\n")
        (folder / "torch/lib").mkdir(parents=True)
    if version and has_cuda:
        (folder / "torch/lib/libtorch_cuda.so").touch()
    command = [sys.executable, "-S", "-c", "from candor.program import main; raise SystemExit(main())", "doctor"]
    return subprocess.run(command, env={"PYTHONPATH": str(folder)}, capture_output=True, text=True, check=False)


def test_it_runs_on_the_libraries_of_its_torch(tmp_path):
    assert start(tmp_path, "2.11.0+cu130").stdout == f"{tmp_path}/torch/lib doctor\n"


@pytest.mark.parametrize(
    ("version", "has_cuda", "words"),
    [(None, False, "torch==2.11.0"), ("2.12.1", True, "+torch2.12.1"), ("2.11.0+cpu", False, "has no CUDA")],
)
def test_with_another_torch_it_says_what_to_get(tmp_path, version, has_cuda, words):
    done = start(tmp_path, version, has_cuda)
    assert (done.returncode, done.stdout, words in done.stderr) == (1, "", True)
