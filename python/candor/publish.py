"""Shows a finding, once among all the processes of a run, and keeps it for --findings."""

import contextlib
import hashlib
import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SPOOL = "CANDOR_GUARD_SPOOL"  # names a folder with a file for each finding, and these marks:
REACHED = "reached"  # some Python has run startup/sitecustomize.py
STOPPED = "stopped"  # the run has failed, even if the program ends well
SEVERITIES = ["error", "warning", "note"]


@dataclass
class Report:
    text: str
    finding: dict[str, Any]


def filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def report_from(fields: list[str]) -> Report:
    """From what `fields_of` in guard/report.cpp gives."""
    text, code, severity, message, cause, fix, others = fields[:7]
    places = [
        {"where": filled(file=file, line=int(line), sample=sample, layer=layer), "note": note}
        for file, line, sample, layer, note in (fields[start : start + 5] for start in range(7, len(fields), 5))
    ]
    samples = others.splitlines()
    finding = {"code": code, "severity": severity, "where": places[0]["where"], "message": message}
    finding |= filled(cause=cause, fix=fix, related=places[1:], count=samples and len(samples) + 1, samples=samples)
    return Report(text, finding)


def plain_report(code: str, severity: str, message: str, cause: str = "", fix: str = "") -> Report:
    """For the few findings that arise where the guard's own library is not loaded."""
    rows = filled(cause=cause, fix=fix)
    lines = [f"{severity}[{code}]: {message}", *(f"  {label + ':':<6} {words}" for label, words in rows.items())]
    text = "".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) + "\n" for line in lines)
    return Report(text, {"code": code, "severity": severity, "where": {}, "message": message, **rows})


def identity(finding: dict[str, Any]) -> str:
    where = finding["where"]
    place = (where["file"], where.get("line")) if "file" in where else finding["message"]
    return hashlib.sha256(ascii((finding["code"], place)).encode()).hexdigest()


def mark(name: str) -> None:
    with contextlib.suppress(KeyError, OSError):
        Path(os.environ[SPOOL], name).touch()


def publish(report: Report) -> None:
    try:
        name = f"{identity(report.finding)}.{report.finding['severity']}.json"
        with open(Path(os.environ[SPOOL], name), "x") as file:
            json.dump([time.time(), report.finding], file)
    except FileExistsError:
        return  # another rank or worker has shown it
    except (KeyError, OSError):
        pass  # there is no `candor run` to gather it
    if sys.stderr is not None:
        print(f"\n{report.text}", file=sys.stderr, flush=True)


def gathered(spool: Path) -> list[dict[str, Any]]:
    """Errors first. A warning that later ended the program counts as that error alone."""
    entries = []
    for file in spool.glob("*.json"):
        with contextlib.suppress(ValueError):  # its process was killed in mid-write
            entries.append(json.loads(file.read_text()))
    findings: dict[str, dict[str, Any]] = {}
    for _, finding in sorted(entries, key=lambda entry: (SEVERITIES.index(entry[1]["severity"]), entry[0])):
        findings.setdefault(identity(finding), finding)
    return list(findings.values())
