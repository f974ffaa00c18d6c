"""Finds a sample in the dataset that a Subset, a ConcatDataset or the user's own class wraps."""

import bisect
import contextlib
import sys
from types import FrameType
from typing import Any

from torch.utils.data import ConcatDataset, Dataset, Subset

from .collation import preserve_rng_state


def unwrapped(dataset: Any, key: Any) -> tuple[Any, Any, list[str]]:
    """Unwraps Subsets and ConcatDatasets. Returns the inner dataset, the key in it, and a text for each step."""
    steps = []
    while isinstance(dataset, Subset | ConcatDataset) and hasattr(key, "__index__"):
        steps.append(f"{int(key)} of the {type(dataset).__name__}")
        if isinstance(dataset, Subset):
            dataset, key = dataset.dataset, dataset.indices[key]
        else:
            part = bisect.bisect_right(dataset.cumulative_sizes, key)
            steps[-1] += f", in its part {part}"
            dataset, key = dataset.datasets[part], key - ([0, *dataset.cumulative_sizes][part])
    return dataset, int(key) if hasattr(key, "__index__") else key, steps


def inner_fetches(dataset: Any, key: Any) -> list[tuple[int, Any]]:
    """Fetches a sample, and returns the id() and the key of each inner dataset that was indexed for it."""
    held = {id(value) for value in vars(dataset).values() if isinstance(value, Dataset)}
    fetches = []

    def profiler(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_code.co_name == "__getitem__" and frame.f_code.co_argcount == 2:
            inner, index = (frame.f_locals.get(name) for name in frame.f_code.co_varnames[:2])
            if id(inner) in held and index is not None and hasattr(index, "__index__"):
                fetches.append((id(inner), int(index)))

    if held and sys.getprofile() is None:
        sys.setprofile(profiler)
        try:
            with contextlib.suppress(Exception):  # Loading this sample may be the fault itself.
                dataset[key]
        finally:
            sys.setprofile(None)
    return fetches


def innermost(dataset: Any, key: Any) -> tuple[Any, Any, list[str]]:
    """Like `unwrapped`, but also looks through a class that maps each key to one fixed key of another dataset."""
    dataset, key, steps = unwrapped(dataset, key)
    if not hasattr(dataset, "__dict__"):
        return dataset, key, steps
    with preserve_rng_state():
        fetches = inner_fetches(dataset, key)
        if len(fetches) != 1 or inner_fetches(dataset, key) != fetches:
            return dataset, key, steps
    inner = next(value for value in vars(dataset).values() if id(value) == fetches[0][0])
    inner, inner_key, later_steps = innermost(inner, fetches[0][1])
    return inner, inner_key, [*steps, f"{key} of the {type(dataset).__name__}", *later_steps]
