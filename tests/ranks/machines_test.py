"""Two machines, as two network namespaces with a cable between them."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from candor_cli import candor, command_line, finish, steps, wait_for_records
from launchers import assert_alike, finish_ranks, variables
from small_runs import can_unshare, saved_step, small_run

pytestmark = pytest.mark.usefixtures("work")


class Machine:
    def __init__(self, command):
        self.holder = subprocess.Popen([*command, "sleep", "infinity"])
        while Path(f"/proc/{self.holder.pid}/comm").read_text() != "sleep\n":
            time.sleep(0.01)
        self.entry = ["nsenter", f"--target={self.holder.pid}", "--user", "--net", "--preserve-credentials"]
        self.started = [self.holder]

    def ip(self, words):
        subprocess.run([*self.entry, "ip", *words.split()], check=True)

    def start(self, words, env):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen([*self.entry, *words], env=os.environ | env, text=True, **pipes))
        return self.started[-1]


@pytest.fixture
def machines():
    if not can_unshare("--net", "sh", "-c", "ip link add type veth"):
        pytest.skip("this user can't make network namespaces, or ip is missing")
    first = Machine(["unshare", "--map-root-user", "--net"])
    second = Machine([*first.entry, "unshare", "--net"])
    first.ip(f"link add cable type veth peer name cable netns {second.holder.pid}")
    for number, machine in enumerate((first, second), 1):
        for words in (f"address add 192.0.2.{number}/24 dev cable", "link set cable up", "link set lo up"):
            machine.ip(words)
    yield first, second
    for process in first.started + second.started:
        process.kill()
        process.wait()


def start_on(machines, *parts):
    words = [*command_line(*parts), "--json"]
    return [machine.start(words, variables(rank, 29500, "192.0.2.1")) for rank, machine in enumerate(machines)]


def test_two_machines_under_torchrun_equal_one_rank(machines):
    flags = small_run("segment") + " --max-steps 4"
    candor(flags, "--out one").succeeded()
    launch = ["torchrun", "--no-python", "--nnodes", "2", "--master-addr", "192.0.2.1", "--node-rank"]
    words = [*command_line(flags, "--out two"), "--json"]
    first, second = (machine.start([*launch, str(node), *words], {}) for node, machine in enumerate(machines))
    assert finish(first).succeeded()["device"]["ranks"] == 2
    assert second.communicate(timeout=60)[0] == ""
    assert second.returncode == 0
    assert_alike("one", "two")


def test_a_rank_is_killed_and_the_run_resumes(machines):
    flags = small_run("chat") + " --epochs 9999 --out run"
    first, second = start_on(machines, flags)
    wait_for_records(first, "run", 3)
    second.kill()
    assert finish(first).finding("rank-lost")["where"]["rank"] == 1
    end = saved_step("run") + 2
    resumed = finish_ranks(start_on(machines, flags, f"--resume --max-steps {end}")).succeeded()
    assert (resumed["steps"], resumed.findings("resume-inexact")) == (end, [])


def test_when_the_link_is_cut_each_side_names_the_other(machines):
    ranks = start_on(machines, small_run("chat"), "--epochs 9999 --out run --rank-timeout 6")
    wait_for_records(ranks[0], "run", 3)
    machines[0].ip("link set cable down")
    outcomes = [finish(process, timeout=60) for process in ranks]
    assert [(outcome.status, outcome.finding("rank-lost")["where"]["rank"]) for outcome in outcomes] == [(1, 1), (1, 0)]
    assert saved_step("run") == len(steps("run"))
