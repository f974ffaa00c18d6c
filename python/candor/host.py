"""Answers the guard's questions about Python's objects."""

import functools
import linecache
import os
import sys
from collections.abc import Callable, Sequence

import torch

from . import models, samples
from .native import decoded, encoded, uncompiled
from .publish import STOPPED, mark, publish, report_from

WORKING_FOLDER = os.getcwd()


def source_line(file: str, number: str) -> list[str]:
    text = linecache.getline(os.path.join(WORKING_FOLDER, file), int(number)) or linecache.getline(file, int(number))
    return [text.rstrip()]


def wants_colour() -> list[str]:
    is_terminal = getattr(sys.stderr, "isatty", bool)()
    return ["yes"] if is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb" else []


def publish_fields(*fields: str) -> list[str]:
    report = report_from(list(fields))
    if report.finding["severity"] == "error":
        mark(STOPPED)  # by --strict, whatever the program makes of the exception
    publish(report)
    return []


QUESTIONS: dict[str, Callable[..., Sequence[object]]] = {
    "batch": samples.last_batch,
    "batch_size": samples.batch_size,
    "colour": wants_colour,
    "data_set_storages": samples.data_set_storages,
    "layer": models.layer_name,
    "learning_rate": models.learning_rate,
    "line": source_line,
    "parameters": models.parameter_facts,
    "publish": publish_fields,
    "samples": samples.blamed_samples,
    "samples_of_length": samples.samples_of_length,
    "short_batch": samples.short_batch,
}


@functools.partial(uncompiled, with_callees=True)
def answer(words: list[bytes]) -> list[bytes]:
    question, *arguments = decoded(words)
    try:
        with torch._C.DisableTorchFunction():
            return encoded(QUESTIONS[question](*arguments))
    except Exception as error:
        if not question.startswith("samples"):
            raise
        # The program's own data set has failed us. The finding stands without its sample.
        return encoded([f"the sample could not be named: {error!r}"])
