"""A loss that runs away is dated, and can be rolled back."""

import re

import pytest
from candor_cli import candor, records, start, steps, wait_for_records
from small_runs import assert_same_bytes, least_squares, saved_step

pytestmark = pytest.mark.usefixtures("work")


def test_it_says_when_and_where_it_began():
    outcome = candor(least_squares(20, 60), "--out run").succeeded()
    warning = outcome.finding("diverged")
    onset = int(re.search(r"at step (\d+)", warning["message"])[1])
    losses = [step["loss"] for step in steps("run")]
    assert 20 < onset < 30
    assert losses[onset - 1 :] == sorted(losses[onset - 1 :])
    assert losses[onset - 2] < losses[0]
    assert warning["where"]["layer"].startswith("fit")


def test_a_stop_keeps_the_checkpoint_from_before():
    outcome = candor(least_squares(30), "--out run --on-diverge stop")
    assert (outcome.status, outcome.faults()) == (1, ["diverged"])
    assert saved_step("run") < len(steps("run")) < 40


@pytest.mark.parametrize(("gamma", "factor"), [(30, 0.1), (1e12, 1e-10)], ids=["slowly", "to infinity"])
def test_a_rollback_goes_on_from_before_at_a_lower_rate(gamma, factor):
    outcome = candor(least_squares(gamma), "--out run --on-diverge rollback")
    if gamma == 1e12:  # ten rollbacks are not enough
        told = {finding["severity"]: finding for finding in outcome.findings("diverged")}
        assert (outcome.status, "has not helped" in told["error"]["fix"]) == (1, True)
        assert (
            f"10 times from step 22 on, and went back to step 16; it went on at {factor:g}"
            in told["warning"]["message"]
        )
        return
    assert "went back to step 16" in outcome.succeeded().finding("diverged")["message"]
    taken = steps("run")
    assert [step["step"] for step in taken] == list(range(1, 81))
    assert [taken[index]["lr"] for index in (15, 16, 20)] == pytest.approx([0.1, 0.1 * factor, 0.1 * gamma * factor])
    assert max(step["loss"] for step in taken) == taken[0]["loss"] > 10 * taken[-1]["loss"]


def test_kills_around_a_rollback_change_nothing():
    flags = least_squares(30, 400) + " --on-diverge rollback"
    candor(flags, "--out whole").succeeded()
    for count in (19, 28, 33):
        process = start(flags, "--out broken --resume")
        wait_for_records(process, "broken", count)
        process.kill()
        process.communicate()
    assert candor(flags, "--out broken --resume").succeeded().findings("diverged")
    assert records("broken") == records("whole")
    assert_same_bytes("whole", "broken")
