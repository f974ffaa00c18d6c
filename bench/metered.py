"""Runs candor, and tells what it took.

A program's peak memory starts from that of the one that launched it, so this file, run alone, does the launching.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Usage:
    seconds: float  # of the processor: user and system, with all threads and children
    peak_bytes: int
    resident_bytes: list[tuple[int, int]]  # after so many lines of run/metrics.jsonl
    result: dict[str, Any]


def candor(words: str, folder: Path) -> Usage:
    command = [sys.executable, __file__, "candor", *words.split(), "--device", "cpu", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return Usage(**json.loads(done.stdout))


def launch(command: list[str]) -> None:
    log, lines, offset, resident = Path("run/metrics.jsonl"), 0, 0, []
    with tempfile.TemporaryFile() as output:
        pid = subprocess.Popen(command, stdout=output).pid
        while not (ended := os.wait4(pid, os.WNOHANG))[0]:
            if log.exists():
                pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
                with log.open("rb") as file:
                    file.seek(offset)
                    lines, offset = lines + file.read().count(b"\n"), file.tell()
                resident.append((lines, pages * os.sysconf("SC_PAGE_SIZE")))
            time.sleep(0.01)
        _, status, used = ended
        if status != 0:
            sys.exit(1)
        output.seek(0)
        usage = Usage(used.ru_utime + used.ru_stime, 1024 * used.ru_maxrss, resident, json.load(output))
    print(json.dumps(vars(usage)))


if __name__ == "__main__":
    launch(sys.argv[1:])
