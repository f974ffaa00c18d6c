"""Names modules and parameters. They are looked for only once there is something to report."""

import gc
from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import nn

Kind = TypeVar("Kind")


def alive(kind: type[Kind]) -> list[Kind]:
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kind)]  # isinstance would wake lazy proxies


def named_modules() -> Iterator[tuple[str, nn.Module]]:
    """Every module, under its path in the largest model that holds it."""
    modules = [module for module in alive(nn.Module) if "_modules" in vars(module)]
    children = {id(child) for module in modules for child in module.children()}
    models = [list(module.named_modules()) for module in modules if id(module) not in children]
    for model in sorted(models, key=len, reverse=True):
        for path, module in model:
            # A lone module may sit in a plain list, and then only its class tells which it is.
            name = path.replace("_orig_mod.", "") or (type(module).__name__ if len(model) == 1 else "")
            yield name, module


def layer_name(identity: str) -> list[str]:
    found = (name or type(module).__name__ for name, module in named_modules() if id(module) == int(identity))
    return [next(found, "")]


def storage_of(tensor: torch.Tensor) -> str:
    is_plain = type(tensor) in (nn.Parameter, torch.Tensor) and tensor.layout == torch.strided
    return str(tensor.untyped_storage()._cdata) if is_plain else ""


def leaf_of(tensor: torch.Tensor) -> torch.Tensor:
    """`nn.Parameter(...).to(device)` gives a copy, which the module keeps as a plain attribute."""
    if tensor.grad_fn is None or not tensor.grad_fn.name().startswith("ToCopy"):
        return tensor
    source = getattr(tensor.grad_fn.next_functions[0][0], "variable", None)
    return source if isinstance(source, nn.Parameter) else tensor


def parameter_facts(*storages: str) -> list[str]:
    """For each: its name, whether its module is training, and whether an optimizer holds it."""
    known: dict[str, tuple[str, bool]] = {}
    for path, module in named_modules():
        for name, value in (module._parameters | vars(module)).items():
            if isinstance(value, torch.Tensor) and value.requires_grad:
                known.setdefault(storage_of(leaf_of(value)), (f"{path}.{name}".lstrip("."), module.training))
    groups = [group for optimizer in alive(torch.optim.Optimizer) for group in getattr(optimizer, "param_groups", [])]
    held = {storage_of(parameter) for group in groups for parameter in group["params"]}
    facts = []
    for storage in storages:
        name, is_training = known.get(storage, ("", False))
        facts += [name, "yes" * is_training, "yes" * (storage in held)]
    return facts


def learning_rate(identity: str) -> list[str]:
    optimizer = next(optimizer for optimizer in alive(torch.optim.Optimizer) if id(optimizer) == int(identity))
    return [" and ".join(sorted({str(group.get("lr")) for group in optimizer.param_groups}))]
