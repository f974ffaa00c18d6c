"""The Python API, against the command line."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import candor_cli
import numpy as np
import pytest
import torch
from dialogues import write_pairs
from encoders import write_encoder
from photos import CLASSES, photo, write_photos
from PIL import Image
from scans import scan, write_scans
from scenes import write_voc

PACKAGE = Path(__file__).parents[2] / "python"
sys.path.insert(0, str(PACKAGE))
import candor  # noqa: E402

pytestmark = pytest.mark.usefixtures("work")
PROBE = {"pretrain_path": "encoder", "size": 28, "probe_only": True, "device": "cpu"}
ENDLESS = 'candor.train("photos", model="resnet10", size=32, epochs=100000, out="run", threads=1)'


@pytest.fixture
def run():
    write_photos(per_class=6)
    write_encoder()
    return candor.train("photos", out=Path("runs/mine"), **PROBE)


def test_the_commands_give_what_the_command_line_does(run):
    assert run.metrics["accuracy"] == run.metrics.accuracy == candor_cli.candor("eval runs/mine")["metrics"]["accuracy"]
    assert {finding.severity for finding in candor.check("photos", **PROBE).findings} == {"note"}
    assert (
        candor.predict(run, ["photos/cat/1.png"])
        == candor_cli.candor("predict runs/mine photos/cat/1.png")["predictions"]
    )
    assert Path(candor.export(run, "model.onnx").file).exists()
    assert len(candor.review("photos", **PROBE).suspects) == 18


def test_a_path_an_image_an_array_and_a_tensor_get_the_same_answer(run):
    image = Image.open("photos/owl/1.png")
    tensor = torch.tensor(np.array(image)).movedim(2, 0)
    with candor.load("runs/mine") as model:
        answers = model.predict([Path("photos/owl/1.png"), image, np.array(image), tensor])
    assert answers[0].top[0].label == "owl"
    assert [answer.top[0].score for answer in answers] == pytest.approx([answers[0].top[0].score] * 4, abs=1e-5)


def test_a_model_stays_loaded_and_outlives_a_bad_input(run):
    with candor.load(run) as model:
        os.rename("runs", "gone")
        with pytest.raises(candor.Error) as caught:
            model.predict(["absent.png"])
        assert "absent.png" in caught.value.findings[0].where.file
        with pytest.raises(TypeError, match="list"):
            model.predict("photos/cat/1.png")
        assert model.predict(["photos/cat/1.png"])[0].top[0].label == "cat"


@pytest.mark.parametrize(("recipe", "file"), [("detect", "picture"), ("segment", "mask")])
def test_boxes_and_masks_are_written_only_where_asked(recipe, file):
    write_voc() if recipe == "detect" else write_scans()
    flags = (
        {"voc": "voc", "backbone": "resnet10", "max_size": 64} if recipe == "detect" else {"data": "scans", "width": 2}
    )
    run = candor.train(recipe, max_steps=1, batch_size=4, **flags)
    before = set(os.listdir())
    for out in (None, "answers"):
        with candor.load(run, out=out) as model:
            answers = [*model.predict([scan("a")[0]]), *model.predict([scan("b")[0]])]
        assert [Path(answer.get(file, "absent")).exists() for answer in answers] == [bool(out)] * 2
        assert set(os.listdir()) - before == {out} - {None}


def test_a_chat_model_answers_prompts():
    write_pairs()
    run = candor.train("pairs.tsv", hidden_size=12, epochs=1)
    assert len(candor.predict(run, ["Is the key in the car?", "Two\nlines"])) == 2


def test_an_error_has_its_findings_and_shows_names_as_text():
    write_photos()
    Path("photos/cat/<b>.png").write_text("no image")
    with pytest.raises(candor.Error, match=r"<b>\.png") as caught:
        candor.check("photos", model="resnet10")
    assert caught.value.findings[0].code == "sample-unreadable"
    assert "&lt;b&gt;.png" in caught.value.result._repr_html_()
    assert "<b>.png" not in caught.value.result._repr_html_()
    with pytest.raises(candor.Error, match="--epohcs"):
        candor.train("photos", epohcs=3)
    with pytest.raises(candor.Error, match="nowhere"):
        candor.load("nowhere")


def test_the_guards_own_command_is_not_taken_for_the_program(monkeypatch):
    Path("candor").write_text(f"#!{sys.executable}\nfrom candor.launch import main\nmain()\n")
    Path("candor").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    with pytest.raises(candor.Error, match="nowhere"):
        candor.load("nowhere")
    monkeypatch.setenv("PATH", os.getcwd())
    with pytest.raises(FileNotFoundError, match="conda package"):
        candor.load("nowhere")


def normalised(name, label):
    return (torch.tensor(np.array(photo(name, label))).movedim(2, 0) - 128.0) / 64


def faults_of(dataset):
    try:
        result = candor.check(dataset)
    except candor.Error as error:
        result = error.result
    return {each.code: each for each in result.findings if each.severity != "note" and each.code != "download-failed"}


def test_a_dataset_of_classes_is_checked_and_its_samples_are_named_by_index():
    images = torch.stack([normalised(str(index), CLASSES[index % 3]) for index in range(18)])
    dataset = torch.utils.data.TensorDataset(images, torch.arange(18) % 3)
    assert faults_of(dataset) == {}
    images[7] = images[3]
    assert {"3", "7"} <= set(
        faults_of(dataset)["label-conflict"].message.replace("/", "'").replace(".", "'").split("'")
    )
    images[5, 1, 2, 3] = torch.nan
    assert faults_of(dataset)["sample-non-finite"].where.sample == "5"


def test_datasets_of_masks_and_of_boxes_are_checked():
    masks = [(image, torch.tensor(mask).long()) for image, mask in map(scan, map(str, range(10)))]
    assert faults_of(masks) == {}
    masks[4] = masks[4][0], masks[4][1].T
    assert faults_of(masks)["mask-size-mismatch"].where.sample == "4"
    boxes = [(scan(str(index))[0], {"boxes": torch.tensor([[2.0, 3, 20, 15]]), "labels": [1]}) for index in range(10)]
    assert faults_of(boxes) == {}
    boxes[6][1]["boxes"][0, 2] = 1
    assert faults_of(boxes)["box-invalid"].where.sample == "6"


def test_ctrl_c_saves_the_run_and_raises():
    write_photos()
    process = subprocess.Popen(
        [sys.executable, "-c", f"import candor; {ENDLESS}"],
        env=os.environ | {"PYTHONPATH": str(PACKAGE)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    candor_cli.wait_for_records(process, "run", 2)
    os.killpg(process.pid, signal.SIGINT)
    assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
    assert '"interrupted"' in Path("run/summary.json").read_text()


def test_a_notebook_shows_a_bar_and_html_and_an_interrupt_saves_the_run():
    manager = pytest.importorskip("jupyter_client.manager")
    write_photos()
    kernel = manager.KernelManager(transport="ipc", ip="kernel")
    kernel.start_kernel(env=os.environ | {"PYTHONPATH": str(PACKAGE), "IPYTHONDIR": os.getcwd()})
    client = kernel.blocking_client()
    pages = []

    def watch(message):
        page = message["content"].get("data", {}).get("text/html", "")
        if "samples/s" in page and not any("samples/s" in earlier for earlier in pages):
            kernel.interrupt_kernel()
        pages.append(page)

    try:
        client.start_channels()
        client.wait_for_ready(120)
        reply = client.execute_interactive(f"import candor; {ENDLESS}", output_hook=watch, timeout=200)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        assert any(page.startswith("<progress") for page in pages)
        assert '"interrupted"' in Path("run/summary.json").read_text()
        client.execute_interactive('candor.check("photos", model="resnet10", size=32)', output_hook=watch, timeout=200)
        assert any("note[defaults-chosen]" in page and "<table>" in page for page in pages)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
