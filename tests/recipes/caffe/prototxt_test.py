"""Nets and solvers as people write them, rightly and wrongly."""

import re
import subprocess
from pathlib import Path

import pytest
from caffe_files import RANDOM, input_layer, layer
from candor_cli import candor
from small_net import NET, SETTINGS, write_small_net

pytestmark = pytest.mark.usefixtures("work")
OLD_NET = """input: "data"
input_dim: 2 input_dim: 1 input_dim: 6 input_dim: 7
layers { name: "conv" type: CONVOLUTION bottom: "data" top: "conv" blobs_lr: 1 blobs_lr: 2 weight_decay: 1
         convolution_param { num_output: 4 kernel_size: 3 } }
layers { name: "score" type: INNER_PRODUCT bottom: "conv" top: "score" inner_product_param { num_output: 3 } }
"""


def check_model(text, *flags):
    Path("net.prototxt").write_text(text)
    return candor("check caffe --model net.prototxt", *flags)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("# caf\u00e9\n" + text).replace('"', "'").replace(" {", ": {").encode("utf-16"),
        lambda text: text.replace("{", "<").replace("}", ">;").replace("\n", "\t").encode(),
        lambda text: (
            text.replace("kernel_size: 3", "kernel_size: [0x3, 03],").replace('"msra"', '"ms" "\\x72a"').encode()
        ),
    ],
)
def test_every_spelling_gives_the_same_net(save):
    solver = write_small_net()
    clean = candor("check caffe", solver).succeeded()
    Path("net.prototxt").write_bytes(save(NET))
    again = candor("check caffe", solver).succeeded()
    assert again.faults() == []
    assert again["layers"] == clean["layers"]


def test_the_old_syntax():
    assert check_model(OLD_NET).succeeded()["shapes"] == {"data": [2, 1, 6, 7], "conv": [2, 4, 4, 5], "score": [2, 3]}


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "words"),
    [
        ("kernel_size: 3", "kernel_size: 8", "input-too-small", 16, "8"),
        ("kernel_size: 3", "kernel_size: three", "field-invalid", 16, "three"),
        ("kernel_size: 3", "kernel_size: 3 kernel_size: 3 kernel_size: 3", "shape-mismatch", 16, "2 axes"),
        ("kernel_size: 3", "kernel_size 3", "file-malformed", 16, ""),
        ("num_output: 4", "num_output: 4 num_output: 5", "field-invalid", 15, "num_output"),
        ("num_output: 4", "num_output: 4000000000000", "field-invalid", 15, ""),
        ('"msra"', '"mrsa"', "field-invalid", 17, "'msra'"),
        ('"ReLU"', '"MemoryData"', "layer-unsupported", 20, "Input"),
        ('"ReLU"', '"WindowData"', "layer-unsupported", 20, "detect"),
        ('"ReLU"', '"Python"', "layer-unsupported", 20, "HDF5Data"),
        ('name: "relu"', "name: \u201crelu\u201d", "file-malformed", 20, ""),
    ],
)
def test_a_fault_is_named_at_its_line(old, new, code, line, words):
    outcome = candor("check caffe", write_small_net((old, new)))
    finding = outcome.finding(code)
    assert outcome.faults() == [code]
    assert (finding["where"]["file"], finding["where"]["line"]) == ("net.prototxt", line)
    assert words in finding["message"] + finding["fix"]


@pytest.mark.parametrize("text", ["", "layer {", "}", "layer { " * 5000, "\0\1\2", 'name: "' + "x" * 100_000])
def test_rubbish_is_refused(text):
    outcome = check_model(text)
    assert outcome.status == 1
    assert not outcome.findings("internal-error")


def test_with_the_data_missing_the_rest_is_still_checked():
    solver = write_small_net(
        ("kernel_size", "kernal_size"), ('bottom: "conv" top: "score"', 'bottom: "cnov" top: "score"')
    )
    Path("train.txt").unlink()
    assert set(candor("check caffe", solver).faults()) == {"file-missing", "field-unknown", "blob-unknown"}


def test_stages_and_levels_choose_the_layers():
    rules = {"a": 'include { stage: "x" not_stage: "y" }', "b": "include { min_level: 2 } include { max_level: -1 }",
             "c": 'exclude { stage: "x" stage: "y" }'}  # fmt: skip
    text = input_layer("data", (1, 2)) + "".join(layer("TanH", "data", top, rule) for top, rule in rules.items())
    for flags, tops in (("", "c"), ("--stage x", "ac"), ("-stage x,y -level 2", "b")):
        assert set(check_model(text, flags).succeeded()["shapes"]) == {"data", *tops}


def test_labels_whose_axes_are_swapped_are_refused():
    text = input_layer("a", (2, 3, 4)) + input_layer("b", (2, 4, 3)) + layer("EuclideanLoss", "a b", "loss")
    assert "2x4x3" in str(check_model(text).finding("shape-mismatch"))


def test_a_solver_that_asks_for_a_gpu_gets_a_note():
    solver = write_small_net()
    Path("solver.prototxt").write_text(Path("solver.prototxt").read_text().replace("CPU", "GPU"))
    done = subprocess.run(["candor", "check", "caffe", *solver.split()], capture_output=True, text=True, check=True)
    assert "note[device-unavailable]" in done.stderr or "cuda" in done.stderr


def test_a_misspelt_policy_is_named():
    outcome = candor("check caffe", write_small_net(settings=SETTINGS + '\nlr_policy: "ploy"'))
    assert "'poly'" in outcome.finding("field-invalid")["fix"]


def test_the_report_draws_the_net_and_keeps_names_as_text():
    name = "<img src=x>"
    text = input_layer("data", (1, 2))
    text += layer("InnerProduct", "data", "y", f"inner_product_param {{ num_output: 2 {RANDOM} }}", name=name)
    check_model(text, "--out checked").succeeded()
    page = Path("checked/report.html").read_text()
    assert "<svg" in page
    assert "&#60;img src=x&#62;" in page
    assert name not in page


def test_the_docs_list_the_registry():
    shown = subprocess.check_output(["candor", "train", "caffe", "--help"], text=True)
    types = re.search(r"Its layers may be: ([\w,\s]+?)\n  --", shown).group(1).split()
    page = (Path(__file__).parents[3] / "docs/caffe.md").read_text()
    assert re.search(r"<!-- registry -->(.*?)<!-- end -->", page, re.S).group(1).split() == types
