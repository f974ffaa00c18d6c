"""A run folder that a release wrote opens whole in every later one. No archive here may ever change."""

import json
import re
import tarfile
from pathlib import Path

import pytest
from candor_cli import candor, steps
from small_runs import small_run, summary_of

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))


def leaves(value):
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part)
    else:
        yield value


def as_kept(now, kept):
    """Without the keys that were added since."""
    if isinstance(kept, dict):
        return {key: as_kept(now[key], value) for key, value in kept.items()}
    return [as_kept(*pair) for pair in zip(now, kept, strict=True)] if isinstance(kept, list) else now


def assert_close(now, kept):
    """Another processor rounds differently."""
    assert list(leaves(as_kept(now, kept))) == pytest.approx(list(leaves(kept)), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("recipe", ["video", "segment", "chat", "detect", "caffe"])
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_it_is_scored_applied_exported_shown_and_resumed(archive, recipe, tmp_path, monkeypatch):
    with tarfile.open(archive) as runs:
        runs.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / recipe)
    kept = json.loads(Path("kept.json").read_text())
    data = " ".join(re.findall(r"--(?:video-path|annotation-path|data|corpus|voc|solver) \S+", kept["command"]))

    assert_close(candor("predict run", kept["input"], stdin="hello\n").succeeded()["predictions"], kept["predictions"])
    candor("export run model.safetensors").succeeded()
    Path("run/report.html").unlink()
    candor("report run").succeeded()
    assert "data:image" in Path("run/report.html").read_text() or recipe in {"chat", "caffe"}

    metrics = summary_of("run")["metrics"]
    candor(f"train {recipe} {data} --out run --resume --max-steps {len(steps('run'))}").succeeded()  # it has moved
    assert_close(candor("eval run").succeeded()["metrics"], metrics)
    candor(f"train {recipe} --out run --resume --epochs 4").succeeded()
    assert_close(steps("run"), kept["steps"])


@pytest.mark.parametrize(
    "kind", ["turned", "fourth_band", "white_first", "some_bmp", "root_category", "alpaca", "timestamps"]
)
def test_a_run_on_data_that_was_misread_goes_on(kind, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("misread.tar.xz")) as runs:
        runs.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / kind)
    resume = f"train {Path('data.txt').read_text()} --out run --resume"
    warnings = candor(resume, "--epochs 2").succeeded().findings("resume-inexact")
    assert ("misread" in str(warnings)) == (kind != "root_category")  # that run keeps its spare class
    assert "misread" not in str(candor(resume, "--epochs 3").succeeded().findings("resume-inexact"))
    candor("eval run").succeeded()


@pytest.mark.usefixtures("work")
def test_the_format_that_is_written_today_has_its_archive():
    candor(small_run("chat"), "--max-steps 1 --out run").succeeded()
    assert f"format-{summary_of('run')['format']}.tar.xz" in [archive.name for archive in ARCHIVES]
