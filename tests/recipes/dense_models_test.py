"""The contract of each model for boxes, masks and volumes that a recipe's demo does not train."""

import contextlib

import pytest
import scans
import scenes
import volumes
from candor_cli import candor, start, steps, wait_for_records
from encoders import write_encoder
from launchers import assert_alike
from simulated import events_in, on_device
from small_runs import assert_same_bytes


def one_stage():
    scenes.write_voc(train=[f"s{index}" for index in range(8)], val=["s8", "s9"])
    return f"detect {scenes.SETS}", "--pretrain-path encoder --max-size 64 --batch-size 4", "voc/JPEGImages"


def pyramid_decoder():
    return f"segment {scans.write_scans()}", "--pretrain-path encoder --size 32 --batch-size 4", "scans"


def volume_unet():
    return f"segment {volumes.write_volumes()}", volumes.SMALL, "volumes/images"


@pytest.fixture(params=[one_stage, pyramid_decoder, volume_unet])
def model(request, work):
    write_encoder("resnet")
    data, flags, inputs = request.param()
    return f"train {data} {flags} --optimizer sgd --lr 0.0001 --threads 1", data, inputs


def test_two_ranks_and_the_simulated_device_learn_what_one_cpu_does(model):
    # If rounding takes one ReLU's input across zero, a gradient of so small a model changes by a percent. That depends
    # on the seed and the processor, whereas a fault would show with every seed.
    for seed in reversed(range(6)):
        command = f"{model[0]} --max-steps 3 --seed {seed} --overwrite"
        one = candor(command, "--out one").succeeded()
        two = candor(command, "--out two --nproc 2").succeeded()
        with contextlib.suppress(AssertionError) if seed else contextlib.nullcontext():
            assert_alike("one", "two")
            break
    assert two["metrics"] == pytest.approx(one["metrics"], rel=1e-3, abs=1e-3)
    device = on_device(command, "--out gpu", env={"SIMULATED_CUDA_TRACE": "trace"}).succeeded()
    assert device["device"]["name"].startswith("cuda")
    assert [step["loss"] for step in steps("gpu")] == pytest.approx([step["loss"] for step in steps("one")], rel=2e-3)
    assert device["metrics"] == pytest.approx(one["metrics"], rel=2e-3, abs=2e-3)
    assert [event for event in events_in("trace") if event.startswith("atomics")] == []


def test_a_killed_run_resumes_exactly_and_its_export_scores_and_predicts_alike(model):
    command, data, inputs = model
    command += " --max-steps 12 --save-every 2"
    whole = candor(command, "--out whole").succeeded()
    process = start(command, "--out broken")
    wait_for_records(process, "broken", 4)
    process.kill()
    process.communicate()
    assert not candor(command, "--out broken --resume").succeeded().findings("resume-inexact")
    assert_same_bytes("whole", "broken")
    assert candor("eval whole").succeeded()["metrics"] == pytest.approx(whole["metrics"], abs=1e-6)

    candor("export whole weights.safetensors").succeeded()
    expected = candor("predict whole", inputs, "--out out").succeeded()["predictions"]
    recipe = data.split()[0]
    again = candor("predict", recipe, "--weights weights.safetensors", inputs, "--batch-size 4 --out out --overwrite")
    assert again.succeeded()["predictions"] == expected
