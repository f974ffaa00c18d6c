"""Writes format-N.tar.xz: for each recipe, generated data, half a run on it, and what candor then answered.

Run it once for a new format version, as `./dev exec python tests/stored/keep_runs.py`. It replaces no archive.
"""

import contextlib
import json
import shutil
import sys
import tarfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from candor_cli import candor, steps
from small_runs import small_run, summary_of

WORKSHOP = Path("/tmp/candor-stored")  # a run names its data by absolute paths
SMALLER = {"video": "--resnet-widen-factor 0.0625", "segment": "--width 1"}
INPUTS = {
    "video": "clips/run/run_02",
    "segment": "scans/1_1.png",
    "chat": "-",
    "detect": "voc/JPEGImages/s7.png",
    "caffe": "test.h5",
}


def keep(recipe):
    command = f"{small_run(recipe)} {SMALLER.get(recipe, '')} --epochs 4 --save-every 2"
    candor(command, "--out whole").succeeded()
    taken = steps("whole")
    shutil.rmtree("whole")
    candor(command, f"--out run --max-steps {len(taken) // 2}").succeeded()
    answers = candor("predict run", INPUTS[recipe], stdin="hello\n").succeeded()["predictions"]
    shutil.rmtree("predictions", ignore_errors=True)  # segment writes its masks
    kept = {"command": command, "input": INPUTS[recipe], "predictions": answers, "steps": taken}
    Path("kept.json").write_text(json.dumps(kept))


def without_owner(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    WORKSHOP.mkdir()
    try:
        for recipe in INPUTS:
            (WORKSHOP / recipe).mkdir()
            with contextlib.chdir(WORKSHOP / recipe):
                keep(recipe)
        version = summary_of(WORKSHOP / "video/run")["format"]
        with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz"), "x:xz") as archive:
            for recipe in INPUTS:
                archive.add(WORKSHOP / recipe, recipe, filter=without_owner)
    finally:
        shutil.rmtree(WORKSHOP)


if __name__ == "__main__":
    main()
