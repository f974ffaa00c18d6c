"""Builds a small program on cmake/Torch.cmake and this Python's torch, and asks it about its own process."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from fake_machine import ROOT

PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(probe CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include("{ROOT}/cmake/Torch.cmake")
add_executable(probe probe.cpp)
target_link_libraries(probe PRIVATE candor_torch)
target_link_options(probe PRIVATE LINKER:--as-needed)
"""
PROBE = r"""
#include <ATen/Parallel.h>
#include <ATen/ops/ones.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

auto threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

int main() {
  at::set_num_threads(3);
  at::ones({1 << 20}).add_(1);
  const auto before = threads();
  pid_t workers[3] = {};
  at::parallel_for(0, 3, 1, [&](int64_t i, int64_t) { workers[i] = gettid(); });
  std::cout << workers[0] << ' ' << workers[1] << ' ' << workers[2] << '\n' << threads() - before << '\n';
  std::cout << std::ifstream("/proc/self/maps").rdbuf();
}
"""


def configure(folder, *options):
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "probe.cpp").write_text(PROBE)
    command = ["cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", f"-DPython3_EXECUTABLE={sys.executable}"]
    # The caller's flags and prefixes would choose another torch.
    clean = ["env", "-u", "CMAKE_PREFIX_PATH", "-u", "CXXFLAGS", "-u", "LDFLAGS"]
    return subprocess.run([*clean, *command, *options], capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def probe_lines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    done = configure(folder)
    assert done.returncode == 0, done.stderr
    subprocess.run(["ninja", "-C", folder / "build"], check=True)
    return subprocess.check_output([folder / "build/probe"], env={}, text=True).splitlines()


def test_our_parallel_loops_run_on_the_threads_that_torch_started(probe_lines):
    assert len(set(probe_lines[0].split()) - {"0"}) == 3
    assert probe_lines[1] == "0"


def test_there_is_one_openmp_runtime(probe_lines):
    mapped = {line.split(maxsplit=5)[-1] for line in probe_lines[2:]}
    assert len([file for file in mapped if re.match(r"lib[gi]?omp", Path(file).name)]) == 1


def test_the_cuda_library_is_loaded_if_torch_has_one(probe_lines):
    assert any(line.endswith("/libtorch_cuda.so") for line in probe_lines) == bool(torch.version.cuda)


def test_a_root_without_torch_is_named(tmp_path):
    done = configure(tmp_path, "-DCANDOR_TORCH_ROOT=/no-torch-here")
    assert done.returncode != 0
    assert "/no-torch-here" in done.stderr


def test_torch_leaves_the_other_compiled_packages_importable():
    subprocess.run([sys.executable, "-c", "import torch, torchvision, onnxruntime, h5py"], check=True)
