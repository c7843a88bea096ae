"""Random numbers for a batch of games, and their use to pick among options."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from pragmatics.runtime.devices import CPU, derive_seed
from pragmatics.tables import logspace


class Seeds:
    """The randomness of some games. A search that takes all of its random numbers from here can be repeated.

    Args:
        games: how many games there are.
        seed: by default, torch's global generator is used.
    """

    def __init__(self, games: int = 1, seed: int | None = None) -> None:
        self.games = games
        self._generator = None if seed is None else torch.Generator().manual_seed(seed)

    def uniform(self, count: int, device: torch.device = CPU) -> Tensor:
        """Numbers ``(game, count)`` from 0 to 1. They are drawn on the CPU, so a seed means the same on any device."""
        return torch.rand((self.games, count), generator=self._generator, dtype=torch.float64).to(device)


def seeds_of_chunk(numbers: Tensor, seed: int) -> Seeds:
    """For the games with these ``numbers``. They are the same whichever process takes the chunk."""
    return Seeds(len(numbers), derive_seed(seed, int(numbers[0])))


def pick(log_probs: Tensor, rows: Tensor, uniforms: Tensor) -> Tensor:
    """One option from each of the given ``rows`` of ``log_probs (row, option)``, by inverting its distribution.

    It finds a block of options and then an option in it, since a running sum over all the options is slow.
    """
    size = math.isqrt(log_probs.shape[1] - 1) + 1
    blocks = functional.pad(logspace.exp(log_probs), (0, -log_probs.shape[1] % size)).unflatten(1, (-1, size))

    def invert(weights: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
        ends = weights.cumsum(-1, dtype=torch.float64)
        point = share.clamp(0, 1 - 1e-12) * ends[..., -1:]
        place = (ends <= point).sum(-1, keepdim=True).clamp(max=ends.shape[-1] - 1)
        return place.squeeze(-1), 1 - (ends.gather(-1, place) - point) / weights.gather(-1, place)

    rows, uniforms = torch.broadcast_tensors(rows, uniforms)
    block, rest = invert(blocks.sum(-1)[rows], uniforms.unsqueeze(-1))
    return block * size + invert(blocks[rows, block], rest)[0]


def systematic(log_weights: Tensor, offsets: Tensor, count: int) -> Tensor:
    """Systematic resampling: ``count`` options of each row of ``log_weights``, from uniform ``offsets (row, 1)``."""
    points = (offsets + torch.arange(count, device=offsets.device)) / count
    rows = torch.arange(len(log_weights), device=offsets.device).unsqueeze(1)
    return pick(never_empty(logspace.normalise(log_weights, (-1,))), rows, points)


def never_empty(log_probs: Tensor) -> Tensor:
    """Something to draw from in a dead end. What is drawn there keeps its impossible score."""
    return log_probs.masked_fill(log_probs.isneginf().all(-1, keepdim=True), 0.0)
