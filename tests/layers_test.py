"""Each folder of src/ includes only what docs/architecture.md allows it."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
BASE = {"diag", "formats"}
ENGINE = BASE | {"config", "rules", "ops", "nn", "ranks", "torch"}
MAY_USE = {
    "diag": set(),
    "formats": {"diag"},
    "config": BASE,
    "weights": BASE,
    "hub": BASE,
    "media": BASE | {"codecs"},
    "report": BASE,
    "ranks": BASE | {"torch"},
    "rules": {"diag", "torch"},
    "guard": {"diag", "rules", "torch"},
    "ops": {"diag", "torch"},
    "nn": {"diag", "ops", "torch"},
    "engine": ENGINE | {"weights", "hub", "report"},
    "recipes": ENGINE | {"engine", "media", "weights"},
    "doctor": ENGINE | {"engine"},
    "cli": ENGINE | {"engine", "report", "recipes", "doctor"},
}
LIBRARIES = {"torch": r"ATen/|c10/|torch/", "codecs": r"libav|libsw|hdf5|jpeglib|turbojpeg|png\.h|tiffio|lmdb"}


def test_every_folder_has_a_rule():
    assert {folder.name for folder in SOURCE.iterdir()} == set(MAY_USE)


@pytest.mark.parametrize("folder", MAY_USE)
def test_includes(folder):
    for path in [*(SOURCE / folder).rglob("*.h"), *(SOURCE / folder).rglob("*.cpp")]:
        text = path.read_text()
        used = set(re.findall(r'#include "(\w+)/', text))
        used |= {name for name, pattern in LIBRARIES.items() if re.search(f"#include <({pattern})", text)}
        assert used <= MAY_USE[folder] | {folder}, path
        assert not re.search(r"#include <(torch/torch|ATen/ATen)\.h>", text), f"{path}: include torch by the op"
        if folder == "recipes":
            assert set(re.findall(r'#include "recipes/(\w+)/', text)) <= {path.relative_to(SOURCE).parts[1]}, path
