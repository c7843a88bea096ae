"""Plain recursion on a table of 0s and 1s, as matrix-vector products.

Every level is the truth table with its rows and columns rescaled: ``truth[u, w] * exp(rows[u] + columns[w])``.
A level therefore only updates two vectors, and the whole table is built when somebody asks for it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from pragmatics.inference import logspace
from pragmatics.inference.values import Operand, Values, align


@dataclass(frozen=True)
class Scaled:
    """A truth table, its logarithm, and the log scale factors of its rows (utterances) and columns (worlds)."""

    truth: Values
    log_truth: Values
    rows: Values
    columns: Values

    @classmethod
    def of(cls, truth: Values, log_truth: Values) -> Scaled:
        """The truth table itself."""
        zeros = [Values(truth.tensor.new_zeros(len(truth.axes[axis])), {axis: truth.axes[axis]}) for axis in ("utterance", "world")]
        return cls(truth, log_truth, *zeros)

    def listen(self, log_prior: Values) -> Scaled:
        """L(w | u), proportional to prior(w) times this table. The row factors cancel."""
        columns = self.columns + log_prior
        return Scaled(self.truth, self.log_truth, self._normaliser(columns, "world", self.rows), columns)

    def speak(self, alpha: Operand, log_weights: Values) -> Scaled:
        """S(u | w), proportional to weight(u) times this table to the power alpha. The column factors cancel."""
        rows = self.rows * alpha + log_weights
        return Scaled(self.truth, self.log_truth, rows, self._normaliser(rows, "utterance", self.columns))

    def log(self) -> Values:
        """The whole table."""
        axes, (log_truth, rows, columns) = align(self.log_truth, self.rows, self.columns)
        table = rows + log_truth
        in_place = torch.broadcast_shapes(table.shape, columns.shape) == table.shape
        return Values(table.add_(columns) if in_place else table + columns, axes)

    def _normaliser(self, factors: Values, axis: str, cancelled: Values) -> Values:
        """-log sum_axis truth * exp(factors). It is impossible where the sum is empty or ``cancelled`` was impossible."""
        other = "world" if axis == "utterance" else "utterance"
        axes, (truth, scores) = align(self.truth._ordered([axis, other]), factors)
        scores = scores.squeeze(-1)
        shift = logspace.peak(scores, (-1,))
        scores = scores - shift
        # While the least factor is representable, no sum can underflow. Past that, each sum needs its own shift.
        floor = 0.8 * math.log(torch.finfo(scores.dtype).tiny)
        if scores.is_meta or logspace.finite_or_zero(scores.detach()).min() < floor:
            total = (self.log_truth + factors).logsumexp(axis)
        else:
            sums = torch.einsum("...a,...ab->...b", scores.exp(), truth)
            total = Values(logspace.log(sums) + shift, {name: labels for name, labels in axes.items() if name != axis})
        return total._combine(lambda mine, old: torch.where(mine.isneginf() | old.isneginf(), -math.inf, -mine), cancelled)
