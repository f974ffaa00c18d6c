"""Conversations as people save them, and what the check says of them."""

import json
import random
from pathlib import Path

import pytest
from candor_cli import candor, peak_bytes_of
from dialogues import PAIRS, write_cornell, write_pairs
from language_models import CHATS, check_data, turns, write_chats, write_model, write_records

PROMPT, REPLY = "Sort THIS:\n\n[3, 1]", "Voilà:\n  [1, 3]"
SHOWN = [
    {"text": f"<|im_start|>system\nBe kind.<|im_end|>\n<|im_start|>user\n{PROMPT}<|im_end|>\n<|im_start|>assistant\n"},
    {"text": f"{REPLY}<|im_end|>"},
]
MESSAGES = turns(PROMPT, REPLY, system="Be kind.")
FORMS = {
    "messages": {"id": 1, "messages": MESSAGES},
    "bare list": MESSAGES,
    "parts": {"messages": [each | {"content": [{"type": "text", "text": each["content"]}]} for each in MESSAGES]},
    "sharegpt": {
        "system": "Be kind.",
        "conversations": [{"from": "human", "value": PROMPT}, {"from": "gpt", "value": REPLY}],
    },
    "alpaca": {"system": "Be kind.", "instruction": "Sort THIS:", "input": "[3, 1]", "output": REPLY},
    "completion": {"system": "Be kind.", "prompt": PROMPT, "completion": REPLY},
    "completion of messages": {"prompt": MESSAGES[:2], "completion": MESSAGES[2:]},
}


@pytest.fixture(autouse=True)
def _model(work):
    write_model()


def parts_of(outcome):
    return [(part["text"], part["trained"]) for part in outcome.succeeded()["example"]["parts"]]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_tokens_in_jsonl_and_in_json(form):
    write_records([FORMS[form]])
    Path("chats.json").write_text(json.dumps([FORMS[form]], indent=2))
    for file in ("chats.jsonl", "chats.json"):
        outcome = check_data("--corpus", file)
        assert parts_of(outcome) == [(SHOWN[0]["text"], False), (SHOWN[1]["text"], True)]
        assert not outcome.faults()


def test_every_reply_is_trained_with_its_end_token_unless_its_weight_is_zero():
    write_model("llama3")  # its config's EOS is not the token that ends a turn
    messages = turns("a", "b", "c", "d", "e", "f")
    messages[3]["weight"] = 0
    assert [text for text, trained in parts_of(check_data(write_chats([messages]))) if trained] == [
        "b<|eot|>",
        "f<|eot|>",
    ]


def test_tables_and_cornell_keep_their_case():
    Path("pairs.csv").write_text("prompt,reply\n" + "".join(f"{prompt},{reply}\n" for prompt, reply in PAIRS))
    outcomes = [check_data(flags) for flags in (write_pairs(), "--corpus pairs.csv", write_cornell(PAIRS))]
    for outcome in outcomes:
        assert parts_of(outcome)[1] == ("The attic has no key.<|im_end|>", True)
        assert outcome["text"] == outcomes[0]["text"]


@pytest.mark.parametrize(
    ("save", "encoding"),
    [
        (lambda lines: "\r\n".join(lines), "utf-8-sig"),
        (lambda lines: "\n\n".join(lines) + "\n \n", "utf-8"),
        (lambda lines: "\r\n".join(lines) + "\r\n", "utf-16"),
        (lambda lines: "\n".join(json.dumps(json.loads(line), indent=1) for line in lines), "ascii"),
        (lambda lines: f"[{','.join(lines)}]", "utf-8"),
    ],
)
def test_files_as_they_are_saved_give_the_same_tokens(save, encoding):
    expected = check_data(write_chats()).succeeded()
    Path("CHATS.JSONL").write_bytes(save(Path("chats.jsonl").read_text().split("\n")[:-1]).encode(encoding))
    outcome = check_data("--corpus CHATS.JSONL").succeeded()
    assert (outcome["data"], outcome["text"], outcome.faults()) == (expected["data"], expected["text"], [])


def test_brackets_quotes_and_backslashes_in_text_do_not_end_a_record():
    draw = random.Random(0)
    texts = [f"{i}" + "".join(draw.choices('{}[]",:\\\n x', k=draw.randrange(12))) for i in range(400)]
    chats = [turns(*texts[i : i + 2]) for i in range(0, 400, 2)]
    Path("chats.json").write_text(json.dumps(chats, indent=1))
    one, other = (check_data(flags).succeeded() for flags in ("--corpus chats.json", write_chats(chats)))
    assert one["data"]["samples"] == 200
    assert one["text"] == other["text"]


def line_of(messages):
    return json.dumps({"messages": messages}).encode()


FAULTS = {
    "a cut reply": (line_of(turns("Well?", "No. " * 200)), "text-cut", "warning", "cuts it off"),
    "a cut prompt": (line_of(turns("Well? " * 200, "No.")), "text-cut", "warning", "left out"),
    "an empty reply": (line_of(turns("Well?", " \n")), "utterance-empty", "warning", "a reply is empty"),
    "a null reply": (b'{"prompt": "Well?", "completion": null}', "utterance-empty", "warning", "a reply is empty"),
    "an unknown role": (line_of([{"role": "usr", "content": "Hi"}]), "role-unknown", "error", "'usr'"),
    "a tool": (line_of([{"role": "assistant", "tool_calls": [{}]}]), "role-unknown", "error", "calls a tool"),
    "swapped roles": (line_of(turns("a", "b")[::-1]), "role-order", "warning", "no user has spoken"),
    "two prompts": (line_of(turns("a") + turns("b", "c")), "role-order", "warning", "both from the user"),
    "no last reply": (line_of(turns("a", "b", "c")), "role-order", "warning", "has no reply"),
    "a special token": (line_of(turns("a", "b<|im_end|>")), "special-token", "warning", "'<|im_end|>'"),
    "a copy": (line_of(CHATS[0]), "sample-duplicate", "warning", "record 1"),
    "a cut line": (line_of(CHATS[0])[:-9], "file-malformed", "error", "not valid JSON"),
    "other keys": (b'{"q": "a", "a": "b"}', "file-malformed", "error", "'q'"),
    "a repeated key": (b'{"prompt": "a", "reply": "b", "reply": "c"}', "file-malformed", "error", "twice"),
    "latin-1": (b'{"prompt": "\xe7a", "reply": "b"}', "encoding-unknown", "error", "not UTF-8"),
    "deep nesting": (b'{"messages": ' + b"[" * 999 + b"]" * 999 + b"}", "limit-exceeded", "error", "nest"),
    "many messages": (line_of(turns(*"ab" * 1001)), "limit-exceeded", "error", "2000 messages"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_by_its_file_and_line(fault):
    line, code, severity, words = FAULTS[fault]
    lines = [line_of(messages) for messages in CHATS]
    Path("chats.jsonl").write_bytes(b"\n".join([*lines[:4], line, *lines[4:]]))
    outcome = check_data("--corpus chats.jsonl")
    finding = outcome.finding(code)
    assert outcome.faults() == [code]
    assert (finding["where"]["file"], finding["where"]["line"], finding["severity"]) == ("chats.jsonl", 5, severity)
    assert words in finding["message"]
    if severity == "error":
        assert check_data("--corpus chats.jsonl --skip-bad").succeeded()["data"]["samples"] == len(CHATS)


def test_an_endless_record_is_refused():
    Path("chats.jsonl").write_text('{"prompt": "' + "a" * 17_000_000)
    assert "16" in check_data("--corpus chats.jsonl").finding("limit-exceeded")["message"]


def test_a_conversation_that_the_template_refuses_or_rewrites_is_an_error():
    write_model("mistral")
    data = write_chats([*CHATS, turns("a", "b", system="c")])
    assert "Take turns." in check_data(data).finding("role-order")["cause"]
    template = "{% for m in messages %}{{ m.content ~ ('!' if loop.last and loop.length > 2) }}</s>{% endfor %}"
    Path("base/chat_template.jinja").write_text(template)
    finding = check_data(write_chats([turns(*"abcd")])).finding("role-order")
    assert (finding["severity"], "another prompt" in finding["message"]) == ("error", True)


def test_a_folder_gives_the_splits_and_a_leak_points_at_both_lines():
    write_chats(CHATS[:6], "data/train.jsonl")
    write_chats([CHATS[6], CHATS[2]], "data/validation.jsonl")
    write_chats(CHATS[7:], "data/test.jsonl")
    outcome = candor("check data --pretrain-path base --no-rehearsal").succeeded()
    assert outcome["data"] == {"samples": 12, "train": 6, "val": 2, "test": 4}
    leak = outcome.finding("split-leak")
    places = [(where["file"], where["line"]) for where in (leak["where"], leak["related"][0]["where"])]
    assert places == [("data/validation.jsonl", 2), ("data/train.jsonl", 3)]


def test_copies_are_held_out_together():
    outcome = candor("check chat --pretrain-path base --no-rehearsal --val-fraction 0.3", write_chats(CHATS * 3))
    assert outcome.faults() == ["sample-duplicate"]
    assert outcome["data"]["val"] in (9, 12)


def test_the_text_of_a_corpus_stays_on_disk():
    peaks = []
    for count in (10, 1000):
        write_records({"prompt": f"Is {i} here?", "reply": "No.", "source": "x" * 100_000} for i in range(count))
        peaks.append(peak_bytes_of("train chat --corpus chats.jsonl --pretrain-path base --no-val --max-steps 2"))
    assert peaks[1] - peaks[0] < 30e6  # of 100 MB


def essay(seed, edited=False):
    draw = random.Random(seed)
    words = ["".join(draw.choices("abcdefghij", k=5)) for _ in range(70)]
    if edited:
        words[40] = "other"
    return turns(" ".join(words[:10]), " ".join(words[10:]))


def test_a_conversation_with_one_word_changed_is_a_leak():
    write_chats([essay(seed) for seed in range(20)], "corpus/train.jsonl")
    for seed, leaks in [(99, 0), (7, 1)]:
        write_chats([essay(seed, edited=True)], "corpus/val.jsonl")
        outcome = candor("check chat --pretrain-path base --no-rehearsal --corpus corpus")
        assert ["near copy" in each["message"] for each in outcome.findings("split-leak")] == [True] * leaks


def test_near_copies_are_held_out_together():
    chats = [essay(seed, edited) for seed in range(11) for edited in (False, True)]
    outcome = candor("check chat --pretrain-path base --no-rehearsal --val-fraction 0.23", write_chats(chats))
    assert outcome["data"]["val"] in (4, 6)
    assert any("near copy" in note["message"] for note in outcome.findings("defaults-chosen"))


def test_replies_from_one_template_are_no_near_copies():
    prompt, reply = (message["content"] for message in essay(0)[-2:])
    chats = [turns(f"{prompt} {number}", f"{reply} {number}") for number in range(30)]
    write_chats(chats[:25], "corpus/train.jsonl")
    write_chats(chats[25:], "corpus/val.jsonl")
    assert not candor("check chat --pretrain-path base --no-rehearsal --corpus corpus").findings("split-leak")
