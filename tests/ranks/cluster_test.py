"""What schedulers and job scripts do to a run. Slurm is stood in for by its variables."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from candor_cli import candor, command_line, finish, start, steps, wait_for_records
from launchers import finish_ranks, start_ranks
from small_runs import can_unshare, saved_step, small_run, summary_of

pytestmark = pytest.mark.usefixtures("work")


def job(number, restarts=0):
    """torchrun draws a new id each time that the job's script starts it."""
    return {"SLURM_JOB_ID": str(number), "SLURM_RESTART_COUNT": str(restarts), "TORCHELASTIC_RUN_ID": f"id{restarts}"}


def stopped(command, run, number=signal.SIGTERM, **options):
    process = start(command, **options)
    wait_for_records(process, run, len(steps(run)) + 20 if Path(run, "metrics.jsonl").exists() else 5)
    process.send_signal(number)
    return finish(process)


def test_a_requeued_job_resumes_its_own_run_despite_overwrite_and_a_refused_job():
    command = f"{small_run('chat')} --epochs 2 --out run"
    candor(command, "--overwrite --max-steps 3", env=job(1)).succeeded()
    assert candor(command, env=job(2)).faults() == ["run-exists"]
    assert candor(command, env=job(2, restarts=1)).faults() == ["run-exists"]
    candor(command.replace("train", "check"), env=job(1)).succeeded()
    assert "resuming from step 3" in candor(command, "--overwrite", env=job(1, restarts=1)).succeeded().stderr


def test_a_requeued_job_finds_its_default_folder_among_others():
    command = f"{small_run('chat')} --epochs 1"
    for flags, number in (("", 1), ("--seed 2", 1), ("", 2)):
        candor(command, flags, env=job(number)).succeeded()
    for flags, run in (("", "runs/chat-1"), ("--seed 2", "runs/chat-2"), ("--seed 3", "runs/chat-4")):
        assert candor(command, flags, env=job(1, restarts=1)).succeeded()["run"] == run


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1])
def test_a_hangup_and_slurms_warning_save_the_run(number):
    default = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    outcome = stopped(f"{small_run('chat')} --epochs 100000 --out run", "run", number, preexec_fn=default)
    assert (outcome.status, summary_of("run")["state"]) == (128 + number, "interrupted")
    assert number.name in outcome.finding("interrupted")["message"]
    assert saved_step("run") == len(steps("run"))


def test_a_run_under_nohup_ignores_a_hangup():
    ignore = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
    stopped(f"{small_run('chat')} --epochs 30 --out run", "run", signal.SIGHUP, preexec_fn=ignore).succeeded()


def test_an_interactive_shell_is_one_process_and_a_step_started_from_it_is_not():
    command = small_run("chat").replace("train", "check") + " --no-rehearsal --rank-timeout 1"
    shell = {"SLURM_STEP_ID": "0", "SLURM_PROCID": "0", "SLURM_NTASKS": "4", "SLURM_PTY_PORT": "1"}
    shell |= {"SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_JOB_ID": str(os.getpid())}
    terminal, other_end = os.openpty()
    for task_input, ranks in ((other_end, 1), (subprocess.DEVNULL, None)):
        with subprocess.Popen(["sleep", "60"], stdin=task_input) as task:
            outcome = candor(command, env=shell | {"SLURM_TASK_PID": str(task.pid)})
            task.kill()
        assert outcome.result.get("device", {}).get("ranks") == ranks
        assert outcome.faults() == ([] if ranks else ["rank-lost"])
    os.close(terminal)
    os.close(other_end)


def test_an_empty_thread_count_is_no_count():
    command = small_run("chat").replace("--threads 1", "--epochs 1")
    candor(command, env={"OMP_NUM_THREADS": "", "MKL_NUM_THREADS": " "}).succeeded()


def test_torchruns_one_thread_is_not_the_users():
    """Each rank is pinned to no core of its own, so it may take half of them."""
    cores = len(os.sched_getaffinity(0))
    if cores < 4:
        pytest.skip("it takes four cores for two ranks to have two each")
    command = small_run("chat").replace("train", "check").replace("--threads 1", "--no-rehearsal")
    for env, is_one in (({"TORCHELASTIC_RUN_ID": "id"}, False), ({}, True)):
        envs = [env | {"OMP_NUM_THREADS": "1"}] * 2
        assert (finish_ranks(start_ranks(command, command, envs=envs))["device"]["threads"] == 1) == is_one


def test_the_limits_of_a_version_1_control_group_count():
    if not can_unshare("--mount"):
        pytest.skip("no mount namespace can be made")
    limits = {
        "memory/job/memory.limit_in_bytes": 2**30,
        "cpu/job/cpu.cfs_quota_us": 10,
        "cpu/job/cpu.cfs_period_us": 10,
    }
    for name, value in limits.items():
        Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
        Path("groups", name).write_text(f"{value}\n")
    Path("own").write_text("4:memory:/job/step\n1:cpuacct,cpu:/job/step\n0::/\n")
    command = " ".join(command_line(small_run("chat").replace("train", "check").replace("--threads 1", "")))
    script = f"mount --bind groups /sys/fs/cgroup && mount --bind own /proc/$$/cgroup && exec {command} $0"
    outcome = candor(["--map-root-user", "--mount", "sh", "-c", script], program="unshare").succeeded()
    assert outcome["device"]["threads"] == 1
    assert outcome["memory"]["limit_bytes"] < 1.5 * 2**30
