"""The functions of src/guard/entry.cpp."""

import ctypes
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

Words = list[bytes]


class Native:
    """They do not check their arguments. Under --strict, and on a GPU, a check may raise RuntimeError."""

    # The answerer of host.py; the working folder, then those to leave out of findings.
    start: Callable[[Callable[[Words], Words], Words], None]
    configure: Callable[[bool, bool], None]  # strict, verify
    set_active: Callable[[bool], None]
    set_quiet: Callable[[bool], None]  # for this thread
    batch: Callable[[int, list[torch.Tensor]], None]
    backward: Callable[[list[Any], bool], None]  # the roots; whether it fills .grad
    step: Callable[[object, list[torch.Tensor], bool], None]  # whether it may skip itself; makes the thread quiet
    # Missing keys, unexpected keys, how many were loaded, those tensors if all are the model's own; if it raised,
    # the message and its gist.
    checkpoint: Callable[[Words, Words, int, list[torch.Tensor], Words], None]
    limit: Callable[[Words], None]  # message, fix
    settle: Callable[[], None]
    exit: Callable[[bool], None]  # whether the program has failed
    # Summary, text and the forms of the samples that failed to collate; frames; their lines; their tensors; the batch
    # that failed to load, or 0; a list to which the finding's fields are added.
    diagnose: Callable[[Words, list[Any], list[int], list[torch.Tensor], int, list[Words]], None]

    def __init__(self, path: Path) -> None:
        functions = ctypes.PyDLL(str(path)).candor_functions
        functions.restype = ctypes.py_object
        vars(self).update({function.__name__: function for function in functions()})


def encoded(words: Iterable[object]) -> list[bytes]:
    return [str(word).replace("\0", "\\0").encode(errors="backslashreplace") for word in words]


def decoded(words: list[bytes]) -> list[str]:
    return [word.decode(errors="backslashreplace") for word in words]


def uncompiled(function: Function, *, with_callees: bool = False) -> Function:
    """Keeps torch.compile from compiling a function of ours that runs inside a compiled region."""
    frames = torch._C._dynamo.eval_frame
    callees = frames._FrameAction.SKIP if with_callees else frames._FrameAction.DEFAULT
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(frames._FrameAction.SKIP, callees))
    return function
