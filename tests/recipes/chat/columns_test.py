"""No column of a table is dropped in silence."""

from pathlib import Path

import pytest
from candor_cli import candor

pytestmark = pytest.mark.usefixtures("work")
ROWS = range(10)


def check(header, row, *flags):
    Path("pairs.csv").write_text("\n".join([header, *(row.format(n=n) for n in ROWS)]).strip())
    return candor("check chat --corpus pairs.csv --hidden-size 12 --no-rehearsal --no-val", *flags)


def tokens_a_pair(outcome):
    return outcome.succeeded()["text"]["tokens"] / len(ROWS)


@pytest.mark.parametrize(
    "header", ["instruction,input,output", "instruction,context,response", "context,question,answer"]
)
def test_what_an_instruction_is_about_joins_the_prompt(header):
    outcome = check(header, "one,two three four{n},five")
    assert (tokens_a_pair(outcome), outcome.faults()) == (5, [])


def test_the_columns_beside_a_known_pair_are_named():
    note = check("id,question,topic,answer", "{n},one{n},two three,four").finding("column-unused")
    assert (note["severity"], note["message"][:13]) == ("note", "'id', 'topic'")
    assert check("question,answer,response", "one{n},two,three").faults() == ["column-unused"]


@pytest.mark.parametrize("first", ["{n}", "2024-03-0{n}T09:15:00Z", "3/{n}/2024 9:15:00 AM GMT+1"])
@pytest.mark.parametrize("header", ["When,They wrote,We wrote", ""])
def test_ids_and_timestamps_are_no_prompts(header, first):
    outcome = check(header, first + ",one two{n},three")
    assert (tokens_a_pair(outcome), outcome["data"]["samples"]) == (3, len(ROWS))
    assert outcome.faults() == ["column-unused"]


@pytest.mark.parametrize("columns", ["to+from,body", "3+2,4"])
def test_the_flag_settles_it(columns):
    header = "x,from,to,body" if "to" in columns else ""
    assert check(header, "a b c,one{n},two{n},three four").faults() == ["column-unused"]
    outcome = check(header, "a b c,one,two{n},three four", "--columns", columns)
    assert (tokens_a_pair(outcome), outcome.faults()) == (4, [])
    assert check(header, "a,b,c,d", "--columns 1,nine").faults() == ["flag-conflict"]


@pytest.mark.parametrize("header", ["prompt,reply", "hello,there"])
def test_a_reply_with_an_unquoted_comma_is_never_cut(header):
    outcome = check(header + "\nhow are you,fine", "one{n},well, two")
    finding = outcome.finding("file-malformed")
    assert (outcome.status, finding["where"]["line"], finding["count"]) == (1, 3, len(ROWS))
