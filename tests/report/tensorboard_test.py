"""A real TensorBoard serves what metrics.jsonl holds."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from candor_cli import candor, records, start, wait_for_records
from small_net import write_small_net

pytestmark = pytest.mark.usefixtures("work")


@contextmanager
def tensorboard(*flags):
    """Gives a function that asks it for a route of its scalars."""
    if "CANDOR_TENSORBOARD" not in os.environ:
        pytest.skip("CANDOR_TENSORBOARD does not name TensorBoard's folder, which ./dev tensorboard prints")
    command = [Path(os.environ["CANDOR_TENSORBOARD"], "bin/tensorboard"), "--logdir=runs", "--host=127.0.0.1"]
    command += ["--port=0", "--reload_interval=1", "--samples_per_plugin=scalars=100000", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[1] for line in server.stderr if (found := re.search(r"at (http://127\S+)", line)))
            opener = build_opener(ProxyHandler({}))
            yield lambda route: json.load(opener.open(f"{address}data/plugin/scalars/{route}"))
        finally:
            server.terminate()


def logged_curves():
    curves = {}
    for record in records("runs/a"):
        side, values = ("val", record["metrics"]) if "metrics" in record else ("train", record)
        for name in values.keys() - {"step", "epoch", "samples"}:
            curves.setdefault(f"{side}/{name}", []).append([record["step"], float(np.float32(values[name]))])
    return curves


def assert_serves_the_log(ask):
    logged = logged_curves()
    assert logged.keys() == {"train/loss", "train/lr", "val/loss", "val/accuracy"}
    for _ in range(120):
        tags = ask("tags").get("a", {})
        served = {tag: [point[1:] for point in ask("scalars?" + urlencode({"run": "a", "tag": tag}))] for tag in tags}
        if served == logged:
            break
        time.sleep(0.25)
    assert served == logged


@pytest.mark.parametrize("reader", ["--load_fast=false", "--load_fast=true"])
def test_it_follows_a_run_that_is_killed_resumed_and_replaced(reader):
    flags = ["train", "caffe", *write_small_net().split(), "--out", "runs/a"]
    process = start(flags, "--max-steps 1000000")
    wait_for_records(process, "runs/a", 35)
    process.kill()
    process.communicate()
    with tensorboard(reader) as ask:
        # It has to have the first file open.
        assert any(ask("tags").get("a") or time.sleep(0.25) for _ in range(120))
        candor(flags, f"--resume --max-steps {len(records('runs/a')) + 20}").succeeded()
        assert_serves_the_log(ask)
        candor(flags, "--overwrite --lr 0.001").succeeded()
        assert_serves_the_log(ask)
    assert [file.stat().st_size > 0 for file in sorted(Path("runs/a").glob("*tfevents*"))] == [False, True]
