"""candor's CUDA paths, on the simulated device."""

from pathlib import Path

import numpy as np
import pytest
from caffe_files import RANDOM, hdf5_layer, layer, write_solver
from candor_cli import candor, steps
from simulated import events_a_step, events_in, on_device
from small_runs import RECIPES, assert_same_bytes, small_run, tensors_of

pytestmark = pytest.mark.usefixtures("work")
MOST_KERNELS = {"video": 300, "segment": 450, "chat": 300, "detect": 800, "caffe": 150, "classify": 300}
TRACED = {"SIMULATED_CUDA_TRACE": "trace"}


def losses(run):
    return [step["loss"] for step in steps(run)]


def assert_as_on_the_cpu(command, flags=""):
    candor(command, "--out cpu").succeeded()
    outcome = on_device(command, flags, "--out gpu", env=TRACED).succeeded()
    assert outcome["device"]["name"].startswith("cuda")
    assert not outcome.findings("kernel-avoided")
    assert losses("gpu") == pytest.approx(losses("cpu"), rel=2e-3)
    assert [event for event in events_in("trace") if event.startswith("atomics")] == []


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_second_device_learns_what_the_cpu_does_with_no_atomics(recipe):
    assert_as_on_the_cpu(f"{small_run(recipe)} --max-steps 4", "--device cuda:1")


@pytest.mark.parametrize("flags", ["--ohem", "--class-aware --regions 6", "--part rpn"])
def test_each_way_to_choose_regions_is_the_cpus(flags):
    assert_as_on_the_cpu(f"{small_run('detect')} {flags} --max-steps 3")


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_waits_once_and_sends_nothing_back(recipe):
    command = small_run(recipe).replace("--batch-size 4", "--batch-size 2") + " --epochs 1"
    if recipe == "classify":  # a loss that leaps costs one more wait, to name the layer
        command += " --lr 0.0001"
    if recipe == "caffe":
        solver = Path("solver.prototxt")
        solver.write_text(solver.read_text().replace("test_iter: 3 test_interval: 3", ""))
        command = command.removesuffix(" --epochs 1")
    events = events_a_step(command, "--no-val" * (recipe != "caffe"), steps=(1, 2))
    assert (events["wait"], events["download"]) == (1, 1), events
    assert 20 < events["kernel"] <= MOST_KERNELS[recipe], events
    assert events["kernel _cudnn_rnn"] == events["kernel _cudnn_rnn_backward"] == (2 if recipe == "chat" else 0)


def net_with(*layers, shape=(4, 2, 5, 6, 6), **more):
    data = np.random.default_rng(0).normal(size=shape)
    net = hdf5_layer("train", 4, "", data=data, **more)
    net += layer("Convolution", "data", "conv", f"convolution_param {{ num_output: 3 kernel_size: 1 {RANDOM} }}")
    net += "".join(layers) + layer("Reduction", "top", "loss", "loss_weight: 0.01 reduction_param { operation: SUMSQ }")
    return net


LAYERS = {
    "Embed": layer("Embed", "words", "top", f"embed_param {{ input_dim: 3 num_output: 2 {RANDOM} }}"),
    "BatchReindex": layer("BatchReindex", "conv words", "top"),
    "3-D AVE": layer("Pooling", "conv", "top", "pooling_param { pool: AVE kernel_size: 3 stride: 2 }"),
    "STOCHASTIC": layer("Pooling", "conv", "top", "pooling_param { pool: STOCHASTIC kernel_size: 2 stride: 2 }"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_caffe_layer_has_a_gradient_with_no_atomics(name):
    solver = write_solver(net_with(LAYERS[name], words=np.array([1, 1, 0, 1])), "max_iter: 3")
    assert_as_on_the_cpu(f"train caffe {solver}")


def test_roi_pooling_launches_nothing_for_each_bin():
    pooling = layer("ROIPooling", "conv rois", "top", "roi_pooling_param { pooled_h: 7 pooled_w: 7 }")
    regions = np.array([[0, 0, 0, 8, 8], [3, 2, 1, 7, 4], [3, 2, 1, 20, 20], [1, 5, 5, 5, 5]])
    command = "train caffe " + write_solver(net_with(pooling, shape=(4, 2, 9, 9), rois=regions), "max_iter: 3")
    assert_as_on_the_cpu(command)
    assert events_a_step(command)["kernel"] < 100  # there are 196 bins


def test_a_tiny_rate_of_caffes_sgd_is_not_rounded():
    net = net_with(layer("TanH", "conv", "top"))
    histories = []
    for rate in (1, 1e-14):
        solver = write_solver(net, f"base_lr: {rate} momentum: 0.9 weight_decay: 0.1")
        on_device("train caffe", solver, "--out run --overwrite").succeeded()
        histories.append(next(value for name, value in tensors_of("run").items() if "momentum" in name) / rate)
    np.testing.assert_allclose(*histories, rtol=1e-5)


@pytest.mark.parametrize("recipe", ["video", "segment"])
def test_a_graph_gives_the_same_bytes_with_few_launches(recipe):
    command = f"{small_run(recipe)} --batch-size 2 --epochs 3"
    on_device(command, "--out plain").succeeded()
    on_device(command, "--cuda-graphs --out replayed", env=TRACED).succeeded()
    assert events_in("trace")["graph"] > 3
    assert_same_bytes("plain", "replayed")


def test_a_kernel_that_throws_is_gone_round():
    command = f"{small_run('video')} --max-steps 2"
    on_device(command, "--out healthy").succeeded()
    broken = {"SIMULATED_CUDA_FAILS": "convolution_backward", "CANDOR_CACHE": "cache"}
    outcome = on_device(command, "--out broken", env=broken).succeeded()
    assert "CUDNN_STATUS" in outcome.findings("kernel-avoided")[0]["message"]
    assert losses("broken") == pytest.approx(losses("healthy"), rel=2e-3)


def test_tf32_and_the_search_reach_libtorch_and_a_resume_says_so():
    command = f"{small_run('segment')} --epochs 2 --max-steps 1 --out run"
    on_device(command, env=TRACED).succeeded()
    assert (events_in("trace")["cudnn tf32"], events_in("trace")["cudnn search"]) == (0, 0)
    resumed = on_device(command, "--resume --max-steps 2 --tf32 --cudnn-search", env=TRACED).succeeded()
    assert events_in("trace")["cudnn tf32"] == events_in("trace")["cudnn search"] > 0
    assert "TF32" in resumed.finding("resume-inexact")["cause"]
    assert len(candor(command, "--overwrite --tf32 --cudnn-search").findings("flag-no-effect")) == 2


def test_verifying_takes_no_more_copies_for_a_larger_batch():
    def downloads(batch):
        env = {"SIMULATED_CUDA_TRACE": f"trace{batch}", "CANDOR_CACHE": f"cache{batch}"}
        on_device(
            small_run("segment").replace("train", "check", 1), f"--no-val --batch-size {batch}", env=env
        ).succeeded()
        return events_in(f"trace{batch}")["download"]

    assert downloads(10) == pytest.approx(downloads(5), rel=0.02)


def test_a_batch_that_does_not_fit_the_device_is_named():
    command = small_run("segment").replace("--size 32", "--size 256")
    outcome = on_device(command, "--batch-size 8 --no-val", env={"SIMULATED_CUDA_BYTES": "60000000"})
    assert "GPU" in outcome.finding("out-of-memory")["message"]
    assert "--accumulate" in outcome.finding("out-of-memory")["fix"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_devices_learn_what_one_does(recipe):
    command = f"{small_run(recipe)} --max-steps 3"
    on_device(command, "--out one").succeeded()
    on_device(command, "--gpus 0,1 --out two", env=TRACED).succeeded()
    assert events_in("trace")["collective"] > 0
    assert losses("two") == pytest.approx(losses("one"), rel=2e-3)
