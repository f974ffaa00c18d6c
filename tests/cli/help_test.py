"""The version, the help, "did you mean" and colour."""

import contextlib
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from candor_cli import candor

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.usefixtures("work")


def printed(words):
    return subprocess.check_output(["candor", *words.split()], text=True)


def test_the_program_the_wheel_and_the_conda_package_have_one_version():
    version = re.fullmatch(r"candor (\d+\.\d+\.\d+), libtorch \S+\n", printed("--version"))[1]
    assert candor("--version").succeeded()["version"] == printed("--version").strip()
    assert f'__version__ = "{version}"' in (ROOT / "python/candor/__init__.py").read_text()
    assert f"  version: {version}\n" in (ROOT / "packaging/conda/recipe.yaml").read_text()


def test_each_command_has_help_however_it_is_asked_for():
    for command in re.findall(r"^  candor ([a-z]+)", printed("--help"), re.MULTILINE):
        assert f"candor {command}" in printed(f"{command} --help")
    assert printed("help train chat") == printed("train chat -h")


@pytest.fixture
def bot(work):
    Path("pairs.tsv").write_text("".join(f"say {number}\tit is {number}\n" for number in range(10)))
    return candor("train chat --corpus pairs.tsv --hidden-size 4 --max-steps 1 --threads 1 --out bot").succeeded()


def test_a_small_model_and_a_slip_after_training_are_told_plainly(bot):
    assert f", {bot['parameters']} parameters\n" in bot.stderr
    assert candor("eval bot pairs.tsv").finding("usage")["fix"] == "put its flag before it, such as --corpus"
    assert candor("export bot models/bot.pth").finding("write-failed")["fix"] == "make the folder 'models' first"


@pytest.mark.usefixtures("bot")
def test_the_help_for_a_run_is_that_of_its_recipe():
    assert printed("predict bot --help") == printed("predict chat --help")
    assert printed("completion -- predict bot --beam").startswith("--beam-size\t")


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("train video --epoch 3", "--epochs"),
        ("train video --sede 3", "--seed"),
        ("train video --pretrain x", "--pretrain-path"),
        ("train video --sample 3", "--sample-size or --sample-duration or --sample-t-stride"),
        ("train video --depth=18", "--model-depth"),
        ("train segment --learning_rate 0.1", "--lr"),
        ("train segment --batch 4", "--batch-size"),
        ("train segment --gpu 0,1", "--gpus"),
        ("train chat --hiddensize 4", "--hidden-size"),
        ("train detect --hlep", "--help"),
        ("train detect --backbone resnt50", "'resnet50'"),
        ("doctor --kernl relu", "--kernel"),
        ("trian video", "'train'"),
        ("train vidoe", "'video'"),
        ("--verison", "'--version'"),
    ],
)
def test_a_slip_gets_what_was_meant(words, meant):
    outcome = candor(words)
    assert outcome.status == 2
    assert outcome.finding("usage")["fix"] == f"did you mean {meant}?"


def test_a_flag_like_no_other_gets_no_guess():
    assert candor("train video --quaternion").finding("usage")["fix"] == "--help lists the flags"


def test_a_word_that_names_nothing_may_have_meant_a_folder():
    assert candor("train clips").finding("usage")["message"] == "there is no recipe, file or folder 'clips'"
    assert candor("demo clips").finding("usage")["message"] == "there is no recipe 'clips'"


def test_the_guard_offers_its_own_flags():
    done = subprocess.run(["candor", "run", "--strikt", "--", "true"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "did you mean --strict?" in done.stderr


def on_terminal(command, settings):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment | settings):
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's text with EIO
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()


TRAINER = ["candor", "check", "chat", "--corpus", "absent.tsv"]
GUARD = ["candor", "run", "--", sys.executable, "-c", "import torch; torch.ones(3)[torch.tensor([5])]"]


@pytest.mark.parametrize(
    ("command", "settings", "is_coloured"),
    [
        (TRAINER, {}, True),
        (TRAINER, {"NO_COLOR": ""}, True),
        (TRAINER, {"NO_COLOR": "1"}, False),
        (TRAINER, {"TERM": "dumb"}, False),
        (GUARD, {}, True),
        (GUARD, {"NO_COLOR": "1"}, False),
    ],
)
def test_findings_are_coloured_on_a_terminal_unless_that_is_refused(command, settings, is_coloured):
    shown = on_terminal(command, settings)
    assert "fix:" in shown
    assert bool(re.search(r"\x1b\[[\d;]*m", shown)) == is_coloured


def test_a_pipe_gets_no_escapes():
    assert "\x1b" not in candor(TRAINER[1:], env={"TERM": "xterm"}).stderr
