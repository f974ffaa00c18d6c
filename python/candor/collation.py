"""Finds the sample from which a part of a batch came.

A collate_fn may sort, pad, join or transpose. So once there is a finding, the batch's samples are fetched again and
collated both together and one by one, and the results are matched.
"""

import contextlib
import copy
import random
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset

from .batches import Batch, TreePath, tensors_in

WHOLE_SAMPLE, REBUILT = -1, -2  # special values of Trace::leaf in guard/sample_trace.h
Tensors = dict[TreePath, torch.Tensor]


@contextlib.contextmanager
def preserve_rng_state() -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        restore.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            restore.callback(numpy.random.set_state, numpy.random.get_state())
        yield


def refetch(batch: Batch) -> list[Any]:
    with preserve_rng_state():
        fetch_all = getattr(batch.dataset, "__getitems__", None)
        return list(fetch_all(batch.keys)) if fetch_all else [batch.dataset[key] for key in batch.keys]


def is_padding_of(padded: torch.Tensor, piece: torch.Tensor) -> bool:
    if padded.dim() != piece.dim() or any(a < b for a, b in zip(padded.shape, piece.shape, strict=True)):
        return False
    left = tuple(slice(size) for size in piece.shape)
    right = tuple(slice(a - b, a) for a, b in zip(padded.shape, piece.shape, strict=True))
    return any(bool(((padded[side] == piece) | (piece != piece)).all()) for side in (left, right))


def order_along(whole: torch.Tensor, pieces: list[torch.Tensor], axis: int) -> list[int] | None:
    """Returns the order in which `whole` concatenates the pieces along an axis, or None if it does not."""
    waiting = sorted(range(len(pieces)), key=lambda i: -pieces[i].numel())  # a short piece can match a long one's start
    order: list[int] = []
    for _ in pieces:
        start = sum(pieces[i].size(axis) for i in order)
        fitting = (
            i
            for i in waiting
            if is_padding_of(whole[(*[slice(None)] * axis, slice(start, start + pieces[i].size(axis)))], pieces[i])
        )
        if (found := next(fitting, None)) is None:
            return None
        waiting.remove(found)
        order.append(found)
    return order


class CollateLayout:
    """Describes where a collate_fn puts each sample of one batch."""

    def __init__(self, batch: Batch) -> None:
        assert batch.collate is not None
        samples = refetch(batch)
        with preserve_rng_state():
            self.whole = tensors_in(batch.collate(copy.deepcopy(samples)))
            self.singles = [tensors_in(batch.collate([sample])) for sample in samples]
        self.joins = {path: self.join_of(path) for path in self.whole}

    def pieces(self, path: TreePath) -> list[torch.Tensor]:
        pieces = [single[path] for single in self.singles if path in single]
        # A collate_fn that squeezes drops the axis of a batch of one.
        return [piece[None] if piece.dim() < self.whole[path].dim() else piece for piece in pieces]

    def axes(self, path: TreePath) -> list[int]:
        whole, pieces = self.whole[path], self.pieces(path)
        if len(pieces) < len(self.singles) or any(piece.dim() != whole.dim() for piece in pieces):
            return []
        return [axis for axis, size in enumerate(whole.shape) if sum(piece.size(axis) for piece in pieces) == size]

    def join_of(self, path: TreePath) -> tuple[int, list[int]] | None:
        orders = ((axis, order_along(self.whole[path], self.pieces(path), axis)) for axis in self.axes(path))
        return next(((axis, order) for axis, order in orders if order is not None), None)

    def position_in_list(self, path: TreePath) -> int | None:
        """Finds the sample of a tensor in a list that has one item for each sample."""

        def has_item(tensors: Tensors, depth: int, item: int) -> bool:
            return any(other[: depth + 1] == (*path[:depth], item) for other in tensors)

        for depth, item in enumerate(path):
            if isinstance(item, int) and has_item(self.whole, depth, 1) and not has_item(self.singles[0], depth, 1):
                alone, tensor = (*path[:depth], 0, *path[depth + 1 :]), self.whole[path]
                same = [
                    i
                    for i, one in enumerate(self.singles)
                    if alone in one and is_padding_of(tensor, one[alone]) and tensor.shape == one[alone].shape
                ]
                return item if item in same else same[0] if same else None
        return None

    def positions(self, leaf: int, shape: torch.Size, first: list[int], last: list[int]) -> set[int]:
        path = list(self.whole)[leaf]
        if (position := self.position_in_list(path)) is not None:
            return {position}
        # The largest tensor shows the order best. Its order is also used for tensors that the collate_fn modifies.
        joins = [
            join for other in sorted(self.whole, key=lambda p: -self.whole[p].numel()) if (join := self.joins[other])
        ]
        own = self.joins[path]
        axes = [own[0]] if own else self.axes(path)
        if not joins or not axes or shape[axes[0]] != self.whole[path].size(axes[0]):
            return set()
        rows = [i for i in joins[0][1] for _ in range(self.pieces(path)[i].size(axes[0]))]
        return set(rows[first[axes[0]] : last[axes[0]] + 1])


class SampleLocator:
    """Maps a region of a batch's tensor to the positions of its samples in the batch."""

    def __init__(self) -> None:
        self.layouts: dict[int, CollateLayout | None] = {}
        self.has_assumed_order = False

    def layout_of(self, batch: Batch) -> CollateLayout | None:
        if batch.number not in self.layouts:
            self.layouts[batch.number] = None
            if not isinstance(batch.dataset, IterableDataset):
                with contextlib.suppress(Exception):  # The program's collate_fn may fail on a batch of one.
                    self.layouts[batch.number] = CollateLayout(batch)
        return self.layouts[batch.number]

    def __call__(self, batch: Batch, leaf: int, first: list[int], last: list[int]) -> set[int]:
        if leaf == WHOLE_SAMPLE:
            return {first[0]}
        if len(batch.keys) == 1:
            return {0}
        shape = batch.shapes[leaf]
        if batch.collate is not None:
            layout = self.layout_of(batch)
            if layout is not None and len(layout.whole) == len(batch.shapes):
                return layout.positions(leaf, shape, first, last)
            self.has_assumed_order = True
            if not shape or shape[0] != len(batch.keys):
                return set()
        return set(range(first[0], last[0] + 1)) if shape and shape[0] <= len(batch.keys) else set()
