"""For each code, a way to raise it. With `faulty` false, each is its healthy twin, which must not."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import torch
from candor_cli import ON_LIBTORCH, TINY, build_path, candor, finish, planted, start, wait_for_records
from clips import CLASSES, database, frames_of, write_annotations, write_clips, write_frames, write_video
from reference_models import ACTIVITYNET_2018, as_input, reference_model, save_as_2018, settle_statistics

SCENARIOS = {}
DATA = "--video-path clips --annotation-path labels.json"
SETTLED = "--batch-size 2 --epochs 2 --optimizer sgd --lr 0.01"


def scenario(function):
    SCENARIOS[function.__name__.replace("_", "-")] = function
    return function


def check(*flags, data=DATA, **options):
    return candor("check video", data, TINY, SETTLED, *flags, **options)


def train(*flags, run=candor, **options):
    return run("train video", DATA, TINY, SETTLED, "--out run", *flags, **options)


def edit(name, **fields):
    entries = database()
    entries[name]["annotations"].update(fields)
    write_annotations(entries)


def as_video(extension="mp4"):
    shutil.rmtree("clips/run/run_02")
    path = Path(f"clips/run/run_02.{extension}")
    write_video(path, frames_of("run_02"))
    return path


def save_weights(change=lambda state: None):
    state = reference_model(widen=0.125).state_dict()
    change(state)
    torch.save({"state_dict": state}, "weights.pth")
    return "--pretrain-path weights.pth"


@scenario
def usage(faulty):
    return check("--sample-sise 32" if faulty else "--sample-size 32")


@scenario
def internal_error(faulty):
    return check(env=planted("exception" if faulty else "none"))


@scenario
def feature_missing(faulty):
    flags = "--pretrain-path hf:owner/model" if faulty else save_weights()
    return check(flags, program=build_path("candor_without_downloads"), env={"HF_HOME": "hub", "HF_HUB_OFFLINE": "0"})


@scenario
def interrupted(faulty):
    process = train("--epochs 9999" if faulty else "", run=start)
    if faulty:
        wait_for_records(process, "run", 2)
        process.send_signal(signal.SIGINT)
    return finish(process)


@scenario
def flag_conflict(faulty):
    return check(save_weights(), "--model-depth 34 --resnet-shortcut A" if faulty else "--resnet-shortcut B")


@scenario
def flag_no_effect(faulty):
    return check("--nesterov", "--optimizer adam" if faulty else "")


@scenario
def defaults_chosen(faulty):
    return candor("check video", DATA, TINY, "" if faulty else SETTLED)


@scenario
def file_missing(faulty):
    return check("--annotation-path label.json" if faulty else "")


@scenario
def file_unreadable(faulty):
    Path("flags.toml").mkdir() if faulty else Path("flags.toml").write_text("seed = 2\n")
    return check("--config flags.toml")


@scenario
def file_malformed(faulty):
    if faulty:
        Path("labels.json").write_text(Path("labels.json").read_text().replace('"run", ', '"run" ', 1))
    return check()


@scenario
def file_ignored(faulty):
    Path("splits").mkdir()
    for label in CLASSES:
        Path(f"splits/{label}_test_split1.txt").write_text(f"{label}_01.avi 1 \n{label}_02.avi 1 \n{label}_03.avi 2 \n")
    if faulty:
        shutil.copy("labels.json", "splits/hmdb51_1.json")
    return check("--annotation-path splits --split 1")


@scenario
def format_too_new(faulty):
    Path("flags.toml").write_text(f"format = {2 if faulty else 1}\n")
    return check("--config flags.toml")


@scenario
def write_failed(faulty):
    return train("--out labels.json/run" if faulty else "")


@scenario
def download_failed(faulty):
    flags = "--pretrain-path hf:owner/model" if faulty else save_weights()
    return check(flags, env={"HF_HUB_OFFLINE": "1", "HF_HOME": "hub"})


@scenario
def no_samples(faulty):
    os.renames("clips", "hmdb/jpg")
    return check("--video-path hmdb" if faulty else "--video-path hmdb/jpg")


@scenario
def sample_missing(faulty):
    if faulty:
        shutil.rmtree("clips/run/run_02")
        shutil.rmtree("clips/wave/wave_01")
    return check()


@scenario
def sample_unreadable(faulty):
    path = as_video()
    if faulty:
        path.write_text("<!DOCTYPE html><html><body>Sign in to continue</body></html>")
    return check()


@scenario
def sample_truncated(faulty):
    path = as_video()
    if faulty:
        path.write_bytes(path.read_bytes()[:1000])
    return check()


@scenario
def sample_ambiguous(faulty):
    as_video()
    if faulty:
        write_video("clips/run/run_02.avi", frames_of("run_other"))
    return check()


@scenario
def sample_duplicate(faulty):
    write_frames("clips/run/run_02", frames_of("run_01" if faulty else "run_other"))
    return check()


@scenario
def sample_unlisted(faulty):
    write_frames("clips/run/run_04" if faulty else "clips/run/.run_04", frames_of("run_04"))
    return check()


@scenario
def frames_missing(faulty):
    os.remove(f"clips/run/run_02/image_0000{3 if faulty else 6}.png")
    return check()


@scenario
def segment_out_of_range(faulty):
    edit("wave_01", segment=[1, 41 if faulty else 7])
    return check()


@scenario
def label_out_of_range(faulty):
    write_annotations(labels=["", *CLASSES] if faulty else CLASSES)
    return check("--n-classes 3")


@scenario
def label_unknown(faulty):
    edit("wave_01", label="wafe" if faulty else "wave")
    return check()


@scenario
def label_conflict(faulty):
    write_frames("clips/wave/wave_02", frames_of("run_01" if faulty else "run_other"))
    return check()


@scenario
def class_name_empty(faulty):
    write_annotations(labels=["", *CLASSES] if faulty else CLASSES)
    return check()


@scenario
def class_duplicate(faulty):
    write_annotations(labels=[*CLASSES, "run"] if faulty else CLASSES)
    return check()


@scenario
def class_empty(faulty):
    write_annotations(labels=[*CLASSES, "swim"] if faulty else CLASSES)
    return check()


@scenario
def class_count_mismatch(faulty):
    return check(f"--n-classes {400 if faulty else 3}")


@scenario
def single_class(faulty):
    write_clips("own", classes=CLASSES[: 1 if faulty else 2])
    return check(data="--video-path own")


@scenario
def split_leak(faulty):
    write_frames("clips/run/run_03", frames_of("run_01" if faulty else "run_other"))
    return check()


@scenario
def split_by_sample(faulty):
    for label in CLASSES:
        for index in (1, 2, 3):
            name = f"v_{label}_g0{1 if faulty else index}_c0{index}"
            write_frames(f"own/{label}/{name}", frames_of(name))
    return check(data="--video-path own")


@scenario
def no_validation(faulty):
    write_clips("own", per_class=1 if faulty else 2)
    return check(data="--video-path own")


@scenario
def weights_mismatch(faulty):
    return check(save_weights(lambda state: faulty and state.pop("layer3.0.bn2.running_var")))


@scenario
def weights_non_finite(faulty):
    return check(save_weights(lambda state: state["layer2.0.conv1.weight"][0].fill_(np.nan if faulty else 0)))


@scenario
def weights_adapted(faulty):
    return check(save_weights() if faulty else "")


@scenario
def pixel_scale_mismatch(faulty):
    inputs = as_input(np.stack([frames_of(name) for name in database()]), ACTIVITYNET_2018)
    save_as_2018(settle_statistics(reference_model(widen=0.125), inputs), "weights.pth")
    return check(f"--pretrain-path weights.pth --norm-value {255 if faulty else 1}")


@scenario
def input_too_small(faulty):
    return check(f"--model densenet --model-depth 121 --sample-duration {8 if faulty else 15}")


@scenario
def batch_too_small(faulty):
    return check("--batch-size 1", "" if faulty else "--sample-size 48")


@scenario
def out_of_memory(faulty):
    return check(f"--memory-limit {'20MB' if faulty else '20GB'}")


@scenario
def device_unavailable(faulty):
    return check(f"--device {'cuda' if faulty else 'auto'}", env={"CUDA_VISIBLE_DEVICES": ""})


@scenario
def precision_emulated(faulty):
    return check(f"--precision {'bf16' if faulty else 'auto'}", env={"ONEDNN_MAX_CPU_ISA": "AVX2"})


@scenario
def kernel_avoided(faulty):
    return check(ON_LIBTORCH, env=planted("weight-gradient" if faulty else "none"))


@scenario
def kernel_wrong(faulty):
    return check(ON_LIBTORCH, env=planted("every-route" if faulty else "none"))


@scenario
def non_finite(faulty):
    write_frames("clips/run/run_02", np.zeros((6, 32, 32, 3), np.uint8))
    return train("--batch-size 6", ON_LIBTORCH, env=planted("nan-on-blank-clip" if faulty else "none"))


@scenario
def below_baseline(faulty):
    for label, other in zip(CLASSES, np.roll(CLASSES, 1 if faulty else 0), strict=True):
        for number in (3, 4):
            write_frames(f"clips/{label}/{label}_0{number}", frames_of(f"{other}_0{number}"))
    extra = {f"{label}_04": {"subset": "validation", "annotations": {"label": label}} for label in CLASSES}
    write_annotations(database() | extra)
    return train("--epochs 20 --batch-size 6 --lr 0.03")


@scenario
def run_exists(faulty):
    train().succeeded()
    return train("" if faulty else "--overwrite")


@scenario
def run_locked(faulty):
    other = train("--epochs 9999", "" if faulty else "--out other", run=start)
    try:
        wait_for_records(other, "run" if faulty else "other", 1)
        other.send_signal(signal.SIGSTOP)
        return train("--resume")
    finally:
        other.kill()
        other.communicate()


@scenario
def resume_mismatch(faulty):
    train("--max-steps 2").succeeded()
    write_frames("clips/run/run_02", frames_of("run_other" if faulty else "run_02"))
    return train("--resume")


@scenario
def resume_inexact(faulty):
    train("--max-steps 2").succeeded()
    return check("--out run --resume", "--lr 0.001" if faulty else "")


@scenario
def checkpoint_damaged(faulty):
    train().succeeded()
    path = Path("run/checkpoints/best.safetensors")
    content = bytearray(path.read_bytes())
    content[-5] ^= faulty
    path.write_bytes(content)
    return candor("eval run")
