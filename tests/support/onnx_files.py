"""Exports to ONNX, as ONNX Runtime runs them."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
from candor_cli import candor

CHECKER = """
import onnx, sys
for line in sys.stdin:
    try:
        onnx.checker.check_model(line.rstrip("\\n"), full_check=True)
        print("valid", flush=True)
    except Exception as error:
        print(repr(error), flush=True)
"""


@functools.cache
def checker():
    """It has an environment of its own, and ends with this process."""
    python = Path(os.environ["CANDOR_ONNX"], "bin/python")
    return subprocess.Popen([python, "-I", "-c", CHECKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def verdict_on(file):
    print(Path(file).resolve(), file=checker().stdin, flush=True)
    return checker().stdout.readline().strip()


class Exported:
    def __init__(self, *model, file="model.onnx"):
        self.outcome = candor("export", *model, file, "--overwrite").succeeded()
        if "CANDOR_ONNX" in os.environ:
            assert verdict_on(file) == "valid"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options)
        self.metadata = {k: json.loads(v) for k, v in self.session.get_modelmeta().custom_metadata_map.items()}
        self.inputs = {port.name: port.shape for port in self.session.get_inputs()}
        self.outputs = {port["name"]: port["shape"] for port in self.outcome["outputs"]}

    def __call__(self, **inputs):
        """The outputs by name. Each must have the shape that the file declares."""
        results = dict(zip(self.outputs, self.session.run(list(self.outputs), inputs), strict=True))
        lengths = {}
        for name, shape in (self.inputs | self.outputs).items():
            for axis, length in zip(shape, (inputs | results)[name].shape, strict=True):
                assert length == (lengths.setdefault(axis, length) if isinstance(axis, str) else axis), name
        return results


def assert_close(actual, expected, what=""):
    """To 1e-4: of each value, where that is above 1."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, what
    assert np.isfinite(expected).all(), what
    assert (np.abs(actual - expected) / np.maximum(np.abs(expected), 1)).max(initial=0) < 1e-4, what


def run_example(recipe):
    """Runs that recipe's Python in docs/export.md, and gives its variables."""
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text()
    variables = {}
    for heading in ("ONNX", recipe):
        exec(re.search(rf"^#+ {heading}\n.*?```python\n(.*?)```", page, re.M | re.S).group(1), variables)
    return variables
