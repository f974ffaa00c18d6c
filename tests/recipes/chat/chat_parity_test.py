"""candor's chat model against PyTorch's, on the same weights."""

import itertools
import math
from collections import Counter

import pytest
import torch
from candor_cli import candor, steps
from dialogues import END, UNKNOWN, Seq2Seq, exported, random_pairs, write_pairs

pytestmark = pytest.mark.usefixtures("work")

PAIRS = random_pairs(7, longest=9)
ONE_BATCH = "--no-val --batch-size 7 --schedule constant --clip-value 0"


def start_from(*flags, pairs=PAIRS):
    """A run whose weights are past the symmetry of their start."""
    candor("train chat", write_pairs(pairs), ONE_BATCH, "--max-steps 8 --lr 0.02 --out start", *flags).succeeded()
    return Seq2Seq.of_run("start")


def go_on(*flags):
    candor("train chat --corpus pairs.tsv --pretrain-path start --out run", ONE_BATCH, *flags).succeeded()
    return exported()[0]


def trained_parameters(model):
    return {name: value for name, value in model.named_parameters() if "bias_hh" not in name}


@pytest.mark.parametrize(
    ("flags", "precision", "tolerance"),
    [
        ("--hidden-size 37", "fp32", 1e-4),
        ("--hidden-size 1 --max-length 1", "fp32", 1e-4),
        ("--hidden-size 20 --layers 3 --max-length 5", "fp32", 1e-4),
        ("--hidden-size 33 --layers 2 --attention --max-length 70", "fp32", 1e-4),
        ("--hidden-size 33 --layers 2 --attention", "bf16", 4e-2),
    ],
)
def test_the_loss_and_every_gradient(flags, precision, tolerance):
    model = start_from(flags)
    loss = model.loss(PAIRS)
    loss.backward()
    rate = 1000  # so that the step is far larger than the weights' rounding
    after = go_on(f"--max-steps 1 --optimizer sgd --momentum 0 --lr {rate} --precision {precision}")
    assert steps("run")[0]["loss"] == pytest.approx(loss.item(), rel=tolerance / 10)
    for name, before in trained_parameters(model).items():
        gradient = (before.detach() - after[name]) / rate
        assert (gradient - before.grad).norm() <= tolerance * before.grad.norm(), name


def test_steps_of_adam_with_clamped_gradients_and_accumulated_batches():
    model = start_from("--hidden-size 16")
    parameters = trained_parameters(model)
    optimizer = torch.optim.Adam(parameters.values(), 0.01)
    losses = []
    for _ in range(5):
        optimizer.zero_grad()
        losses.append(model.loss(PAIRS))
        losses[-1].backward()
        torch.nn.utils.clip_grad_value_(parameters.values(), 0.005)
        optimizer.step()
    after = go_on("--max-steps 5 --lr 0.01 --clip-value 0.005 --batch-size 4 --accumulate 2")
    assert [step["loss"] for step in steps("run")] == pytest.approx([loss.item() for loss in losses], rel=1e-5)
    for name, expected in parameters.items():
        assert (after[name] - expected).norm() < 1e-4 * expected.norm(), name


def test_perplexity_and_its_baseline_are_per_token():
    model = start_from("--hidden-size 16 --attention --max-length 40")
    pairs = [*random_pairs(20, longest=50, seed=1), ("zebra key", "zebra")]
    outcome = candor("eval start --batch-size 3", write_pairs(pairs, "other.tsv")).succeeded()
    assert outcome["metrics"]["perplexity"] == pytest.approx(model.loss(pairs).exp().item(), rel=1e-5)
    counts = Counter(token for _, reply in pairs for token in [*model.tokens(reply), END])
    total = counts.total() + len(model.words) - END
    loss = -sum(count * math.log((count + 1) / total) for count in counts.values()) / counts.total()
    assert outcome["baseline"]["perplexity"] == pytest.approx(math.exp(loss))


def test_dropout_changes_training_alone_and_follows_the_seed():
    model = start_from("--hidden-size 16 --layers 2")
    losses = []
    for seed in (1, 1, 2):
        go_on(f"--max-steps 1 --lr 0 --dropout 0.5 --seed {seed} --overwrite")
        losses.append(steps("run")[0]["loss"])
    assert losses[0] == losses[1] != losses[2]
    assert candor("eval run --corpus pairs.tsv")["metrics"]["loss"] == pytest.approx(model.loss(PAIRS).item(), rel=1e-5)


def test_greedy_replies_and_their_alternatives():
    model = start_from("--hidden-size 24 --layers 2 --attention --max-length 6 --max-steps 30")
    answers = candor("predict start --debug", [prompt for prompt, _ in PAIRS]).succeeded()["predictions"]
    assert len({answer["reply"] for answer in answers}) > 1
    for (text, _), answer in zip(PAIRS, answers, strict=True):
        prompt = model.tokens(text)
        reply = model.greedy(prompt, most=6)
        assert model.tokens(answer["reply"]) == reply
        assert answer["log_probability"] == pytest.approx(model.log_probability(prompt, reply).item(), abs=1e-4)
        best = model(prompt, reply).exp().topk(4).values.flatten().tolist()
        assert [choice["probability"] for step in answer["steps"] for choice in step] == pytest.approx(best, abs=1e-5)


def test_a_wide_beam_finds_the_likeliest_reply_of_all():
    pairs = [("a", "a b c"), ("a a", "a c b"), ("b", "b c a"), ("b a", "c c a"), ("c", "a b b"), ("c b", "b a")]
    model = start_from("--hidden-size 8 --attention --max-length 3 --max-steps 25", pairs=pairs)
    words = range(UNKNOWN, len(model.words))
    replies = [list(reply) for length in (1, 2, 3) for reply in itertools.product(words, repeat=length)]
    for answer in candor("predict start --beam-size 100", ["a", "b c", "c c a"]).succeeded()["predictions"]:
        prompt = model.tokens(answer["input"])
        with torch.no_grad():
            best = max(replies, key=lambda reply, prompt=prompt: model.log_probability(prompt, reply))
        assert model.tokens(answer["reply"]) == best
        assert answer["log_probability"] == pytest.approx(model.log_probability(prompt, best).item(), abs=1e-4)
