"""A fault on one rank is told once, and ends them all."""

import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from candor_cli import ON_LIBTORCH, candor, finish, planted, start, steps, wait_for_records
from clips import frames_of, write_frames
from launchers import children_of, finish_ranks, is_running, kill_if_running, process_of_rank, start_ranks
from simulated import DEVICES, using
from small_runs import saved_step, small_run

pytestmark = pytest.mark.usefixtures("work")


@pytest.fixture(params=DEVICES)
def device(request):
    """On the simulated one, a collective returns before it ends, as NCCL's do."""
    with using(request.param):
        yield


@pytest.fixture
def endless(device):
    """Two ranks in mid-run: the process of rank 0, and the id of that of rank 1."""
    first = start(small_run("chat"), "--epochs 99999 --out run --nproc 2 --rank-timeout 6")
    second = None
    try:
        wait_for_records(first, "run", 3)
        second = process_of_rank(first, "CANDOR_RANK=1")
        yield first, second
    finally:
        first.kill()
        if second:
            kill_if_running(second)


def copy_data(folder="copy"):
    shutil.copytree("clips", f"{folder}/clips")
    shutil.copy("labels.json", folder)
    return folder


@pytest.mark.parametrize(("number", "words"), [(signal.SIGKILL, "has died"), (signal.SIGSTOP, "has not answered")])
def test_a_lost_rank_is_named_and_the_run_is_saved(endless, number, words):
    first, second = endless
    os.kill(second, number)
    outcome = finish(first)
    assert (outcome.status, outcome.faults()) == (1, ["rank-lost"])
    assert outcome.finding("rank-lost")["where"]["rank"] == 1
    assert words in outcome.finding("rank-lost")["message"]
    assert saved_step("run") == len(steps("run"))
    assert not is_running(second)


def test_the_death_of_rank_0_is_told_by_another(endless):
    first, second = endless
    first.kill()
    outcome = finish(first)
    assert outcome.finding("rank-lost")["where"]["rank"] == 0
    while is_running(second):
        time.sleep(0.01)


def test_a_signal_to_any_rank_stops_all_after_saving(endless):
    first, second = endless
    os.kill(second, signal.SIGTERM)
    outcome = finish(first)
    assert outcome.status == 128 + signal.SIGTERM
    assert saved_step("run") == len(steps("run"))


def test_own_ranks_listen_on_loopback_alone(endless):
    first, second = endless
    sockets = {
        os.readlink(entry)
        for pid in (first.pid, second)
        for entry in Path(f"/proc/{pid}/fd").iterdir()
        if entry.is_socket()
    }
    rows = [line.split() for table in ("tcp", "tcp6") for line in Path("/proc/net", table).read_text().splitlines()[1:]]
    addresses = {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}
    assert addresses == {"0100007F"}
    assert second in children_of(first.pid)


@pytest.mark.usefixtures("device")
def test_a_rank_whose_device_hangs_is_named():
    flags = small_run("video") + " --epochs 9999 --out run --rank-timeout 6"
    ranks = start_ranks(flags, flags, envs=({}, planted("hang-when-told")))
    wait_for_records(ranks[0], "run", 2)
    Path("hang").touch()
    lost = finish_ranks(ranks).finding("rank-lost")
    assert (lost["where"]["rank"], "has stalled" in lost["message"]) == (1, True)


def test_a_rank_that_freezes_while_it_is_awaited_is_not_called_alive():
    flags = small_run("video") + " --epochs 9999 --out run --rank-timeout 8"
    ranks = start_ranks(flags, flags, envs=({}, planted("hang-when-told")))
    try:
        wait_for_records(ranks[0], "run", 2)
        Path("hang").touch()
        time.sleep(2)
        ranks[1].send_signal(signal.SIGSTOP)
        assert "has not answered" in finish(ranks[0]).finding("rank-lost")["message"]
    finally:
        ranks[1].kill()


@pytest.mark.usefixtures("device")
def test_a_sample_that_goes_on_one_machine_is_named_with_its_rank():
    flags = small_run("video") + " --epochs 60"
    ranks = start_ranks(*[flags + " --out run"] * 2, folders=(None, copy_data()))
    wait_for_records(ranks[0], "run", 2)
    shutil.rmtree("copy/clips/run/run_02")
    outcome = finish_ranks(ranks)
    assert outcome.faults() == ["sample-changed"]
    where = outcome.finding("sample-changed")["where"]
    assert (where["rank"], where["sample"]) == (1, "run/run_02")
    assert outcome.stderr.count("error[") == 1
    assert not Path("copy/run").exists()
    candor(flags, "--out run --resume --nproc 2 --max-steps", str(saved_step("run") + 1)).succeeded()


@pytest.mark.usefixtures("device")
def test_a_nan_is_traced_to_its_sample_whichever_rank_holds_it():
    flags = small_run("video") + " --epochs 3 --batch-size 2"
    write_frames("clips/wave/wave_03", np.zeros((6, 32, 32, 3), np.uint8))
    outcome = candor(flags, "--out run --nproc 2 --batch-size 4", ON_LIBTORCH, env=planted("nan-on-blank-clip"))
    where = outcome.finding("non-finite")["where"]
    assert (where["sample"], where["layer"]) == ("wave/wave_03", "conv1")


def test_the_check_is_shared_and_finds_the_same():
    flags = small_run("video").replace("train", "check", 1)
    for clip in ("run/run_01", "run/run_02"):
        Path("clips", clip, "image_00003.png").write_bytes(b"no picture")
    assert candor(flags, "--nproc 2")["findings"] == candor(flags)["findings"]


def test_each_rank_decodes_a_part_of_the_samples():
    flags = small_run("video").replace("train", "check", 1) + " --no-rehearsal"
    time.sleep(2.1)  # younger files are not cached
    finish_ranks(start_ranks(flags, flags, envs=[{"CANDOR_CACHE": f"cache{rank}"} for rank in (0, 1)])).succeeded()
    candor(flags, env={"CANDOR_CACHE": "alone"}).succeeded()
    lines = [
        sum(file.read_text().count("digest") for file in Path(cache).glob("samples-*/*"))
        for cache in ("cache0", "cache1", "alone")
    ]
    assert lines == [6, 6, 12]


def test_other_data_is_refused_with_the_sample():
    flags = small_run("video") + " --max-steps 1 --out run"
    write_frames(Path(copy_data(), "clips/run/run_02"), frames_of("other"))
    refusal = finish_ranks(start_ranks(flags, flags, folders=(None, "copy"))).finding("rank-mismatch")
    assert (refusal["where"]["rank"], refusal["where"]["sample"]) == (1, "run/run_02")
    assert not Path("run").exists()


def test_another_version_is_refused(work):
    flags = small_run("chat") + " --max-steps 1 --out run"
    program = Path(shutil.which("candor")).read_bytes()
    version = candor("--version").stderr.split(",")[0].split()[-1].encode()
    other = work / "other" / "candor"
    other.parent.mkdir()
    other.write_bytes(program.replace(b"\0" + version + b"\0", b"\0" + b"9" + version[1:] + b"\0"))
    other.chmod(0o755)
    refusal = finish_ranks(start_ranks(flags, flags, envs=({}, {"PATH": str(other.parent)}))).finding("rank-mismatch")
    assert "candor 9" in refusal["message"] + refusal["cause"]


@pytest.mark.parametrize("wrong", [(True, True), (False, True)])
def test_a_misspelt_flag_is_told_once(wrong):
    flags = small_run("chat") + " --max-steps 1 --out run"
    outcome = finish_ranks(start_ranks(*[flags + " --epoks 2" * is_wrong for is_wrong in wrong]))
    assert (outcome.status, outcome.faults()) == (2, ["usage"])
    assert outcome.finding("usage").get("where", {}).get("rank") == (None if wrong[0] else 1)


def test_a_rank_that_never_comes_is_named():
    [first] = start_ranks(small_run("chat") + " --out run --rank-timeout 1")
    assert "rank 1 of 2 did not join" in finish(first).finding("rank-lost")["message"]


def test_a_batch_needs_a_sample_for_each_rank():
    assert (
        "--batch-size 2 or more"
        in candor(small_run("chat"), "--batch-size 1 --nproc 2").finding("flag-conflict")["fix"]
    )


def test_gpus_that_are_not_there_are_named_once():
    assert candor(small_run("chat"), "--gpus 98,99").faults() == ["device-unavailable"]
    assert candor(small_run("chat"), "--gpus 0,0").faults() == ["usage"]


def test_ranks_roll_back_together_and_resume_exactly():
    flags = small_run("chat") + " --epochs 6 --lr 300 --schedule constant --on-diverge rollback --nproc 2"
    assert "went back to step" in candor(flags, "--out whole").succeeded().finding("diverged")["message"]
    candor(flags, "--out parts --max-steps 15").succeeded()
    candor(flags, "--out parts --resume").succeeded()
    assert steps("parts") == steps("whole")
