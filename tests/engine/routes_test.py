"""The choice between candor's kernels and libtorch's."""

import ctypes
import json
import sys
from pathlib import Path

import pytest
import scans
from candor_cli import candor

pytestmark = pytest.mark.usefixtures("work")


def train(*flags):
    """A run that is long enough for the races, and that stops early."""
    model = "--data scans --width 8 --size 96 --batch-size 2 --epochs 500 --no-val --threads 1 --precision auto"
    return candor("train segment", model, *flags, env={"CANDOR_CACHE": str(Path("cache").resolve())})


def checkpoint_of(run):
    return Path(run, "checkpoints/last.safetensors").read_bytes()


def rig_race(libtorch_wins):
    """Rewrites the cached results. Each line of the cache starts with the XXH3 digest of its rest."""

    class Digest(ctypes.Structure):
        _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))

    xxh3 = ctypes.CDLL(f"{sys.prefix}/lib/libxxhash.so.0").XXH3_128bits
    xxh3.restype = Digest
    (cache,) = Path("cache").glob("kernels-*/*")
    lines = cache.read_text().splitlines()
    for race in [line for line in lines if "faster" in line]:
        entry = (race[32:64] + json.dumps({"faster": libtorch_wins})).encode()
        digest = xxh3(entry, ctypes.c_size_t(len(entry)))
        lines[lines.index(race)] = f"{digest.high:016x}{digest.low:016x}{entry.decode()}"
    cache.write_text("\n".join(lines) + "\n")


def test_a_layer_that_loses_its_race_stays_with_libtorch_after_a_resume():
    scans.write_scans("scans")
    train("--max-steps 1 --out first").succeeded()
    rig_race(libtorch_wins=True)

    notes = train("--max-steps 4 --out whole").succeeded().findings("defaults-chosen")
    assert any("--libtorch-layers" in note["message"] and "up1.conv1" in note["message"] for note in notes)
    train("--max-steps 2 --out broken").succeeded()
    rig_race(libtorch_wins=False)
    train("--max-steps 4 --out broken --resume").succeeded()
    assert checkpoint_of("whole") == checkpoint_of("broken")

    train("--max-steps 4 --out own --libtorch-layers none").succeeded()
    assert checkpoint_of("whole") != checkpoint_of("own")


def test_a_name_that_is_no_layer_is_refused():
    scans.write_scans("scans")
    assert "'up1.conv9'" in train("--max-steps 1 --libtorch-layers up1.conv9").finding("usage")["message"]
