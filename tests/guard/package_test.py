"""`pip install` gives the guard alone, which compiles itself once."""

import os
import shutil
import sys
from pathlib import Path
from subprocess import check_call

import pytest
from guarded import launch

ROOT = Path(__file__).parents[2]


def test_the_wheel_from_a_git_url_builds_the_guard_and_keeps_it():
    pytest.importorskip("setuptools")
    for part in ("python", "src", "docs"):
        shutil.copytree(ROOT / part, Path("checkout", part))
    for name in ("pyproject.toml", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, "checkout")
    git = "git -C checkout -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false"
    for words in ("init --quiet", "add .", "commit --quiet --message all"):
        check_call(f"{git} {words}".split())
    pip = [sys.executable, "-m", "pip", "--quiet"]
    check_call([*pip, "wheel", "--no-index", "--no-build-isolation", f"git+{Path('checkout').resolve().as_uri()}"])
    shutil.rmtree("checkout")
    (wheel,) = Path().glob("candor_guard-*-py3-none-any.whl")
    check_call([*pip, "install", "--no-index", "--target", "site", wheel])
    # Optimising would double the time of this test.
    Path("compiler").write_text(f'#!/bin/sh\nexec {os.environ.get("CXX", "c++")} "$@" -O0\n')
    Path("compiler").chmod(0o755)
    env = {
        "PATH": f"{Path.cwd()}/site/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(Path.cwd() / "site"),
        "CANDOR_CACHE": str(Path.cwd() / "cache"),
        "CANDOR_GUARD_PREBUILT": "",
        "CXX": "./compiler",
    }
    for is_first in (True, False):
        outcome = launch(sys.executable, "-c", "import torch; torch.ones(3)[torch.tensor([5])]", env=env)
        assert outcome.faults() == ["index-out-of-range"], outcome.stderr
        assert ("compiling the guard" in outcome.stderr) == is_first
