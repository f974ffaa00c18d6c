"""The old tool's command lines and files, and fine-tuning."""

from pathlib import Path

import pytest
import safetensors.torch
import tomllib
import torch
import torch7
from candor_cli import candor, steps
from dialogues import PAIRS, SMALL, Seq2Seq, exported, write_cornell, write_pairs

pytestmark = pytest.mark.usefixtures("work")

OLD_WORDS = ["<pad>", "<go>", "<eos>", "<unknown>", "mr", ".", "caf", "é", "is", "the", "key", "?"]


def settings():
    stored = tomllib.loads(Path("run/config.toml").read_text())
    return stored | stored["chosen"]


def save_old_model(layers=1):
    torch.manual_seed(layers)
    model = Seq2Seq(OLD_WORDS, 10, layers)
    with torch.no_grad():
        for name, value in model.named_parameters():
            value.mul_(0 if "bias_hh" in name else 3)
        model.head.bias[0] = -1e4
    torch7.save_seq2seq("model.t7", model.state_dict(), OLD_WORDS)
    return model


def test_a_command_line_of_2017():
    write_cornell(PAIRS, "data/cornell_movie_dialogs")
    flags = "--dataset 20 --hiddenSize 8 --maxVocabSize 12 --learningRate 0.01 --minLR 0.002 --saturateEpoch 2"
    outcome = candor("train chat", flags, "--maxEpoch 4 --momentum 0.5 --opencl --gpu 1 --out run").succeeded()
    assert outcome["data"] == {"samples": 20, "train": 18, "val": 2, "vocabulary": 12}
    assert [step["lr"] for step in steps("run")] == pytest.approx([0.01] * 2 + [0.006] * 2 + [0.002] * 4)
    assert {finding["where"]["flag"] for finding in outcome.findings("flag-no-effect")} == {
        "--momentum", "--opencl", "--gpu"}  # fmt: skip
    assert (settings()["optimizer"], settings()["batch-size"]) == ("adam", 10)
    assert "cuda:63" in candor("check chat --cuda --gpu 63 --hiddenSize 8").finding("device-unavailable")["message"]


def test_a_command_line_of_2015():
    flags = "--hiddenSize 8 --minWordFreq 2 --batchSize 1000 --maxEpoch 1 --out run"
    outcome = candor("train chat", write_pairs(), flags).succeeded()
    assert outcome.finding("flag-no-effect")["where"]["flag"] == "--batchSize"
    assert {(step["samples"], step["lr"]) for step in steps("run")} == {(1, 0.05)}
    assert settings()["optimizer"] == "sgd"


@pytest.mark.parametrize("layers", [1, 2])
def test_an_old_model_replies_with_its_own_tokens(layers):
    model = save_old_model(layers)
    prompts = {"Mr. Smith is here": "mr .", "Café <u>is</u> the -- key? No.": "caf é is the key ?"}
    answers = candor("predict chat --weights model.t7", list(prompts)).succeeded()["predictions"]
    for answer, words in zip(answers, prompts.values(), strict=True):
        prompt = model.tokens(words)
        expected = model.log_probability(prompt, model.greedy(prompt, most=20)).item()
        assert answer["log_probability"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("source", ["model.t7", "first", "first.pth"])
def test_fine_tuning_keeps_the_old_words_and_adds_new_ones(source):
    if source == "model.t7":
        save_old_model()
        candor("export chat --weights model.t7 first.pth").succeeded()
    else:
        candor("train chat", write_pairs(PAIRS[:5]), SMALL, "--attention --no-val --out first").succeeded()
        candor("export first first.pth").succeeded()
    old_state, old_spec = exported("chat --weights first.pth")
    flags = f"train chat {write_pairs()} --pretrain-path {source} --out run"
    candor(flags, "--lr 0 --epochs 1").succeeded()
    state, spec = exported()
    assert spec["vocabulary"][: len(old_spec["vocabulary"])] == old_spec["vocabulary"]
    assert "coat" in set(spec["vocabulary"]) - set(old_spec["vocabulary"])
    assert (spec["architecture"], spec["reading"]) == (old_spec["architecture"], old_spec["reading"])
    for name, old in old_state.items():
        assert torch.equal(state[name][: len(old)], old), name

    resumed = candor(flags, "--resume --lr 0.02 --epochs 20").succeeded()
    assert resumed["metrics"]["perplexity"] < resumed["baseline"]["perplexity"]


def test_flags_that_contradict_the_weights_are_one_finding():
    save_old_model()
    outcome = candor("check chat", write_pairs(), "--pretrain-path model.t7 --hiddenSize 99 --layers 2 --vocab-size 5")
    assert "--hiddenSize 99 --layers 2 --vocab-size 5" in outcome.finding("flag-conflict")["message"]


def test_weights_that_cannot_be_used_say_why():
    candor("train chat", write_pairs(), SMALL, "--out run").succeeded()
    candor("export run whole.safetensors").succeeded()
    with safetensors.safe_open("whole.safetensors", "pt") as file:
        description = file.metadata()
    state = safetensors.torch.load_file("whole.safetensors")
    for tensors, metadata, code, words in [
        (state, None, "weights-mismatch", "no vocabulary"),
        (state | {"head.bias": state["head.bias"][1:]}, description, "weights-mismatch", "head.bias is"),
        (state | {"head.bias": state["head.bias"] / 0}, description, "weights-non-finite", "head.bias"),
        ({"head.bias": state["head.bias"]}, description, "weights-mismatch", "lack 'encoder.embedding.weight'"),
    ]:
        safetensors.torch.save_file(tensors, "other.safetensors", metadata)
        finding = candor("predict chat --weights other.safetensors hello").finding(code)
        assert words in finding["message"]
        assert finding["where"]["file"] == "other.safetensors"
