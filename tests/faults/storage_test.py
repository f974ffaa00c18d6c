"""Whatever the disk, the pipes or the memory do, there is a finding and the last checkpoint is whole."""

import os
import resource
import shlex
import subprocess
from pathlib import Path

import pytest
from candor_cli import candor, command_line, finish, start, wait_for_records
from small_runs import assert_same_bytes, can_unshare, saved_step, small_run, summary_of

pytestmark = pytest.mark.usefixtures("work")


@pytest.fixture
def flags(work):
    return small_run("video") + " --epochs 4"


def on_own_disk(script):
    """Runs a script with a file system of 16 MB at disk/, and copies disk/run out at the end."""
    if not can_unshare("--mount"):
        pytest.skip("this user can't make mount namespaces")
    Path("disk").mkdir()
    whole = f"mount -t tmpfs -o size=16m none disk || exit; {script}; status=$?; cp -r disk/run run; exit $status"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", whole]
    return finish(subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE))


def shell(*parts):
    return shlex.join([*command_line(*parts), "--json"])


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        ("cat /dev/zero >disk/filler", "space"),
        ("head -c 600k /dev/zero >disk/room; cat /dev/zero >disk/filler; rm disk/room", "space"),
        ("mount -o remount,ro,bind disk", "read-only"),
    ],
    ids=["full", "nearly full", "read-only"],
)
def test_a_disk_that_takes_no_more(flags, harm, cause):
    begin = shell(flags, "--out disk/run --max-steps 2")
    outcome = on_own_disk(f"{begin} >/dev/null; {harm}; {shell(flags, '--out disk/run --resume')}")
    assert (outcome.status, outcome.faults()) == (1, ["write-failed"])
    finding = outcome.finding("write-failed")
    assert cause in (finding["message"] + finding["cause"]).lower()
    assert "resuming from step 2" in candor(flags, "--out run --resume").succeeded().stderr
    candor(flags, "--out whole").succeeded()
    assert_same_bytes("whole", "run")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_pipe_is_a_warning_and_the_run_goes_on(flags, stream):
    process = start(flags, "--out run")
    getattr(process, stream).close()
    assert process.wait(240) == 0
    [warning] = [finding for finding in summary_of("run")["findings"] if finding["code"] == "write-failed"]
    assert (warning["severity"], summary_of("run")["state"]) == ("warning", "finished")
    candor(flags, "--out whole").succeeded()
    assert_same_bytes("whole", "run")


def test_memory_that_runs_out_in_mid_run(flags):
    process = start(flags, "--out run --epochs 9999 --save-every 1")
    wait_for_records(process, "run", 3)
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (1 << 20, 1 << 20))
    resource.prlimit(process.pid, resource.RLIMIT_AS, (1 << 20, 1 << 20))
    outcome = finish(process, timeout=60)
    assert (outcome.status, outcome.faults()) == (1, ["out-of-memory"])
    candor(flags, f"--out run --epochs 9999 --resume --max-steps {saved_step('run') + 1}").succeeded()


@pytest.mark.parametrize("damage", ["bit", "cut", "deleted"])
def test_the_checkpoint_before_a_damaged_one_is_offered(flags, damage):
    candor(flags, "--out whole").succeeded()
    candor(flags, "--out run --max-steps 4").succeeded()
    last = Path("run/checkpoints/last.safetensors")
    content = bytearray(last.read_bytes())
    content[len(content) // 2] ^= 1
    if damage == "deleted":
        last.unlink()
    else:
        last.write_bytes(content if damage == "bit" else content[:1000])
        refusal = candor(flags, "--out run --resume").finding("checkpoint-damaged")
        assert refusal["fix"] == "pass --resume-previous to go on from step 2"
    assert "resuming from step 2" in candor(flags, "--out run --resume-previous").succeeded().stderr
    assert Path("run/checkpoints/last.damaged").exists() == (damage != "deleted")
    assert_same_bytes("whole", "run")


def test_a_damaged_previous_checkpoint_is_not_offered(flags):
    candor(flags, "--out run").succeeded()
    for name in ("last", "previous"):
        os.truncate(f"run/checkpoints/{name}.safetensors", 1000)
    assert "--resume-previous" not in candor(flags, "--out run --resume-previous").finding("checkpoint-damaged")["fix"]
