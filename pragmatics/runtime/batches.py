"""Working in batches, which get smaller when memory runs out. ``tables/memory.py`` says what size to start with."""

from __future__ import annotations

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from pragmatics.runtime import distributed
from pragmatics.runtime.progress import track

Batch = TypeVar("Batch", list[Any], Tensor, range)
Result = TypeVar("Result")

# Only CUDA's allocator raises torch.OutOfMemoryError. Its libraries, mps and the CPU say so in a RuntimeError.
_OUT_OF_MEMORY = ("out of memory", "ALLOC_FAILED", "Invalid buffer size", "DefaultCPUAllocator")


def size_for_all(size: int, items: int, device: torch.device) -> int:
    """The batch size by which every process divides the same ``items``, when this one could take ``size``."""
    if device.type != "cpu":  # One GPU might take them all, and leave the others idle.
        size = min(size, math.ceil(items / distributed.size()))
    return min(distributed.gathered(size))


class Halving(Generic[Batch, Result]):
    """``work``, done on a batch in parts if it runs out of memory. Later batches start at the size that fitted.

    ``work`` may be given the same items again, so what it returns for an item must depend on that item alone.
    """

    def __init__(self, work: Callable[[Batch], Result]) -> None:
        self._work: Callable[[Batch], Result] = work
        self._most: int | None = None

    def __call__(self, batch: Batch) -> list[Result]:
        """A result for each part, in order."""
        results, start = [], 0
        while start < len(batch):
            part = batch[start:][: self._most]
            try:
                results.append(self._work(part))
                start += len(part)
                continue
            except (RuntimeError, MemoryError) as error:
                if len(part) == 1 or not _is_out_of_memory(error):
                    raise
            self._most = math.ceil(len(part) / 2)
            gc.collect()  # The error's traceback held the tensors of the attempt.
        return results


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in str(error) for sign in _OUT_OF_MEMORY)


def in_batches(work: Callable[[Batch], Result], items: Batch, size: int, doing: str | None = None) -> Iterator[Result]:
    """``work`` on ``size`` items at a time, or on fewer if memory runs out. ``doing`` labels a progress bar."""
    halving, starts = Halving(work), range(0, len(items), size)
    for start in starts if doing is None else track(starts, doing):
        yield from halving(items[start : start + size])


def share_batches(work: Callable[[Batch], Result], batches: Sequence[Batch], doing: str) -> list[Result]:
    """``work`` on each batch or on its parts, in order. The processes, which must have the same batches, share them."""
    return [result for parts in distributed.share(Halving(work), batches, doing) for result in parts]
