"""Loads the guard into this process."""

import functools
import os
import sys
import sysconfig

import torch

from .build import Unavailable, find_library
from .exceptions import watch_exceptions
from .host import answer
from .loading import watch_loaders
from .native import Native, encoded
from .publish import REACHED, STOPPED, mark, plain_report, publish
from .training import watch_training


@functools.cache
def load() -> Native:
    try:
        native = Native(find_library())
    except OSError as error:
        raise Unavailable(
            str(error), "name a folder that can be written in CANDOR_CACHE, or a compiler in CXX"
        ) from error
    hidden = [os.path.dirname(torch.__file__), os.path.dirname(__file__), sysconfig.get_path("stdlib")]
    folders = [os.path.join(folder, "") for folder in (os.getcwd(), *hidden)]
    native.start(answer, encoded(folders))
    watch_loaders(native)
    watch_training(native)
    watch_exceptions(native)
    mark(REACHED)
    return native


def start(strict: bool | None, verify: bool | None) -> None:
    native = load()
    # Processes that `candor run` guards inherit the settings, as they do from its flags.
    for name, value in (("CANDOR_GUARD_STRICT", strict), ("CANDOR_GUARD_VERIFY", verify)):
        if value is not None:
            os.environ[name] = str(int(value))
    native.configure(os.environ.get("CANDOR_GUARD_STRICT") == "1", os.environ.get("CANDOR_GUARD_VERIFY") == "1")
    native.set_active(True)


def start_or_exit() -> None:
    """A program that was to be guarded does not run unguarded."""
    try:
        start(None, None)
    except Unavailable as error:
        message = "the guard cannot be loaded, so the program is stopped"
        publish(plain_report("guard-unavailable", "error", message, error.cause, error.fix))
        mark(STOPPED)
        sys.exit(1)
