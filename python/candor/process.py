"""Runs the candor program. It forks, takes signals and links its own libtorch, so it can't share this process."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import IO, Any

from .program import TRAINER
from .results import Error, Record, Result

PROGRESS_MARK = "\x1e"


def is_guard_alone(command: str) -> bool:
    """Whether this is the script that pip writes for candor-guard, whose only command is `run`."""
    with suppress(OSError), open(command, "rb") as file:
        return b"from candor.launch import" in file.read(4096)
    return False


def program() -> list[str]:
    if TRAINER.exists():
        return [sys.executable, "-c", "import sys; from candor.program import main; sys.exit(main())"]
    if Path(__file__).parts[-5:-2] == ("share", "candor", "python"):
        return [str(Path(__file__).parents[4] / "bin/candor")]
    for folder in os.get_exec_path():
        if (found := shutil.which("candor", path=folder)) and not is_guard_alone(found):
            return [found]
    raise FileNotFoundError(
        "this function needs the candor program, which is not on the PATH; `pip install` of the source gives only the "
        "guard. Install the conda package or the full wheel, as docs/install.md explains"
    )


def words_of(flags: Mapping[str, Any]) -> Iterable[str]:
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            yield flag if value else f"{flag}=false"
        elif isinstance(value, list | tuple):
            yield f"{flag}={','.join(map(str, value))}"
        elif value is not None:
            yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def show_in_notebook(lines: IO[str]) -> None:
    """Shows the program's standard error in the cell that started it, with one bar for its progress."""
    display = sys.modules["IPython.display"]
    bar = None
    for line in lines:
        if not line.startswith(PROGRESS_MARK):
            sys.stdout.write(line)
            continue
        done, total, text = line[1:].split(" ", 2)
        page = display.HTML(f'<progress value="{done}" max="{total}"></progress> {escape(text)}')
        if bar is None:
            bar = display.display(page, display_id=True)
        else:
            bar.update(page)
    if bar is not None:
        bar.update(display.HTML(""))


def is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class Program:
    """One run of the program, which answers with a line of JSON."""

    def __init__(self, arguments: Iterable[Any], flags: Mapping[str, Any], folder: str | None = None) -> None:
        in_notebook = is_in_notebook()
        self.process = subprocess.Popen(
            [*program(), *map(os.fspath, arguments), *words_of(flags), "--json"],
            cwd=folder,
            env=os.environ | ({"CANDOR_PROGRESS": "records"} if in_notebook else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if in_notebook else None,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # it gets an interrupt once, from here; a second would end it without saving
        )
        self.relay = threading.Thread(target=show_in_notebook, args=[self.process.stderr], daemon=True)
        if in_notebook:
            self.relay.start()

    def answer(self, question: Any = None) -> Result:
        """Raises Error if the answer has one. An interrupt ends the program, once it has saved its run."""
        assert self.process.stdin
        assert self.process.stdout
        try:
            if question is not None:
                print(json.dumps(question), file=self.process.stdin, flush=True)
            line = self.process.stdout.readline()
        except KeyboardInterrupt:
            self.process.send_signal(signal.SIGINT)
            self.close()
            raise
        if not line:
            raise ChildProcessError(f"candor ended with status {self.process.wait()}, and gave no result")
        result = Result(json.loads(line, object_hook=Record))
        if any(finding.severity == "error" or finding.code == "interrupted" for finding in result.findings):
            raise Error(result)
        return result

    def close(self) -> None:
        assert self.process.stdin
        assert self.process.stdout
        if self.process.stdout.closed:
            return
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        with self.process.stdout as rest:
            rest.read()
        self.process.wait()
        if self.relay.is_alive():
            self.relay.join()


def run(arguments: Iterable[Any], flags: Mapping[str, Any], folder: str | None = None) -> Result:
    command = Program(arguments, flags, folder)
    try:
        return command.answer()
    finally:
        command.close()
