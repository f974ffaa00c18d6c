"""Nothing is replaced unasked, and what candor writes is never read as data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import scans
import scenes
import small_net
from candor_cli import candor, finish, start
from small_runs import RECIPES, small_run

pytestmark = pytest.mark.usefixtures("work")
IMAGES = {"segment": "scans/1_1.png", "detect": "voc/JPEGImages/s0.png"}


def contents(folder="."):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def refused(*command):
    before = contents()
    outcome = candor(*command)
    assert outcome.status == 1
    assert contents() == before
    return outcome.finding("run-exists")


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_resume_with_only_the_best_checkpoint_left_keeps_it(recipe):
    candor(small_run(recipe), "--epochs 2 --out run").succeeded()
    for name in ("last", "previous"):
        Path(f"run/checkpoints/{name}.safetensors").unlink(missing_ok=True)
    assert "best.safetensors" in refused(f"train {recipe} --out run --resume --epochs 3")["message"]
    assert "finished already" in candor(f"train {recipe} --out run --resume").succeeded().stderr


def test_an_export_replaces_a_file_only_when_asked_and_an_input_never():
    command = small_run("chat")
    candor(command, "--epochs 1 --out first").succeeded()
    candor("export first start.pth").succeeded()
    candor(command, "--epochs 1 --pretrain-path start.pth --out run").succeeded()
    Path("mine.onnx").write_text("mine")
    assert "--overwrite" in refused("export run mine.onnx")["fix"]
    candor("export run mine.onnx --overwrite").succeeded()
    Path("link.pth").symlink_to("start.pth")
    for file in ("start.pth", "link.pth", "run/checkpoints/best.safetensors", "run/checkpoints/last.safetensors"):
        assert "is an input" in refused("export run", file, "--overwrite")["message"]


@pytest.mark.parametrize("recipe", IMAGES)
def test_predict_keeps_earlier_results_and_stays_out_of_the_images(recipe):
    candor(small_run(recipe), "--epochs 1 --out run").succeeded()
    image = Path(IMAGES[recipe])
    candor("predict run", image).succeeded()
    shutil.copy(image, "other.png")
    refused("predict run other.png")
    candor("predict run other.png --overwrite").succeeded()
    refused("predict run", image, "--overwrite --out", image.parent)
    refused("predict run other.png --overwrite --out", image.parent)


@pytest.mark.parametrize("recipe", IMAGES)
def test_the_longest_name_gets_its_results(recipe):
    candor(small_run(recipe), "--epochs 1 --out run").succeeded()
    names = ["é" * 125 + ending + ".png" for ending in "ab"]
    for name in names:
        shutil.copy(IMAGES[recipe], name)
    answers = candor("predict run", names).succeeded()["predictions"]
    pictures = {answer.get("overlay") or answer["picture"] for answer in answers}
    assert len(pictures) == 2
    assert all(Path(picture).is_file() for picture in pictures)


def test_eval_replaces_other_results_only_when_asked():
    scenes.write_voc()
    scenes.train().succeeded()
    for _ in range(2):  # the same bytes are in nobody's way
        candor("eval run --out scored").succeeded()
    refused("eval run --out scored --scale 64")
    candor("eval run --out scored --scale 64 --overwrite").succeeded()


@pytest.mark.parametrize("out", ["scans/predictions", "scans/results/today"])
def test_predictions_inside_the_data_are_not_data(out):
    command = small_run("segment")
    trained = candor(command, "--epochs 1 --out run").succeeded()
    shutil.copy("scans/1_1.png", "new.png")
    candor("predict run new.png --out", out).succeeded()
    again = candor(command.replace("train", "check"), "--no-rehearsal").succeeded()
    assert (again["data"], again.faults()) == (trained["data"], [])


def test_a_run_may_lie_inside_the_data_but_not_in_its_place():
    command = small_run("video").replace("--annotation-path labels.json", "")
    for out in ("clips", "clips/wave"):
        refused(command, "--epochs 1 --out", out)
    candor(command, "--epochs 2 --max-steps 1 --out clips/trials/first").succeeded()
    assert candor("train video --out clips/trials/first --resume --epochs 2").succeeded()["data"]["classes"] == 3


def test_runs_that_start_together_get_a_folder_each_and_a_failed_check_leaves_none():
    command = small_run("chat")
    assert candor("train chat --corpus missing.tsv").status == 1
    assert not Path("runs").exists()
    processes = [start(command, "--epochs 2") for _ in range(3)]
    assert {finish(process).succeeded()["run"] for process in processes} == {f"runs/chat-{n}" for n in (1, 2, 3)}


def test_overwrite_leaves_no_snapshot_of_the_earlier_run():
    def train(steps, *flags):
        solver = small_net.write_small_net(
            settings=f"base_lr: 0.02\ntest_iter: 1\ntest_interval: 9\nsnapshot: 2\nmax_iter: {steps}"
        )
        return ("train caffe", solver, "--out run", *flags)

    candor(*train(6)).succeeded()
    Path("run/other_iter_6.caffemodel").write_text("not this run's")
    refused(*train(4, "--overwrite --weights run/snapshot_iter_2.caffemodel"))
    candor(*train(2, "--overwrite")).succeeded()
    kept = {"snapshot_iter_2.caffemodel", "snapshot_iter_2.solverstate", "other_iter_6.caffemodel"}
    assert {file.name for file in Path("run").glob("*_iter_*")} == kept


def test_the_demo_and_the_guard_keep_a_file_that_is_not_theirs():
    scans.write_scans("mine/data")
    refused("demo segment --out mine")
    Path("notes.json").write_text("{}")
    guarded = ["candor", "run", "--findings", "notes.json", "--", sys.executable, "-c", "pass"]
    assert subprocess.run(guarded, capture_output=True, check=False).returncode == 2
    assert Path("notes.json").read_text() == "{}"
    subprocess.run([*guarded[:2], "--overwrite", *guarded[2:]], check=True)
    subprocess.run(guarded, check=True)  # its own findings are rewritten
    assert "findings" in Path("notes.json").read_text()
    assert os.listdir("mine") == ["data"]
