"""Sampling and scoring whole utterances under an autoregressive model. Shared prefixes are computed once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

import torch
from pyro.distributions import TorchDistribution
from torch import Tensor
from torch.distributions import constraints
from torch.nn import functional

from pragmatics.tables import logspace


@runtime_checkable
class Autoregressive(Protocol):
    """All that inference asks of a literal speaker S0. Its state is its own affair.

    Attributes:
        end: the symbol that ends an utterance.
        max_length: after this many symbols, the utterance ends with probability one.
    """

    end: int
    max_length: int

    def start(self, worlds: Any) -> tuple[Tensor, Any]:
        """Log-probabilities ``(row, symbol)`` of the first symbol, with one row for each world, and the state."""

    def step(self, state: Any, symbols: Tensor) -> tuple[Tensor, Any]:
        """Log-probabilities ``(row, symbol)`` of what follows ``symbols``, and the new state."""

    def select(self, state: Any, rows: Tensor) -> Any:
        """The state of the given rows, which may repeat. The old state must stay usable."""

    def encode(self, text: str) -> Sequence[int]:
        """The symbols of ``text``, without the end symbol."""

    def decode(self, symbols: Sequence[int]) -> str:
        """The text that ``symbols`` spell."""


@dataclass(frozen=True)
class Started:
    """A model that has read some worlds. ``rows``, of shape ``(game, world)``, says which row holds each."""

    model: Autoregressive
    log_probs: Tensor
    state: Any
    rows: Tensor


@dataclass(frozen=True)
class Draws:
    """Utterances as ``tokens (draw, position)``, padded with the end symbol, and their ``log_probs (draw,)``."""

    tokens: Tensor
    log_probs: Tensor


def where_true(mask: Tensor) -> Tensor:
    """The places where a flat mask is true. On the ``meta`` device, which has no values, that is all of them."""
    return torch.arange(len(mask), device=mask.device) if mask.is_meta else mask.nonzero().squeeze(1)


def distinct(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys, and the place of each key among them. On the ``meta`` device all count as distinct."""
    return (keys, torch.arange(len(keys), device=keys.device)) if keys.is_meta else keys.unique(return_inverse=True)


def uniform(shape: Sequence[int], generator: torch.Generator | None, device: torch.device) -> Tensor:
    """Uniform numbers, drawn on the CPU so that a seed means the same on every device."""
    return torch.rand(tuple(shape), generator=generator, dtype=torch.float64).to(device)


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


def sample(started: Started, rows: Tensor, generator: torch.Generator | None) -> Draws:
    """One utterance for each of the flat ``rows``."""

    def draw(position: int, log_probs: Tensor, nodes: Tensor, live: Tensor) -> Tensor:
        return pick(log_probs, nodes, uniform([len(rows)], generator, rows.device)[live])

    return _walk(started, rows, started.model.max_length, draw)


def expected_counts(started: Started, rows: Tensor, temperature: float, generator: torch.Generator | None) -> Tensor:
    """How often an utterance has each symbol: the next-symbol distributions, summed along one draw for each row."""
    total = torch.zeros_like(started.log_probs[0])

    def draw(position: int, log_probs: Tensor, nodes: Tensor, live: Tensor) -> Tensor:
        total.add_(log_probs[nodes].exp().sum(0))
        tempered = (log_probs / temperature).log_softmax(-1)
        return pick(tempered, nodes, uniform([len(rows)], generator, rows.device)[live])

    _walk(started, rows, started.model.max_length, draw)
    return total / len(rows)


def score(started: Started, rows: Tensor, tokens: Tensor) -> Tensor:
    """log S0 of each utterance in ``tokens (row, position)``, for the world in the same place of ``rows``."""
    return _walk(started, rows, tokens.shape[1], lambda position, _, nodes, live: tokens[live, position]).log_probs


def _walk(
    started: Started, rows: Tensor, length: int, choose: Callable[[int, Tensor, Tensor, Tensor], Tensor]
) -> Draws:
    """Walk down the tree of prefixes. ``nodes`` holds the network's row for each utterance that is still ``live``."""
    model, log_probs, state, nodes = started.model, started.log_probs, started.state, rows
    live = torch.arange(len(rows), device=rows.device)
    tokens = rows.new_full((len(rows), length + 1), model.end)
    total = torch.zeros(len(rows), dtype=torch.float64, device=rows.device)
    for position in range(length):
        symbols = choose(position, log_probs, nodes, live)
        tokens[live, position] = symbols
        chosen = log_probs[nodes, symbols].double()
        if position == model.max_length:
            chosen = chosen.masked_fill(symbols == model.end, 0.0)
        total = total.index_add(0, live, chosen)
        going = where_true(symbols != model.end)
        if len(going) == 0 or position == length - 1:
            break
        live, count = live[going], log_probs.shape[1]
        prefixes, nodes = distinct(nodes[going] * count + symbols[going])
        log_probs, state = model.step(model.select(state, prefixes // count), prefixes % count)
    return Draws(tokens[:, : position + 2], total)


class Utterances(TorchDistribution):
    """S0 as a Pyro distribution over padded sequences of symbols, for the worlds in ``rows``."""

    arg_constraints: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]
    support = constraints.independent(constraints.nonnegative_integer, 1)

    def __init__(self, started: Started, rows: Tensor) -> None:
        self.started, self.rows = started, rows
        super().__init__(rows.shape, torch.Size([started.model.max_length + 1]), validate_args=False)

    def expand(self, batch_shape: Any, _instance: Any = None) -> Utterances:
        return Utterances(self.started, self.rows.expand(batch_shape))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        rows = self.rows.expand((*sample_shape, *self.batch_shape))
        with torch.no_grad():
            tokens = sample(self.started, rows.flatten(), None).tokens
        padded = functional.pad(tokens, (0, self.event_shape[0] - tokens.shape[1]), value=self.started.model.end)
        return padded.view(*rows.shape, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        shape = torch.broadcast_shapes(value.shape[:-1], self.batch_shape)
        tokens = value.expand(*shape, -1).reshape(-1, value.shape[-1])
        return score(self.started, self.rows.expand(shape).flatten(), tokens).view(shape)
