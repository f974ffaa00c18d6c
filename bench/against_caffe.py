"""Times candor against real Caffe on the same solver files: LeNet and CIFAR-10 quick, from an LMDB.

CANDOR_CAFFE=$(./dev caffe) ./dev exec python bench/against_caffe.py
"""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from workloads import reference

files = reference("caffe_files")
FILLERS = 'weight_filler { type: "xavier" }'
STEPS = 100
TIME_CAFFE = f"""
import caffe, time
solver = caffe.get_solver("solver.prototxt")
solver.step(2)
start = time.time()
solver.step({STEPS})
print(time.time() - start)
"""


def convolution(outputs: int, padding: int) -> tuple[str, str]:
    return "Convolution", f"convolution_param {{ num_output: {outputs} kernel_size: 5 pad: {padding} {FILLERS} }}"


def pooling(kind: str, side: int) -> tuple[str, str]:
    return "Pooling", f"pooling_param {{ pool: {kind} kernel_size: {side} stride: 2 }}"


def product(outputs: int) -> tuple[str, str]:
    return "InnerProduct", f"inner_product_param {{ num_output: {outputs} {FILLERS} }}"


RELU = ("ReLU", "")
LENET = [convolution(20, 0), pooling("MAX", 2), convolution(50, 0), pooling("MAX", 2), product(500), RELU, product(10)]
CIFAR = [convolution(32, 2), pooling("MAX", 3), RELU, convolution(32, 2), RELU, pooling("AVE", 3)]
CIFAR += [convolution(64, 2), RELU, pooling("AVE", 3), product(64), product(10)]
NETS = {"LeNet": ((64, 1, 28, 28), LENET), "CIFAR-10 quick": ((100, 3, 32, 32), CIFAR)}


def write_project(batch: tuple[int, ...], layers: list[tuple[str, str]]) -> None:
    rng = np.random.default_rng(0)
    files.write_lmdb(
        "pictures", rng.integers(256, size=(2000, *batch[1:]), dtype=np.uint8), rng.integers(10, size=2000)
    )
    source = f'data_param {{ source: "pictures" backend: LMDB batch_size: {batch[0]} }}'
    top = "data"
    net = files.layer("Data", "", "data label", source + " transform_param { scale: 0.004 }")
    for index, (kind, settings) in enumerate(layers):
        bottom, top = top, top if kind == "ReLU" else f"blob{index}"
        net += files.layer(kind, bottom, top, settings, name=f"{kind}{index}")
    net += files.layer("SoftmaxWithLoss", f"{top} label", "loss")
    files.write_solver(net, f"momentum: 0.9 weight_decay: 0.0005 max_iter: {STEPS + 2} snapshot_after_train: false")


def output_of(*command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr[-1500:])
    return done.stdout


def main() -> None:
    python = Path(os.environ["CANDOR_CAFFE"], "bin/python")
    for name, (batch, layers) in NETS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            write_project(batch, layers)
            result = output_of("candor", "train", "caffe", "--solver", "solver.prototxt", "--out", "run", "--json")
            ours = json.loads(result)["samples_per_second"]
            # Caffe's small products may be faster on one thread than on all.
            threads = {"1", str(len(os.sched_getaffinity(0)))}
            seconds = min(float(output_of(python, "-c", TIME_CAFFE, OMP_NUM_THREADS=count)) for count in threads)
        theirs = STEPS * batch[0] / seconds
        print(f"{name}: candor {ours:.0f}, Caffe {theirs:.0f} samples a second: {ours / theirs:.1f}x", flush=True)


if __name__ == "__main__":
    main()
