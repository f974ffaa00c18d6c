"""Corpora as users have them, from the command line."""

import itertools
import json
from pathlib import Path

import pytest
from candor_cli import candor
from dialogues import PAIRS, SMALL, exported, write_cornell, write_pairs

pytestmark = pytest.mark.usefixtures("work")

JAPANESE = [("こんにちは、元気ですか？", "はい、元気です。"), ("ソファはどこ？", "表にあります。")]  # noqa: RUF001
CHINESE = [("你好吗", "我很好。"), ("你叫什么名字", "我叫小明。")]
RUSSIAN = [("Привет, как дела?", "Всё хорошо."), ("Где ключ?", "Ключ дома.")]
KOREAN = [("안녕하세요 친구", "네 반갑습니다."), ("열쇠 어디 있어?", "집에 있어.")]


def words_of(*flags):
    candor("train chat", SMALL, "--no-val --max-steps 1 --out run --overwrite", *flags).succeeded()
    return exported()[1]["vocabulary"][4:]


@pytest.mark.parametrize(
    ("pairs", "encoding", "name"),
    [(JAPANESE, "shift_jis", "CP932"), (CHINESE, "gbk", "GB18030"), (RUSSIAN, "cp1251", "CP1251"),
     (KOREAN, "euc_kr", "CP949")],
)  # fmt: skip
def test_a_legacy_encoding_is_named_and_then_reads_as_utf8_does(pairs, encoding, name):
    corpus = write_pairs(pairs, "old.tsv", encoding)
    outcome = candor("check chat", corpus, SMALL)
    assert outcome.faults() == ["encoding-unknown"]
    finding = outcome.finding("encoding-unknown")
    assert (finding["where"]["line"], "--encoding" in finding["fix"]) == (1, True)
    assert words_of(corpus, "--encoding", name) == words_of(write_pairs(pairs))


def test_a_wrong_encoding_is_found_out():
    corpus = write_pairs([*PAIRS, *RUSSIAN])
    assert candor("check chat", corpus, SMALL, "--encoding ASCII").finding("encoding-unknown")["where"]["line"] == 31
    assert candor("check chat", corpus, SMALL, "--encoding CP1251").finding("encoding-unknown")["severity"] == "warning"
    assert candor("check chat", corpus, SMALL, "--encoding klingon").status == 2


def test_a_script_without_spaces_is_learnt_and_written_back():
    candor("train chat", write_pairs(JAPANESE + CHINESE), SMALL, "--no-val --epochs 80 --lr 0.03 --out run").succeeded()
    answers = candor("predict run", [prompt for prompt, _ in JAPANESE + CHINESE])["predictions"]
    assert [answer["reply"] for answer in answers] == [reply for _, reply in JAPANESE + CHINESE]


def test_the_vocabulary_keeps_the_commonest_words_wherever_they_come():
    corpus = write_pairs([("rare once", "twice"), ("dropped", "--"), ("twice often", "often often")])
    assert words_of(corpus) == ["often", "twice", "rare", "once"]
    assert words_of(corpus, "--vocab-size 5") == words_of(corpus, "--min-word-freq 2") == ["often", "twice"]


def test_the_counts_of_what_is_cut_and_unknown():
    corpus = write_pairs([("a a a a a a", "a b"), ("a b c", "Mr. Smith")])
    outcome = candor("check chat", corpus, SMALL, "--no-val --max-length 4 --vocab-size 5")
    assert outcome["text"] == {"utterances": 4, "cut_utterances": 1, "tokens": 14, "cut_tokens": 2, "unknown_tokens": 4}
    assert "14.3%" in outcome.finding("text-cut")["message"]
    assert "33.3%" in outcome.finding("words-unknown")["message"]


@pytest.mark.parametrize("form", ["cornell", "table"])
def test_a_conversation_stays_on_one_side(form):
    talks = [[f"talk{number} turn{turn}" for turn in range(6)] for number in range(20)]
    rows = [pair for talk in talks for pair in itertools.pairwise(talk)]
    corpus = write_cornell(talks) if form == "cornell" else write_pairs(rows)
    trained = candor("train chat", corpus, SMALL, "--out run").succeeded()
    assert (trained["data"]["samples"], trained["data"]["val"]) == (100, 10)
    assert sum(word.startswith("talk") for word in exported()[1]["vocabulary"]) == 18
    assert candor("eval run")["baseline"] == trained["baseline"]
    assert candor("check chat", corpus, SMALL, "--dataset 7")["data"]["samples"] == 35


def test_scoring_a_corpus_that_was_trained_on_is_a_leak():
    candor("train chat", write_pairs(), SMALL, "--out run").succeeded()
    assert not candor("eval run").findings("split-leak")
    assert candor("eval run", write_pairs(path="copy.tsv")).finding("split-leak")["count"] == 27


def test_a_run_resumes_by_its_stored_flags_but_never_on_a_changed_corpus():
    candor("train chat", write_pairs(), SMALL, "--layers 2 --dropout 0.2 --epochs 1 --out run").succeeded()
    assert not candor("train chat --out run --resume --epochs 2").succeeded().findings("resume-inexact")
    write_pairs([*PAIRS[:-1], PAIRS[-1][::-1]])
    assert "resume-mismatch" in candor("train chat --out run --resume --epochs 3").faults()


def test_cornell_raises_no_alarm(shared):
    outcome = candor("check chat --corpus", shared / "chat/cornell", SMALL, "--vocab-size 5000").succeeded()
    assert outcome.faults() == []
    assert outcome["data"]["samples"] + outcome.finding("utterance-empty")["count"] == 20375
    assert outcome["data"]["val"] == pytest.approx(2037, abs=5)
    assert outcome["text"]["unknown_tokens"] < 0.05 * outcome["text"]["tokens"]


def test_the_run_keeps_a_transcript_and_the_counts():
    candor("train chat", write_pairs(), SMALL, "--out run").succeeded()
    prompts = [line[8:] for line in Path("run/replies.txt").read_text().splitlines() if line.startswith("prompt: ")]
    assert sorted(prompts) == sorted(prompt for prompt, _ in PAIRS)
    assert json.loads(Path("run/summary.json").read_text())["text"]["cut_tokens"] == 0
