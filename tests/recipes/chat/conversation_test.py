"""`predict` as a conversation."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from candor_cli import candor, command_line
from dialogues import PAIRS, write_pairs

PROMPT, REPLY = PAIRS[0]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    flags = "--hidden-size 32 --attention --no-val --epochs 80 --lr 0.02 --max-length 9"
    candor("train chat", write_pairs(path=folder / "pairs.tsv"), flags, "--out", folder / "run").succeeded()
    return folder / "run"


def converse(run, stdin=subprocess.PIPE):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command_line("predict", run, "-"), stdin=stdin, text=True, **pipes)


def replies(run, *flags, lines):
    outcome = candor("predict", run, "-", *flags, stdin="".join(f"{line}\n" for line in lines)).succeeded()
    return [answer["reply"] for answer in outcome["predictions"]]


def test_each_line_is_answered_before_the_next_is_read(run):
    process = converse(run)
    for prompt, reply in [*PAIRS[:3], ("", ""), (" -- ", ""), PAIRS[9]]:
        print(prompt, file=process.stdin, flush=True)
        assert process.stdout.readline() == reply + "\n"
    assert process.communicate(PROMPT, timeout=60) == (REPLY + "\n", "")  # a last line needs no end
    assert process.returncode == 0


@pytest.mark.parametrize("ending", ["Ctrl-C", "Ctrl-D"])
def test_a_terminal_gets_a_prompt_and_can_leave_quietly(run, ending):
    keyboard, terminal = pty.openpty()
    process = converse(run, stdin=terminal)
    os.write(keyboard, f"{PROMPT}\n".encode())
    assert process.stdout.readline() == REPLY + "\n"
    process.send_signal(signal.SIGINT) if ending == "Ctrl-C" else os.write(keyboard, b"\x04")
    assert process.communicate(timeout=60) == ("", "you> you> \n")
    assert process.returncode == 0
    os.close(keyboard)
    os.close(terminal)


def test_a_signal_to_a_pipeline_says_that_it_is_unfinished(run):
    process = converse(run)
    print(PROMPT, file=process.stdin, flush=True)
    assert process.stdout.readline() == REPLY + "\n"
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert "[interrupted]" in process.communicate()[1]


def test_a_prompt_is_cut_as_in_training_and_unknown_words_are_named(run):
    outcome = candor("predict", run, [f"{PROMPT} the the", f"{PROMPT} the the hat cup", "Is the zebra here?"])
    whole, longer, strange = outcome.succeeded()["predictions"]
    assert (longer["log_probability"], longer["cut_tokens"]) == (whole["log_probability"], 2)
    assert strange["unknown"] == ["zebra", "here"]
    assert "'zebra'" in outcome.finding("words-unknown")["message"]


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_prompts_from_a_file_or_a_redirection(run, encoding):
    Path("prompts.txt").write_text("".join(f"{prompt}\r\n" for prompt, _ in PAIRS), encoding)
    expected = [reply for _, reply in PAIRS]
    assert [answer["reply"] for answer in candor("predict", run, "prompts.txt")["predictions"]] == expected
    with Path("prompts.txt").open() as file:
        assert converse(run, stdin=file).communicate(timeout=60)[0].splitlines() == expected
    assert "prompts.txt" in candor("predict", run, "promts.txt").finding("file-missing")["fix"]


def test_sampled_replies_vary_by_turn_and_repeat_by_seed(run):
    lines = [PROMPT] * 8
    first = replies(run, "--temperature 3", lines=lines)
    assert len(set(first)) > 4
    assert (
        first == replies(run, "--temperature 3", lines=lines) != replies(run, "--temperature 3 --seed 2", lines=lines)
    )
    for tame in ("--temperature 3 --top-k 1", "--temperature 3 --top-p 0", "--temperature 0", "--beam-size 4"):
        assert replies(run, tame, lines=lines) == [REPLY] * 8
    assert any("<unknown>" in reply for reply in replies(run, "--temperature 1000", lines=lines * 3))
    assert not any("<" in reply for reply in replies(run, "--temperature 1000 --no-unknown", lines=lines * 3))
    assert candor("predict", run, "- --beam-size 2 --top-k 3").status == 2
