"""What holds for every recipe, on the data of its demo."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from candor_cli import candor

ROOT = Path(__file__).parents[2]
RECIPES = re.findall(
    r"^  (\w+) ", subprocess.check_output(["candor", "train", "--help"], text=True).split("):")[1], re.M
)


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_demo_names_its_fault_then_learns_and_the_run_can_be_used(recipe):
    demo = candor("demo", recipe, "--out run --device cpu --precision fp32").succeeded()
    assert len(re.findall(r"^error\[", demo.stderr, re.M)) == 1
    assert demo.faults() == []
    [(metric, baseline)] = demo["baseline"].items()
    assert demo["metrics"][metric] > max(0.9, baseline)
    assert "report: run/report.html" in demo.stderr

    assert candor("eval run").succeeded()["metrics"] == demo["metrics"]
    assert candor("train", recipe, "--out run --resume").succeeded()["metrics"] == demo["metrics"]
    shown = shlex.split(re.findall(r"^\$ candor train (.*)", demo.stderr, re.M)[0])
    assert candor("check", shown).succeeded()["data"] == demo["data"]
    candor("export run weights.safetensors").succeeded()
    assert (
        candor("eval", shown, "--weights weights.safetensors --batch-size", str(demo["shapes"]["input"][0]))["metrics"]
        == demo["metrics"]
    )

    page = Path("run/report.html").read_text()
    assert all(entry["name"] in page for entry in demo["by_class"])
    Path("run/report.html").unlink()
    candor("report run").succeeded()
    assert Path("run/report.html").read_text() == page


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_docs_name_only_flags_that_exist(recipe):
    known = set(re.findall(r"--[\w-]+", subprocess.check_output(["candor", "train", recipe, "--help"], text=True)))
    for page in (ROOT / "docs/training.md", ROOT / f"docs/{recipe}.md"):
        current = page.read_text().split("## Coming from")[0]
        assert set(re.findall(r"--[a-z][\w-]+", current)) <= known | {"--help", "--top-k"}, page


@pytest.mark.usefixtures("work")
@pytest.mark.parametrize(
    "words",
    ["trian video", "train vidoe", "train video", "train video clips", "train video --epochs", "train video --epochs 0",
     "train video --lr fast", "train video --device gpu", "train video --memory-limit lots", "eval video",
     "train video --video-path . --model-depth 19", "export video --weights a.pth b.onnx", "report"],
)  # fmt: skip
def test_wrong_usage_ends_with_status_2_and_a_fix(words):
    outcome = candor(words)
    assert outcome.status == 2
    assert outcome.finding("usage")["fix"]
