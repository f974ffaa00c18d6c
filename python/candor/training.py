"""Tells the guard of backward passes, optimizer steps and checkpoints, and of code that it cannot see into."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .models import storage_of
from .native import Native, encoded, uncompiled

is_tracing = torch.compiler.is_dynamo_compiling


def watch_backward(native: Native) -> None:
    run_backward = torch.autograd._engine_run_backward  # type: ignore[attr-defined]

    @functools.wraps(run_backward)
    @uncompiled
    def backward(roots: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        if not is_tracing():
            native.backward(list(roots), bool(kwargs.get("accumulate_grad")))
        return run_backward(roots, *args, **kwargs)

    torch.autograd._engine_run_backward = backward  # type: ignore[attr-defined, assignment]


def watch_steps(native: Native) -> None:
    @uncompiled
    def check(optimizer: torch.optim.Optimizer) -> None:
        parameters: list[torch.Tensor] = []
        for group in optimizer.param_groups:
            parameters += group["params"]
        native.step(optimizer, parameters, hasattr(optimizer, "found_inf"))  # set by a GradScaler, on fused ones

    @uncompiled
    def after_closure(optimizer: torch.optim.Optimizer, closure: Callable[[], Any]) -> Any:
        native.set_quiet(False)
        loss = closure()
        check(optimizer)
        return loss

    @uncompiled
    def before(optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if is_tracing():
            return None
        # The gradients of a step with a closure exist only once that has run.
        if callable(kwargs.get("closure")):
            return args, {**kwargs, "closure": functools.partial(after_closure, optimizer, kwargs["closure"])}
        if len(args) > 1 and callable(args[1]):
            return (args[0], functools.partial(after_closure, optimizer, args[1]), *args[2:]), kwargs
        check(optimizer)
        return None

    @uncompiled
    def after(optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not is_tracing():
            native.set_quiet(False)

    register_optimizer_step_pre_hook(before)
    register_optimizer_step_post_hook(after)


def if_all_shared(own: Mapping[str, torch.Tensor], state_dict: Mapping[str, Any]) -> list[torch.Tensor]:
    """The tensors that are to be loaded, if each is already the model's own."""

    def is_shared(key: str) -> bool:
        given = state_dict[key]
        return type(given) is torch.Tensor and storage_of(given) == storage_of(own[key]) != ""

    keys = [key for key in own if key in state_dict]
    return [own[key] for key in keys] if all(map(is_shared, keys)) else []


def watch_checkpoints(native: Native) -> None:
    load = torch.nn.Module.load_state_dict

    @functools.wraps(load)
    def load_state_dict(self: torch.nn.Module, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        own = dict(self.named_parameters(remove_duplicate=False)) | dict(self.named_buffers(remove_duplicate=False))
        shared = if_all_shared(own, state_dict) if isinstance(state_dict, Mapping) else []
        try:
            result = load(self, state_dict, *args, **kwargs)
        except RuntimeError as error:
            missing, unexpected = [key for key in own if key not in state_dict], [k for k in state_dict if k not in own]
            gist = " ".join(str(error).splitlines()[:2][-1:]).strip()[:300]
            loaded = len(state_dict) - len(unexpected)
            native.checkpoint(encoded(missing), encoded(unexpected), loaded, [], encoded([error, gist]))
            raise
        loaded = len(state_dict) - len(result.unexpected_keys)
        native.checkpoint(encoded(result.missing_keys), encoded(result.unexpected_keys), loaded, shared, [])
        return result

    torch.nn.Module.load_state_dict = load_state_dict  # type: ignore[method-assign]


def before_method(owner: object, name: str, action: Callable[[], None]) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def preceded(*args: Any, **kwargs: Any) -> Any:
        action()
        return method(*args, **kwargs)

    setattr(owner, name, preceded)


def watch_blind_spots(native: Native) -> None:
    def compiles() -> None:
        message = "inside torch.compile's generated kernels, indices and the birth of a NaN are not seen"
        native.limit(encoded([message, "to see them, run once with TORCH_COMPILE_DISABLE=1"]))

    def captures() -> None:  # reading a value would break the capture
        native.limit(encoded(["the work in a CUDA graph is not checked", "to check it, run once without the graph"]))
        native.settle()
        native.set_active(False)

    before_method(torch._TorchCompileInductorWrapper, "__call__", compiles)
    before_method(torch.cuda.CUDAGraph, "capture_begin", captures)
    before_method(torch.cuda.CUDAGraph, "capture_end", lambda: native.set_active(True))
    # torch.compile warms a graph up in the graph's own pool, and refuses any tensor there that it did not ask for.
    if hasattr(torch._C, "_cuda_beginAllocateCurrentThreadToPool"):
        before_method(torch._C, "_cuda_beginAllocateCurrentThreadToPool", captures)
        before_method(torch._C, "_cuda_endAllocateToPool", lambda: native.set_active(True))


def watch_training(native: Native) -> None:
    watch_backward(native)
    watch_steps(native)
    watch_checkpoints(native)
    watch_blind_spots(native)
