"""Names samples by their index in the user's own data set."""

import json
import os
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import IterableDataset

from . import batches
from .batches import Batch, leaves
from .collation import REBUILT, Owners, fetched_again
from .wrappers import innermost, unwrapped

MOST_NAMED_OF_A_WHOLE_BATCH = 3


@dataclass(frozen=True)
class Sample:
    name: str
    remark: str = ""
    file: str = ""


def file_of(dataset: Any, key: Any) -> str:
    """Most data sets keep a list with a path for each sample, as ImageFolder's `samples`."""
    if not isinstance(key, int) or not hasattr(dataset, "__len__"):
        return ""
    held = list(getattr(dataset, "__dict__", {}).values())
    folders = ["", *(value for value in held if isinstance(value, str | os.PathLike))]
    for table in held:
        is_column = isinstance(table, list | tuple) or (
            (hasattr(table, "iloc") or hasattr(table, "flat")) and table.ndim
        )
        if not is_column or len(table) != len(dataset):
            continue
        row = table.iloc[key] if hasattr(table, "iloc") else table[key]
        for _, name in leaves(row.tolist() if hasattr(row, "tolist") else row):
            paths = (os.path.join(folder, name) for folder in folders if isinstance(name, str | os.PathLike))
            if path := next(filter(os.path.isfile, paths), None):
                return path
    return ""


def sample_at(batch: Batch, position: int) -> Sample:
    key = batch.keys[position]
    if isinstance(batch.dataset, IterableDataset):
        stream = "the stream" if batch.worker is None else f"the stream of worker {batch.worker}"
        return Sample(str(key), f"samples are counted from 0 in {stream}")
    dataset, key, steps = innermost(batch.dataset, key)
    remark = f"sample {key} of the {type(dataset).__name__} is number {' and '.join(steps)}" if steps else ""
    return Sample(str(key), remark, file_of(dataset, key))


def as_answer(samples: list[Sample]) -> list[str]:
    return [samples[0].remark, samples[0].file, *(sample.name for sample in samples)] if samples else []


def blamed_samples(*elements: str) -> list[str]:
    """Each argument lists what one faulty element was computed from. It blames a sample if that is one alone."""
    owners_of = Owners()
    found: dict[tuple[int, int], Sample] = {}
    size = 0
    for traces in map(json.loads, elements):
        suspects = {}
        for number, leaf, rows, first, last in [trace for trace in traces if trace[1] != REBUILT] or traces:
            if leaf == REBUILT:
                if (batch := batches.numbered(number)) and rows == len(batch.keys) and first[0] == last[0]:
                    owners_of.has_assumed_order, size = True, rows
                    suspects[number, first[0]] = sample_at(batch, first[0])
            elif number == 0:
                suspects[0, leaf] = Sample(
                    str(leaf), f"samples are the rows of the tensor of {rows} that batches are cut from"
                )
            elif (batch := batches.numbered(number)) and len(owners := owners_of(batch, leaf, first, last)) == 1:
                size = len(batch.keys)
                suspects[number, min(owners)] = sample_at(batch, min(owners))
        if len(suspects) == 1:
            found |= suspects
    if len(found) > max(MOST_NAMED_OF_A_WHOLE_BATCH, (size or len(elements)) / 2):
        return []  # then no sample is special
    answer = as_answer(list(found.values()))
    if answer and owners_of.has_assumed_order:
        answer[0] = "; ".join(filter(None, [answer[0], "this assumes that the batch keeps its samples in their order"]))
    return answer


def samples_of_length(length: str) -> list[str]:
    """Those of the last batch that the others were padded to."""
    if not batches.recent or isinstance((batch := batches.recent[-1]).dataset, IterableDataset):
        return []

    def is_that_long(sample: Any) -> bool:
        parts = [leaf for _, leaf in leaves(sample) if hasattr(leaf, "shape")]
        parts += [
            sample,
            *(sample.values() if hasattr(sample, "keys") else sample if isinstance(sample, tuple) else []),
        ]
        return any(
            int(length) in (getattr(part, "shape", None) or [len(part) if isinstance(part, list) else 0])
            for part in parts
        )

    longest = [position for position, sample in enumerate(fetched_again(batch)) if is_that_long(sample)]
    is_special = len(longest) <= max(1, len(batch.keys) / 2)
    return as_answer([sample_at(batch, position) for position in longest]) if is_special else []


def last_batch() -> list[str]:
    """Why the last batch holds one sample, if it does."""
    if not batches.recent or len((batch := batches.recent[-1]).keys) != 1:
        return []
    if batch.size is None or batch.size == 1:
        return ["each batch holds one sample"]
    total = len(batch.dataset) if hasattr(batch.dataset, "__len__") else 0
    counts = f"{total} samples in batches of {batch.size} leave one: " if total % batch.size == 1 else ""
    return [f"{counts}the last batch holds a single sample"]


def batch_size() -> list[int]:
    return [len(batches.recent[-1].keys)] if batches.recent else []


def short_batch() -> list[str]:
    if not batches.recent or len((batch := batches.recent[-1]).keys) >= (batch.size or 0):
        return []
    return [f"the last batch holds {len(batch.keys)} of the usual {batch.size} samples"]


def data_set_storages() -> list[int]:
    if not batches.recent:
        return []
    batch = batches.recent[-1]
    dataset = unwrapped(batch.dataset, batch.keys[0])[0]
    held = [
        item
        for value in getattr(dataset, "__dict__", {}).values()
        for item in (value if isinstance(value, tuple) else [value])
    ]
    return [
        item.untyped_storage()._cdata
        for item in held
        if isinstance(item, torch.Tensor) and item.layout == torch.strided
    ]
