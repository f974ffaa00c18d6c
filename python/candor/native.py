"""The functions of src/guard/entry.cpp."""

import ctypes
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

OBJECT, INT = ctypes.py_object, ctypes.c_int
SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "start": (None, [OBJECT, OBJECT, INT]),
    "configure": (None, [INT, INT]),
    "set_active": (None, [INT]),
    "set_quiet": (INT, [INT]),
    "batch": (None, [INT, OBJECT]),
    "backward": (None, [OBJECT, INT]),
    "step": (None, [OBJECT, OBJECT, INT]),
    "checkpoint": (None, [OBJECT, OBJECT, INT]),
    "checkpoint_refused": (None, [OBJECT, OBJECT, INT, OBJECT]),
    "limit": (None, [OBJECT]),
    "settle": (None, []),
    "exit": (None, [INT]),
    "diagnose": (OBJECT, [OBJECT, OBJECT, OBJECT, OBJECT, INT]),
}


class Native:
    def __init__(self, path: Path) -> None:
        library = ctypes.PyDLL(str(path))  # which keeps the GIL, and raises what a function sets
        for name, (result, arguments) in SIGNATURES.items():
            function = getattr(library, f"candor_{name}")
            function.restype, function.argtypes = result, arguments
            setattr(self, name, function)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(name)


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
