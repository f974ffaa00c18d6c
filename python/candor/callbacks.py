"""The functions that the guard's C++ calls with `call_python`."""

import functools
import linecache
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from . import models, samples
from .native import skip_dynamo
from .publish import STOPPED, mark, publish, report_from

WORKING_FOLDER = os.getcwd()


def source_line(file: str, number: int) -> str:
    return (linecache.getline(os.path.join(WORKING_FOLDER, file), number) or linecache.getline(file, number)).rstrip()


def wants_colour() -> bool:
    is_terminal = bool(getattr(sys.stderr, "isatty", bool)())
    return is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def publish_fields(fields: dict[str, Any]) -> None:
    if fields["severity"] == "error":
        mark(STOPPED)  # Under --strict the run fails even if the program catches the exception.
    publish(report_from(fields))


CALLBACKS: dict[str, Callable[..., object]] = {
    "batch_size": samples.batch_size,
    "dataset_storages": samples.dataset_storages,
    "layer_name": models.layer_name,
    "learning_rate": models.learning_rate,
    "name_samples": samples.name_samples,
    "parameter_info": models.parameter_info,
    "parameter_name": lambda storage: models.parameter_info([storage])[0].name,
    "publish": publish_fields,
    "short_batch": samples.short_batch,
    "single_sample_batch": samples.single_sample_batch,
    "source_line": source_line,
    "wants_colour": wants_colour,
}


@functools.partial(skip_dynamo, with_callees=True)
def callback(name: str, arguments: list[Any]) -> object:
    with torch._C.DisableTorchFunction():
        return CALLBACKS[name](*arguments)
