"""Names modules and parameters. It searches the heap, so it runs only when there is something to report."""

import gc
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import torch
from torch import nn

Kind = TypeVar("Kind")


def live_instances(kind: type[Kind]) -> list[Kind]:
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kind)]  # isinstance loads lazy proxies


def named_modules() -> Iterator[tuple[str, nn.Module]]:
    """Yields every module, with its path in the largest model that holds it."""
    modules = [module for module in live_instances(nn.Module) if "_modules" in vars(module)]
    children = {id(child) for module in modules for child in module.children()}
    models = [list(module.named_modules()) for module in modules if id(module) not in children]
    for model in sorted(models, key=len, reverse=True):
        for path, module in model:
            # A lone module may sit in a plain list, and then only its class tells which it is.
            name = path.replace("_orig_mod.", "") or (type(module).__name__ if len(model) == 1 else "")
            yield name, module


def layer_name(identity: int) -> str:
    found = (name or type(module).__name__ for name, module in named_modules() if id(module) == identity)
    return next(found, "")


def storage_of(tensor: torch.Tensor) -> int:
    is_plain = type(tensor) in (nn.Parameter, torch.Tensor) and tensor.layout == torch.strided
    return int(tensor.untyped_storage()._cdata) if is_plain else 0


def leaf_of(tensor: torch.Tensor) -> torch.Tensor:
    """`nn.Parameter(...).to(device)` gives a copy, which the module keeps as a plain attribute."""
    if tensor.grad_fn is None or not tensor.grad_fn.name().startswith("ToCopy"):
        return tensor
    source = getattr(tensor.grad_fn.next_functions[0][0], "variable", None)
    return source if isinstance(source, nn.Parameter) else tensor


class ParameterInfo(NamedTuple):
    name: str
    is_training: bool
    is_in_an_optimizer: bool


def parameter_info(storages: list[int]) -> list[ParameterInfo]:
    known: dict[int, tuple[str, bool]] = {}
    for path, module in named_modules():
        for name, value in (module._parameters | vars(module)).items():
            if isinstance(value, torch.Tensor) and value.requires_grad:
                known.setdefault(storage_of(leaf_of(value)), (f"{path}.{name}".lstrip("."), module.training))
    groups = [
        group for optimizer in live_instances(torch.optim.Optimizer) for group in getattr(optimizer, "param_groups", [])
    ]
    held = {storage_of(parameter) for group in groups for parameter in group["params"]}
    return [ParameterInfo(*known.get(storage, ("", False)), storage in held) for storage in storages]


def learning_rate(identity: int) -> str:
    optimizer = next(optimizer for optimizer in live_instances(torch.optim.Optimizer) if id(optimizer) == identity)
    return " and ".join(sorted({str(group.get("lr")) for group in optimizer.param_groups}))
