"""Completion, in the real shells. One that is not installed is skipped."""

import os
import pty
import select
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("work")
# What is typed before the tab, and the last word after it.
LINES = {
    "candor tr": "train",
    "candor train seg": "segment",
    "candor train cli": "clips/",
    "candor train video --video-p": "--video-path",
    "candor train video --json --video-path cl": "clips/",
    "candor train video --model dense": "densenet",
    "candor train video --model=dense": "--model=densenet",
    "candor train video --video-path=cl": "--video-path=clips/",
    "candor train video --epochs cl": "cl",
    "candor train chat --hidden": "--hidden-size",
    "candor train chat --video-p": "--video-p",
    "candor explain split-le": "split-leak",
    "candor run --str": "--strict",
    "candor doctor --ker": "--kernel",
    "candor completion fi": "fish",
}
START = {
    "bash": (["bash", "--norc", "--noprofile", "-i"], ""),
    "zsh": (["zsh", "-f", "-i"], "bindkey -e; autoload compinit; compinit -u -D; "),
}


def require(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    Path("clips").mkdir()


@pytest.mark.parametrize("shell", START)
def test_the_tab_key_completes(shell):
    require(shell)
    command, set_up = START[shell]
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "dumb", "HOME": os.getcwd(), "INPUTRC": os.devnull}
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(["setsid", "--ctty", "--wait", *command], env=environment, **terminal)
    os.close(theirs)

    def type_and_wait(keys):
        """The prompt alone is no sign of the end: it is drawn again while a line is edited."""
        os.write(ours, f"{keys}; echo fini''shed\n".encode())
        shown = b""
        while b"ready> " not in shown.partition(b"finished")[2]:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 4096)

    try:
        type_and_wait(f"{set_up}source <(candor completion {shell}); PS1='ready> '")
        for line in LINES:
            type_and_wait(f"{line}\t\x01>>lines echo \x05")  # Ctrl-A and Ctrl-E go to the line's ends
    finally:
        process.kill()
        process.wait()
        os.close(ours)
    completed = [line.split()[-1].rstrip("/") for line in Path("lines").read_text().splitlines()]
    assert dict(zip(LINES, completed, strict=True)) == {line: word.rstrip("/") for line, word in LINES.items()}


def test_fish_completes():
    require("fish")
    script = "candor completion fish | source; for line in $argv; echo (complete -C $line | cut -f1); end"
    shown = subprocess.check_output(["fish", "--no-config", "-c", script, *LINES], text=True)
    offered = dict(zip(LINES, shown.splitlines(), strict=True))
    assert offered == {line: "" if line.endswith(word) else word for line, word in LINES.items()}


def test_every_flag_in_the_help_is_offered():
    offered = subprocess.check_output(["candor", "completion", "--", "train", "detect", "--"], text=True)
    listed = subprocess.check_output(["candor", "train", "detect", "--help"], text=True)
    flags = {line.split()[0] for line in listed.splitlines() if line.startswith("  --")}
    assert {line.split("\t")[0] for line in offered.splitlines()} == flags | {"--help"}


def test_another_shell_is_refused():
    done = subprocess.run(["candor", "completion", "tcsh"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "bash, fish, zsh" in done.stderr
