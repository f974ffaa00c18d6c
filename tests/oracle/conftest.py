import json
import os
import re
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def caffe(work):
    """Runs a command of real_caffe.py in the working folder."""
    if "CANDOR_CAFFE" not in os.environ:
        pytest.skip("CANDOR_CAFFE does not name real Caffe's folder, which ./dev caffe prints")

    def run(*arguments):
        command = [Path(os.environ["CANDOR_CAFFE"], "bin/python"), Path(__file__).parent / "real_caffe.py"]
        env = {"PATH": "/usr/bin:/bin", "OMP_NUM_THREADS": "1", "HOME": str(work)}
        done = subprocess.run([*command, *map(str, arguments)], env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-1000:]
        return json.loads(done.stdout) | {"bytes": int(re.findall(r"required for data: (\d+)", done.stderr)[-1])}

    return run
