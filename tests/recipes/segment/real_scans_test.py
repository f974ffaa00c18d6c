"""The check on real data."""

from candor_cli import candor
from scans import SMALL


def test_the_nerve_frames_whose_masks_disagree_are_named(shared):
    outcome = candor("check segment --data", shared / "segment/nerve", SMALL).succeeded()
    assert outcome["data"]["samples"] == 51
    assert sorted(outcome.faults()) == ["label-conflict", "split-by-sample"]
    finding = outcome.finding("label-conflict")
    assert {"1_9 / 1_14", "1_35 / 1_36"} <= {finding["where"]["sample"], *finding["samples"]}


def test_neighbouring_slices_are_no_copies(shared):
    outcome = candor("check segment --data", shared / "segment/isbi2012", SMALL, "--no-val").succeeded()
    assert outcome.faults() == []
    assert 0.87 < outcome["baseline"]["dice"] < 0.89
