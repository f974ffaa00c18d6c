"""A file that is altered under a run is named, and one that is only touched is not."""

import os
import shutil
from pathlib import Path

import h5py
import pytest
from candor_cli import candor, finish, start, wait_for_records
from PIL import Image, ImageOps
from small_runs import saved_step, small_run

pytestmark = pytest.mark.usefixtures("work")

FILES = {
    "video": ["clips/run/run_02/image_00003.png"],
    "segment": [f"scans/{patient}_1.png" for patient in (1, 2)],  # one of two patients is trained on
    "mask": [f"scans/{patient}_1_mask.png" for patient in (1, 2)],
    "detect": ["voc/JPEGImages/s2.png"],
    "caffe": ["train.h5"],
}


def alter(file):
    """The same size and the same kind of content, so that its reader has nothing to object to."""
    if file.endswith(".h5"):
        shutil.copy(file, "altered")
        with h5py.File("altered", "r+") as arrays:
            arrays["data"][0] += 1
    else:
        ImageOps.mirror(Image.open(file)).save("altered", "png")
    os.replace("altered", file)


def start_endless(kind):
    flags = small_run("segment" if kind == "mask" else kind) + " --epochs 9999 --out run"
    process = start(flags)
    wait_for_records(process, "run", 2)
    return flags, process


@pytest.mark.parametrize(
    ("kind", "harm"), [*((kind, alter) for kind in FILES), ("detect", os.remove), ("caffe", os.remove)]
)
def test_it_stops_the_run_which_resumes_once_it_is_put_back(kind, harm):
    flags, process = start_endless(kind)
    originals = {file: Path(file).read_bytes() for file in FILES[kind]}
    for file in originals:
        harm(file)
    outcome = finish(process)
    assert (outcome.status, outcome.faults()) == (1, ["sample-changed"])
    named = outcome.finding("sample-changed")["where"]["file"]
    assert any(file.startswith(named) for file in originals)
    if harm is alter:
        assert "have changed" in candor(flags, "--resume").finding("resume-mismatch")["cause"]
    for file, content in originals.items():
        Path(file).write_bytes(content)
    candor(flags, f"--resume --max-steps {saved_step('run') + 1}").succeeded()


@pytest.mark.parametrize("kind", FILES)
def test_a_file_with_the_same_content_passes(kind):
    _, process = start_endless(kind)
    for file in FILES[kind]:
        os.link(file, file + ".backup")
        os.remove(file + ".backup")
        if kind != "caffe":
            os.replace(shutil.copy(file, "same"), file)
    wait_for_records(process, "run", Path("run/metrics.jsonl").read_text().count("\n") + 12)
    process.terminate()
    assert "sample-changed" not in finish(process).faults()


def test_a_resume_names_the_sample_that_has_changed():
    flags = small_run("video") + " --epochs 2 --out run"
    candor(flags, "--max-steps 1").succeeded()
    alter(FILES["video"][0])
    cause = candor(flags, "--resume").finding("resume-mismatch")["cause"]
    assert "1 new and 1 gone, and 'run/run_02' is new or altered" in cause
