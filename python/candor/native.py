"""The functions of src/guard/entry.cpp."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar, cast

import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


class Native(Protocol):
    """Each function raises TypeError unless it is given exactly its keyword arguments. Their types are not checked.

    Under --strict, and on a GPU, a function raises RuntimeError when it finds a fault.
    """

    def start(
        self, *, callback: Callable[[str, list[Any]], Any], working_folder: str, hidden_folders: list[str]
    ) -> None:
        """Installs the hook. Findings never point at a file in `hidden_folders`."""

    def configure(self, *, strict: bool, verify: bool) -> None: ...
    def set_active(self, *, active: bool) -> None: ...
    def set_paused(self, *, paused: bool) -> None:
        """While this thread is paused, only its exceptions are examined. step() pauses it and backward() resumes it."""

    def batch(self, *, number: int, tensors: list[Tensor]) -> None: ...
    def backward(self, *, roots: list[Any], accumulate_grad: bool) -> None: ...
    def step(self, *, optimizer: object, parameters: list[Tensor], may_skip: bool) -> None: ...
    def checkpoint(
        self,
        *,
        missing_keys: list[str],
        unexpected_keys: list[str],
        loaded: int,
        shared: list[Tensor],
        error: str,
        summary: str,
    ) -> None:
        """Checks a load_state_dict(). `error` and `summary` are empty unless it raised."""

    def limitation(self, *, message: str, fix: str) -> None: ...
    def flush(self) -> None: ...
    def exit(self, *, failed: bool) -> None: ...
    def diagnose(
        self,
        *,
        summary: str,
        text: str,
        frames: list[Any],
        lines: list[int],
        tensors: list[Tensor],
        batch: int,
        sample_shapes: list[str],
    ) -> dict[str, Any] | None:
        """Explains an exception. `batch` is the number of the batch that failed to load or collate, or 0."""


def load_native(path: Path) -> Native:
    functions = ctypes.PyDLL(str(path)).candor_functions
    functions.restype = ctypes.py_object
    return cast(Native, SimpleNamespace(**{function.__name__: function for function in functions()}))


def skip_dynamo(function: Function, *, with_callees: bool = False) -> Function:
    """Keeps torch.compile from compiling a function of ours that runs inside a compiled region."""
    frames = torch._C._dynamo.eval_frame
    callees = frames._FrameAction.SKIP if with_callees else frames._FrameAction.DEFAULT
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(frames._FrameAction.SKIP, callees))
    return function
