"""The live page, a check's page, and comparisons."""

import signal
import time
from pathlib import Path

import pytest
from candor_cli import candor, finish, start, wait_for_records
from small_net import write_small_net
from small_runs import RECIPES, small_run
from sound_pages import MARKUP, open_sound

pytestmark = pytest.mark.usefixtures("work")

STEPS_SHOWN = "[...document.querySelectorAll('.tile')].find(e => e.innerText.startsWith('steps')).children[1].innerText"


def test_an_open_page_follows_a_run_through_one_long_epoch(browser):
    flags = write_small_net(settings="test_iter: 3\ntest_interval: 1000000000\nmax_iter: 1000000000\nbase_lr: 0.001")
    process = start("train caffe", flags, "--threads 1 --out run")
    try:
        wait_for_records(process, "run", 2)
        page = browser.open("run/report.html")
        first = page.value(STEPS_SHOWN)
        page.value("scrollTo(0, 400)")
        page.wait_for(f"{STEPS_SHOWN} != '{first}' && scrollY == 400")
        assert page.each("header .tag") == ["running"]
    finally:
        process.send_signal(signal.SIGINT)
        outcome = finish(process)
    page.wait_for("document.querySelector('header .tag').innerText == 'interrupted'")
    assert page.value(STEPS_SHOWN) == f"{outcome['steps']:,}"
    assert not page.each("meta[http-equiv=refresh]")


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_running_page_shows_what_validation_found(recipe):
    wanted = {"chat": ["replies"], "detect": ["scores-by-class", "precision-and-recall"]}
    sections = ["highest-loss", *wanted.get(recipe, ["scores-by-class", "confusion"])]
    process = start(small_run(recipe), "--width 8" if recipe == "detect" else "", "--max-steps 1000000 --out run")
    try:
        wait_for_records(process, "run", 1)
        while '<section id="highest-loss"' not in (page := Path("run/report.html").read_text()):
            assert process.poll() is None
            time.sleep(0.02)
    finally:
        process.send_signal(signal.SIGINT)
        finish(process)
    assert 'data-state="running">' in page
    assert [name for name in sections if f'<section id="{name}"' not in page] == []


def test_a_check_writes_a_page_but_never_over_that_of_a_run(browser):
    flags = write_small_net()
    candor("check caffe", flags, "--out run").succeeded()
    sections = open_sound(browser, "run/report.html").each("section", "e.id")
    assert sections == ["findings", "results", "as-the-model-sees-it", "data", "the-net", "time"]
    candor("train caffe", flags, "--out run").succeeded()
    trained = Path("run/report.html").read_bytes()
    candor("check caffe", flags, "--out run").succeeded()
    assert Path("run/report.html").read_bytes() == trained
    assert browser.open("run/check.html").each("header .tag") == ["checked"]


def test_a_check_that_cannot_start_still_writes_its_page(browser):
    outcome = candor("check chat --corpus absent.tsv --out seen")
    assert open_sound(browser, "seen/report.html").each(".error h3") == [outcome.finding("file-missing")["message"]]


def test_the_net_of_a_check_with_errors_has_no_empty_column(browser):
    flags = small_run("video").removeprefix("train ")
    assert candor("check", flags, "--n-classes 2 --out seen").status == 1
    rows = open_sound(browser, "seen/report.html").rows("#the-net")
    assert rows
    assert all(any(column) for column in zip(*rows, strict=True))


def test_runs_are_compared(browser):
    flags = write_small_net()
    losses = [
        candor("train caffe", flags, "--lr", rate, "--out", [run]).succeeded()["metrics"]["loss"]
        for run, rate in zip(MARKUP, ["0.0001", "0.02", "0.001"], strict=True)
    ]
    assert candor("report", MARKUP).succeeded()["report"] == "comparison.html"
    page = open_sound(browser, "comparison.html")
    assert page.each("#results thead .key") == MARKUP
    assert page.rows("#results")[0] == ["loss", *(f"{loss:.3f}" for loss in losses)]
    assert page.each(".winner") == [f"{min(losses):.3f}"]
    assert page.rows("#settings-that-differ") == [["lr", "0.0001", "0.02", "0.001"]]
    assert len(set(page.each("#curves figure:first-child polyline", "getComputedStyle(e).stroke"))) == 3

    Path("notes.html").write_text("mine")
    assert candor("report", MARKUP, "--out notes.html").faults() == ["run-exists"]
    assert Path("notes.html").read_text() == "mine"
    assert candor("report", MARKUP, "absent").faults() == ["file-missing"]
    assert candor("report", MARKUP[:1], "--out one.html").status == 2
