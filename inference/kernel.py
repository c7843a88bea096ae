"""Plain recursion on a table of 0s and 1s, as matrix-vector products.

Every level is the truth table with its rows and columns rescaled: ``truth[u, w] * exp(rows[u] + columns[w])``.
A level therefore only updates two vectors, and the whole table is built when somebody asks for it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pragmatics.tables import logspace
from pragmatics.tables.labels import GAME, Axes
from pragmatics.tables.table import Table
from pragmatics.tables.values import Operand, Values, align, combine, merge_axes, moved_last, stand_in

_SMALL_GAME = 48


@dataclass(frozen=True)
class Scaled:
    """A truth table, its logarithm, and the log scale factors of its rows (utterances) and columns (worlds).

    ``cancelled`` are the factors that the latest level replaced when it normalised.
    """

    truth: Values
    log_truth: Values
    rows: Values
    columns: Values
    cancelled: Values | None = None

    @classmethod
    def of(cls, truth: Values, log_truth: Values) -> Scaled:
        """The truth table itself."""

        def zeros(axis: str) -> Values:
            labels = truth.axes[axis]
            return stand_in(({} if labels.games is None else {GAME: labels.games}) | {axis: labels}, truth)

        return cls(truth, log_truth, zeros("utterance"), zeros("world"))

    def listen(self, log_prior: Values | None) -> Scaled:
        """L(w | u), proportional to prior(w) times this table. The row factors cancel."""
        columns = self.columns if log_prior is None else self.columns + log_prior
        return Scaled(self.truth, self.log_truth, self._normaliser(columns, "world", self.rows), columns, self.rows)

    def speak(self, alpha: Operand, log_weights: Values | None) -> Scaled:
        """S(u | w), proportional to weight(u) times this table to the power alpha. The column factors cancel."""
        rows = combine(logspace.power, self.rows, alpha) if isinstance(alpha, Values) else self.rows * alpha
        rows = rows if log_weights is None else rows + log_weights
        return Scaled(self.truth, self.log_truth, rows, self._normaliser(rows, "utterance", self.columns), self.columns)

    def log(self) -> Values:
        """The whole table's logarithm."""
        axes, (log_truth, rows, columns) = align(self.log_truth, self.rows, self.columns)
        table = rows + log_truth
        return Values(table.add_(columns) if _covers(table, columns) else table + columns, axes)

    def probs(self) -> Values:
        """The whole table, without an exponential for each cell where the factors allow it."""
        axes, (truth, rows, columns) = align(self.truth, self.rows, self.columns)
        shift = logspace.peak(rows, (list(axes).index("utterance") - len(axes),))
        rows, columns = rows - shift, columns + shift
        if not (_representable(rows) and _representable(columns)):
            return self.log().exp()
        table, columns = logspace.exp(rows) * truth, logspace.exp(columns)
        return Values(table.mul_(columns) if _covers(table, columns) else table * columns, axes)

    def _normaliser(self, factors: Values, axis: str, cancelled: Values) -> Values:
        """-log sum_axis truth * exp(factors).

        It is impossible where the sum is empty or ``cancelled`` was impossible.
        """
        other = "world" if axis == "utterance" else "utterance"
        last = [axis, other, GAME] if _has_many_small_games(self.truth) else [axis, other]
        axes, (truth, log_truth, scores) = align(moved_last(self.truth, last), self.log_truth, factors)
        summed = -len(last)
        scores = scores.contiguous()
        shift = logspace.peak(scores, (summed,))
        shifted = scores - shift
        # While the least factor is representable, no sum can underflow. Past that, each sum needs its own shift.
        if _representable(shifted):
            sums = logspace.log(_weighted_sums(logspace.exp(shifted), truth, summed)) + shift.squeeze(summed)
        else:
            sums = logspace.logsumexp(scores + log_truth.contiguous(), (summed,)).squeeze(summed)
        total = Values(sums, {name: labels for name, labels in axes.items() if name != axis})
        return combine(lambda mine, old: (logspace.possible(old) - mine).nan_to_num(*[-math.inf] * 3), total, cancelled)


class ScaledTable(Table):
    """The table of a level of the kernel.

    Its logarithm and its probabilities are each built when they are asked for.
    """

    def __init__(self, scaled: Scaled, over: str) -> None:
        self._scaled, self.over = scaled, (over,)
        align(scaled.truth, scaled.rows, scaled.columns)  # This refuses a table that could not be built.

    @cached_property
    def log(self) -> Values:  # type: ignore[override]
        return moved_last(self._scaled.log(), self.over)

    @property
    def axes(self) -> Axes:
        scaled = self._scaled
        axes = merge_axes(scaled.log_truth, scaled.rows, scaled.columns)
        return {name: axes[name] for name in sorted(axes, key=lambda name: name in self.over)}

    @property
    def probs(self) -> Values:
        return moved_last(self._scaled.probs(), self.over)


def score_terms(table: Table, axis: str) -> list[Values]:
    """Terms whose sum is a marginal's logarithm, unnormalised, to read some cells without building the rest."""
    if not isinstance(table, ScaledTable) or table.over != (axis,) or table._scaled.cancelled is None:
        return [table.marginal(axis).log]
    scaled, cancelled = table._scaled, table._scaled.cancelled
    is_possible = Values(logspace.possible(cancelled.tensor), cancelled.axes)
    return [scaled.log_truth, is_possible, scaled.columns if axis == "world" else scaled.rows]


def _has_many_small_games(truth: Values) -> bool:
    """Then the games go last, since torch is slow where the last dimension is short, and at many tiny products."""
    cells = len(truth.axes["utterance"]) * len(truth.axes["world"])
    return cells <= _SMALL_GAME and len(truth.axes.get(GAME, ())) > cells


def _weighted_sums(weights: Tensor, truth: Tensor, dim: int) -> Tensor:
    """``(weights * truth).sum(dim)``, where the weights have size 1 in the next dimension."""
    if dim != -2:
        return (weights * truth.contiguous()).sum(dim)
    if truth.shape[:-2].numel() == 1:
        return weights.squeeze(-1) @ truth.view(truth.shape[-2:])
    return torch.einsum("...a,...ab->...b", weights.squeeze(-1), truth)


def _representable(log_factors: Tensor) -> bool:
    limit = -0.8 * math.log(torch.finfo(log_factors.dtype).tiny)
    return not log_factors.is_meta and bool(logspace.finite_or_zero(log_factors.detach()).abs().max() < limit)


def _covers(table: Tensor, factors: Tensor) -> bool:
    """Whether ``factors`` can be applied to ``table`` in place."""
    return (
        not (table.requires_grad or factors.requires_grad)
        and torch.broadcast_shapes(table.shape, factors.shape) == table.shape
    )
