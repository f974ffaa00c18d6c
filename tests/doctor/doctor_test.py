import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from candor_cli import candor, planted, pretended_doctor

ONE_KERNEL = "doctor --device cpu --precision fp32 --kernel convolution"


def errors_printed_by(finding, env=None):
    """None if the lines crash or hang."""
    try:
        command = [sys.executable, "-c", finding["python"]]
        done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, timeout=20)
    except subprocess.TimeoutExpired:
        return None
    assert done.returncode <= 0, done.stderr
    return [float(line) for line in done.stdout.split()] if done.returncode == 0 else None


def is_reproduced(finding, env=None):
    errors = errors_printed_by(finding, env)
    return errors is None or not all(error < 0.03 for error in errors)


def test_it_tries_every_kernel_and_reports_only_what_pytorch_shows_too():
    outcome = candor("doctor --device cpu").succeeded()
    source = "".join(path.read_text() for path in (Path(__file__).parents[2] / "src/ops").rglob("*.cpp"))
    kernels = set(re.findall(r'(?:\.name = |= pooling<\w+>\()"([^"]+)"', source))
    assert [run["precision"] for run in outcome["kernels"]] == ["fp32", "bf16"]
    assert set(outcome["kernels"][0]["shapes"]) == kernels
    assert set(outcome.faults()) <= {"kernel-avoided", "gpu-unused"}
    for finding in outcome.findings("kernel-avoided"):
        if "it hangs" not in finding["message"]:  # waiting for those would show no more than doctor has
            assert is_reproduced(finding), finding

    versions = {entry["library"]: entry for entry in outcome["libraries"]}
    assert versions["libtorch"]["found"] == torch.__version__.split("+")[0]
    assert {"libavcodec", "HDF5", "libjpeg-turbo", "libpng", "libtiff", "libcurl", "libzip"} <= set(versions)
    assert {name for name, entry in versions.items() if not entry["found"]} <= {
        "CUDA runtime",
        "cuDNN",
        "libjpeg-turbo",
    }


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [("weight-gradient", "its weight gradient is off"), ("kernel-crash", "it crashes"), ("kernel-spin", "it hangs")],
)
def test_a_planted_fault_is_named_with_its_way_round(fault, symptom):
    finding = candor(ONE_KERNEL, env=planted(fault)).succeeded().finding("kernel-avoided")
    assert "convolution of 8x256x2x7x7" in finding["message"]
    assert symptom in finding["message"]
    assert "elementary operations" in finding["fix"]
    if fault != "kernel-spin":
        assert is_reproduced(finding, planted(fault))
        assert not is_reproduced(finding)


def test_a_broken_softmax_is_named():
    outcome = candor("doctor --device cpu --precision fp32 --kernel", ["per-pixel softmax"], env=planted("softmax"))
    assert "softmax of 8x2x80x80" in outcome.succeeded().finding("kernel-avoided")["message"]


def test_a_fault_with_no_way_round_is_an_error():
    outcome = candor(ONE_KERNEL, env=planted("every-route"))
    assert (outcome.status, outcome.faults()) == (1, ["kernel-wrong"])


def test_it_lists_a_gpu_and_survives_a_driver_that_crashes():
    assert pretended_doctor().succeeded()["gpus"][0].items() >= {"name": "Pretend GPU", "capability": 86}.items()
    outcome = pretended_doctor(driver="crash")
    assert outcome.faults() == ["device-unavailable"]
    assert outcome["kernels"]


@pytest.mark.parametrize("words", ["--kernel convolve", "--precision half", "clips"])
def test_wrong_usage(words):
    assert candor("doctor", words).status == 2
