"""Runs the candor on the PATH as a user would."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

# A ResNet-10 of an eighth of the width, on clips of 4 frames of 32 pixels.
TINY = "--model-depth 10 --resnet-widen-factor 0.125 --sample-size 32 --sample-duration 4"
# The same results on any machine.
PLAIN = ["--device", "cpu", "--precision", "fp32"]


@dataclass
class Outcome:
    status: int
    result: dict
    stderr: str

    def __getitem__(self, key):
        return self.result[key]

    def findings(self, code):
        return [finding for finding in self["findings"] if finding["code"] == code]

    def finding(self, code):
        found = self.findings(code)
        assert len(found) == 1, self.stderr
        return found[0]

    def faults(self):
        """The codes of the errors and warnings."""
        return [finding["code"] for finding in self["findings"] if finding["severity"] != "note"]

    def succeeded(self):
        assert self.status == 0, self.stderr
        return self


def command_line(*parts, program="candor"):
    """Strings are split at spaces; paths and lists are kept as they are."""
    words = []
    for part in parts:
        words += part.split() if isinstance(part, str) else part if isinstance(part, list) else [str(part)]
    if words[0] in ("train", "check", "review", "eval", "predict"):
        words[2:2] = PLAIN
    return [str(program), *words]


def start(*parts, env=None, program="candor", **options):
    command = [*command_line(*parts, program=program), "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | (env or {}), text=True, **pipes, **options)


def finish(process, stdin=None, timeout=240):
    try:
        stdout, stderr = process.communicate(stdin, timeout=timeout)
    finally:
        process.kill()
    assert stdout, stderr
    return Outcome(process.returncode, json.loads(stdout), stderr)


def candor(*parts, stdin="", timeout=240, **options):
    return finish(start(*parts, stdin=subprocess.PIPE, **options), stdin, timeout)


def peak_bytes_of(*parts, **options):
    """Of a run, by the kernel's own count. ru_maxrss would not do: it starts at the size of this process."""
    process = start(*parts, "--out run --overwrite", **options)
    peak = 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = int(found.group(1)) * 1024
        time.sleep(0.02)
    assert process.returncode == 0, process.communicate()
    process.communicate()
    return peak


def records(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def steps(run):
    return [record for record in records(run) if "lr" in record]


def wait_for_records(process, run, count):
    log = Path(run, "metrics.jsonl")
    while not (log.exists() and log.read_text().count("\n") >= count):
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.002)


def build_path(name):
    return Path(os.environ["CANDOR_BUILD"], "tests", name)


# The planted faults of convolutions are in libtorch's, which training takes only with this flag.
ON_LIBTORCH = "--libtorch-layers all"


def planted(fault):
    """The environment in which libtorch has one of the faults of tests/planted."""
    cache = Path(os.environ["CANDOR_CACHE"], fault)
    return {"LD_PRELOAD": str(build_path("libplanted_faults.so")), "PLANTED_FAULT": fault, "CANDOR_CACHE": str(cache)}


def pretended_doctor(torch=None, cuda="13.0", driver=13000, capability=86):
    """`doctor` beside one GPU, with a libtorch that says it has these versions."""
    torch = torch or subprocess.check_output(["candor", "--version"], text=True).split()[-1]
    build = f"TORCH_VERSION={torch}, "
    if cuda:
        build += f"-gencode;arch=compute_75,code=sm_75;-gencode;arch=compute_86,code=sm_86\nCUDA_VERSION={cuda}, "
    env = {"PRETEND_BUILD": build, "PRETEND_DRIVER": str(driver), "PRETEND_CAPABILITY": str(capability)}
    return candor("doctor --device cpu --kernel dropout", env=env | {"LD_PRELOAD": str(build_path("libcuda.so.1"))})
