"""Sharing work between the processes that ``torchrun`` starts. With one process, each function does the plain thing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_map_only

from pragmatics.runtime.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def process_group() -> Iterator[None]:
    """Join the other processes of ``torchrun``, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() and dist.is_nccl_available() else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


def rank() -> int:
    """This process's number, from 0."""
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else 0


def size() -> int:
    """The number of processes."""
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def total(tensor: Tensor) -> Tensor:
    """The sum of ``tensor`` over the processes, in place."""
    if size() > 1:
        dist.all_reduce(tensor)
    return tensor


def once(action: Callable[[], Result]) -> Result:
    """Run ``action`` in the first process, while the others wait for its result or its error."""
    if size() == 1:
        return action()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            outcome[0] = action()
        except (OSError, ValueError) as error:
            outcome[1] = error
    dist.broadcast_object_list(outcome, device=torch.device("cpu"))
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]


def gathered(own: Result) -> list[Result]:
    """What each process has. Between processes, tensors go by way of the CPU, and they stay there."""
    if size() == 1:
        return [own]
    parts: list[Any] = [None] * size()
    # A GPU's tensor would be unpickled on the GPU that it came from, which is another process's.
    dist.all_gather_object(parts, tree_map_only(Tensor, Tensor.cpu, own))
    return parts


def share(work: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """``[work(item) for item in items]``, with the items dealt out between the processes, and :func:`gathered`."""
    parts = gathered([work(item) for item in track(items[rank() :: size()], description)])
    return [parts[index % size()][index // size()] for index in range(len(items))]
