"""Finds a sample in the data set that a Subset, a ConcatDataset or a class of the user's own wraps."""

import bisect
import contextlib
import sys
from types import FrameType
from typing import Any

from torch.utils.data import ConcatDataset, Dataset, Subset

from .collation import random_numbers_kept


def unwrapped(dataset: Any, key: Any) -> tuple[Any, Any, list[str]]:
    """The data set inside Subsets and ConcatDatasets, the key there, and the keys on the way."""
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
    """The identities of the data sets that it holds and asks for this sample, each with the key that it passes."""
    held = {id(value) for value in vars(dataset).values() if isinstance(value, Dataset)}
    fetches = []

    def spy(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_code.co_name == "__getitem__" and frame.f_code.co_argcount == 2:
            inner, index = (frame.f_locals.get(name) for name in frame.f_code.co_varnames[:2])
            if id(inner) in held and index is not None and hasattr(index, "__index__"):
                fetches.append((id(inner), int(index)))

    if held and sys.getprofile() is None:
        sys.setprofile(spy)
        try:
            with contextlib.suppress(Exception):  # loading it may be the very fault
                dataset[key]
        finally:
            sys.setprofile(None)
    return fetches


def innermost(dataset: Any, key: Any) -> tuple[Any, Any, list[str]]:
    """As `unwrapped`, and also through a class that takes each sample from one fixed place of another data set."""
    dataset, key, steps = unwrapped(dataset, key)
    if not hasattr(dataset, "__dict__"):
        return dataset, key, steps
    with random_numbers_kept():
        fetches = inner_fetches(dataset, key)
        if len(fetches) != 1 or inner_fetches(dataset, key) != fetches:
            return dataset, key, steps
    inner = next(value for value in vars(dataset).values() if id(value) == fetches[0][0])
    inner, inner_key, later_steps = innermost(inner, fetches[0][1])
    return inner, inner_key, [*steps, f"{key} of the {type(dataset).__name__}", *later_steps]
