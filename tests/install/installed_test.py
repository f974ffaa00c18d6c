"""`cmake --install`, and the example that is built against what it installs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from candor_cli import candor

ROOT = Path(__file__).parents[2]


def succeed(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after the installation."""
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", os.environ["CANDOR_BUILD"], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.mark.usefixtures("work")
def test_the_program_needs_no_variable_and_brings_its_guard(prefix):
    program = prefix / "bin/candor"
    assert succeed(program, "--version", env={}) == succeed("candor", "--version")
    script = "import torch; torch.ones(3)[torch.tensor([5])]"
    done = subprocess.run([program, "run", "--", sys.executable, "-c", script], capture_output=True, text=True)
    assert "error[index-out-of-range]" in done.stderr
    assert "compiling the guard" not in done.stderr


@pytest.mark.usefixtures("work")
def test_no_library_is_taken_from_the_working_folder(prefix):
    Path("libm.so.6").write_text("no library")
    for program in ("candor", prefix / "bin/candor"):
        assert succeed(program, "--version").startswith("candor ")


def test_the_docs_list_the_stable_headers(prefix):
    table = (ROOT / "docs/extending.md").read_text().split("### Stable headers")[1].split("###")[0]
    listed = {name for cell in re.findall(r"^\| (.*?) \|", table, re.M) for name in re.findall(r"`(.*?)`", cell)}
    declared = re.search(r"set\(public_headers(.*?)\)", (ROOT / "cmake/Install.cmake").read_text(), re.S)[1]
    assert listed == set(declared.split())
    assert all((prefix / "include/candor" / name).exists() for name in listed)
    assert not (prefix / "include/candor/engine/train/trainer.h").exists()


def test_another_project_adds_a_recipe_that_is_checked_trained_and_applied(prefix, work):
    headers = sorted((prefix / "include/candor").rglob("*.h"))
    Path("all.h").write_text("".join(f'#include "{header}"\n' for header in headers))  # so each of them must compile
    Path("all.cmake").write_text(f'add_compile_options(-include "{work}/all.h")')
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_UNITY_BUILD=ON", f"-DCMAKE_PROJECT_INCLUDE={work}/all.cmake"]
    succeed("cmake", "-S", prefix / "share/doc/candor/examples/table", "-B", "build", "-G", "Ninja", *options)
    succeed("cmake", "--build", "build")

    def table(words):
        return candor(words, program=work / "build/candor-table")

    demo = table("demo table --out run --threads 1 --device cpu --precision fp32").succeeded()
    assert re.search(r"error\[sample-unreadable\].*'n/a'.*\n.*faulty.csv:402", demo.stderr)
    assert demo["metrics"]["accuracy"] > 0.9 > demo["baseline"]["accuracy"]
    assert table("eval run").succeeded()["metrics"] == pytest.approx(demo["metrics"])

    Path("new.csv").write_text("y,x\n0,0.1\n0.9,-0.9\n")
    table("export run table.safetensors").succeeded()
    for model in ("run", "table --weights table.safetensors"):
        predictions = table(f"predict {model} new.csv").succeeded()["predictions"]
        assert [row["class"] for row in predictions] == ["inside", "outside"]

    table("export run table.onnx").succeeded()
    points = np.array([[0.1, 0], [-0.9, 0.9]], np.float32)
    (logits,) = onnxruntime.InferenceSession("table.onnx").run(None, {"values": points})
    classes = list(dict.fromkeys(re.findall(r"inside|outside", next(Path().rglob("points.csv")).read_text())))
    assert [classes[index] for index in logits.argmax(1)] == ["inside", "outside"]

    Path("twice.csv").write_text(next(Path().rglob("points.csv")).read_text() + "0.5,0,inside\n0.5,0,outside\n")
    assert "label-conflict" in table("check table --table twice.csv --no-rehearsal").stderr
    assert "candor train table --table" in succeed("build/candor-table", "--help")


def test_the_conda_package_is_built_with_the_versions_that_are_tested():
    tested = dict(re.findall(r"^  - ([\w-]+)=([\w.]+)", (ROOT / "environment.yml").read_text(), re.M))
    pinned = set(re.findall(r"^    - ([\w-]+) =([\w.]+)", (ROOT / "packaging/conda/recipe.yaml").read_text(), re.M))
    assert {(name, version) for name, version in pinned if tested.get(name) != version} == {
        ("sysroot_linux-64", "2.28")
    }
    libraries = (ROOT / "environment.yml").read_text().split("# Libraries")[1].split("# Tests")[0]
    assert set(re.findall(r"- ([\w-]+)=", libraries)) <= dict(pinned).keys()
