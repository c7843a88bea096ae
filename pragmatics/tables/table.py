"""Labelled probability tables: what every agent's inference returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import pandas as pd
import torch
import xarray as xr
from matplotlib.axes import Axes
from torch import Tensor
from torch.distributions import Distribution

from pragmatics.errors import listing, unknown
from pragmatics.tables import display, drawing, interpolation, logspace
from pragmatics.tables.density import density
from pragmatics.tables.labels import GAME, Labels
from pragmatics.tables.tabulate import OfReferent, over_axis, tabulate
from pragmatics.tables.values import (
    Operand,
    Values,
    align,
    combine,
    dims_of,
    interpolated,
    labelled_like,
    moved_last,
    require_same_labels,
    with_padding,
)

Question = str | Sequence[str] | Callable[..., Hashable] | OfReferent | Values
"""What divides the worlds into cells: a part of the world, several parts, a function of it, or numbered cells."""


class Table:
    """A distribution over the axes ``over``, for each label of the other axes.

    A row in which every option is impossible is *empty*: it holds zeros, never NaN, and drawing from it is an error.

    Attributes:
        log: the log-probabilities, as :class:`Values`.
        over: the axes that sum to one. They come last.
    """

    def __init__(self, log: Values, over: Sequence[str]) -> None:
        self.log, self.over = moved_last(log, over), tuple(over)

    @classmethod
    def from_scores(cls, scores: Values, over: str | Sequence[str]) -> Table:
        """The table that is proportional to ``exp(scores)``."""
        over = [over] if isinstance(over, str) else over
        if GAME in over:
            require_same_labels(scores.axes, "be uncertain of the game")
        scores = with_padding(scores, logspace.IMPOSSIBLE)
        return cls(Values(logspace.normalise(scores.tensor, dims_of(scores, over)), scores.axes), over)

    def _in_games_of(self, like: Values) -> Table:
        """A table over the labels of all the games, conditioned on those that each game of ``like`` has."""
        ragged = {name: labels for name, labels in like.axes.items() if labels.slots is not None}
        if not any(name in ragged and self.axes[name].slots is None for name in self.over):
            return self
        return Table.from_scores(labelled_like(self.log, like.axes), self.over)

    @property
    def axes(self) -> dict[str, Labels]:
        """The labels of each axis."""
        return self.log.axes

    @property
    def probs(self) -> Values:
        """The probabilities."""
        return self.log.exp()

    def prob(self, **labels: Hashable) -> float:
        """One probability. Of the axes in ``over``, and of their parts, those that are not named are summed out.

        So are the copies of an object that repeats in its game.
        """
        asked = [name for name in labels if name in self.over or name not in self.axes]
        return float(self.marginal(*asked)._at(labels).exp())

    def given(self, **labels: Hashable) -> Table:
        """The table at one label of each named axis. Naming an axis in ``over`` conditions on it."""
        log, over = self._at(labels), [name for name in self.over if name not in labels]
        if not over:
            raise ValueError(
                f"Nothing is left to be uncertain of. For one probability, use .prob({', '.join(labels)})."
            )
        return Table(log, over) if len(over) == len(self.over) else Table.from_scores(log, over)

    def _at(self, labels: Mapping[str, Hashable]) -> Values:
        """The log-probabilities at these labels. On an axis in ``over``, a label stands for all its copies."""
        log = self.log
        for axis in self.over:
            if axis in labels and self.axes[axis].has_copies:
                log = _over_copies(log, axis)
        return log.sel(**labels)

    def at(self, **points: Operand) -> Table:
        """As :meth:`given`, at points that may lie between numeric labels: see :meth:`Values.at`.

        The probabilities at the two nearest labels are mixed, so what either allows is possible between them.
        """
        over = [name for name in self.over if name not in points]
        if not over:
            raise ValueError(f"Nothing is left to be uncertain of. For a number, use .log.at({', '.join(points)}=...).")
        return Table.from_scores(interpolated(self.log, points, interpolation.mixture), over)

    def marginal(self, *names: str) -> Table:
        """The distribution of the named axes, or of named parts of structured labels. The rest is summed out."""
        parts: dict[str, list[str]] = {}
        for name in names:
            if name not in self.over:
                parts.setdefault(self._axis_with_part(name), []).append(name)
        log = self.log.logsumexp(*(name for name in self.over if name not in names and name not in parts))
        for axis, wanted in parts.items():
            log = _split(log, axis, wanted)
        return Table(log, names)

    def _axis_with_part(self, part: str) -> str:
        owners = {name: axis for axis in self.over for name in getattr(self.axes[axis].names[0], "_fields", ())}
        if part not in owners:
            raise unknown("axis or part to be uncertain of", part, [*self.over, *owners])
        return owners[part]

    def answer(self, question: Question | Mapping[Hashable, Question]) -> Values:
        """For each world, the log-probability of all the worlds that agree with it on ``question``.

        A dict of questions adds the axis ``question``.
        """
        log = self.marginal("world").log
        if isinstance(question, Mapping):
            each = {name: self.answer(asked) for name, asked in question.items()}
            return tabulate(each, question=list(question))
        axes, (tensor, cells) = align(log, _cells(question, "world", log))
        tensor, cells = torch.broadcast_tensors(tensor, cells.long())
        count = max(len(axes["world"].names), len(axes["world"]))
        return Values(logspace.group_logsumexp(tensor, cells, count).gather(-1, cells), axes)

    def expect(self, value: Any, axis: str | None = None) -> Values:
        """The mean of ``value``: values, or a function or dict of the labels of ``axis`` (by default the last)."""
        averaged = (
            value
            if isinstance(value, Values)
            else over_axis(value, axis or self.over[-1], self.log, "value to average")
        )
        axes, (log, values) = align(self._in_games_of(averaged).log, with_padding(averaged, 0.0))
        joint = Values(log, axes)
        return joint._reduce(lambda tensor, dims: logspace.expectation(tensor, values, dims), self.over)

    def entropy(self) -> Values:
        """The entropy in nats, for each label of the axes that are given. An option of probability 0 adds nothing."""
        return -self.expect(self.log)

    def divergence(self, other: Table) -> Values:
        """The Kullback-Leibler divergence KL(this || other), in nats.

        It is infinite where ``other`` rules out an option that this table allows.
        """
        if not isinstance(other, Table) or set(other.over) != set(self.over):
            raise ValueError(f"A divergence is from another table over {listing(self.over)}. Take its marginal first.")
        mine, theirs = self._in_games_of(other.log), other._in_games_of(self.log)
        return mine.expect(mine.log) - mine.expect(theirs.log)

    def posterior(self, prior: Table) -> Table:
        """Bayes' rule, with this table as the likelihood: the distribution of the axes of ``prior``."""
        return Table.from_scores(self._in_games_of(prior.log).log + prior.log, prior.over)

    def __mul__(self, other: Table) -> Table:
        """The normalised product: a joint distribution, or a product of experts."""
        if not isinstance(other, Table):
            raise TypeError("A table multiplies another table. For plain numbers, use its .probs or its .log.")
        joint = self._in_games_of(other.log).log + other._in_games_of(self.log).log
        return Table.from_scores(joint, list(dict.fromkeys(self.over + other.over)))

    def __pow__(self, exponent: Operand) -> Table:
        """Raised to a power and normalised. The impossible stays impossible for every exponent."""
        return Table.from_scores(combine(logspace.power, self.log, exponent), self.over)

    def to_pandas(self) -> pd.DataFrame:
        """A tidy table, with a column for each axis and ``probability``. Zeros are included."""
        return self.probs.to_pandas("probability")

    def to_xarray(self) -> xr.DataArray:
        """The probabilities as a ``DataArray``."""
        return self.probs.to_xarray("probability")

    def plot(self, kind: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw a ``"heatmap"``, ``"bars"`` or ``"lines"``. By default the kind suits the table's shape."""
        return drawing.draw(self.probs, self.over, self._title(), kind, ax)

    def _title(self) -> str:
        given = [name for name in self.axes if name not in self.over]
        return f"P({', '.join(self.over)}{' | ' if given else ''}{', '.join(given)})"

    def __repr__(self) -> str:
        return display.text(self.probs, self._title(), self.over)

    def _repr_html_(self) -> str:
        return display.html(self.probs, self._title(), self.over)


def distribution(weights: Any, over: str, /, **axes: Iterable[Hashable]) -> Table:
    """A table over the axis ``over``, proportional to ``weights``.

    The weights are a dict, a function of the ``axes``, an array, or a Pyro distribution, whose density is taken at
    each label.

    >>> round(distribution({"usual": 9, "wonky": 1}, "wonkiness").prob(wonkiness="usual"), 3)
    0.9
    """
    if not axes and isinstance(weights, Mapping):
        axes = {over: list(weights)}
    if over not in axes and not isinstance(weights, Values):
        raise ValueError(f"Give the labels too, as in distribution(weights, {over!r}, {over}=[...]).")
    if isinstance(weights, Distribution):
        return Table.from_scores(density(weights, over, Labels.of(over, axes[over])), over)
    return Table.from_scores(log_weights(tabulate(weights, **axes), f"weights of '{over}'"), over)


def log_weights(weights: Values, what: str) -> Values:
    """The logarithm of weights that a user gave, after checking them."""
    tensor = weights.tensor
    if not tensor.is_meta and not (tensor.isfinite() & (tensor >= 0)).all():
        bad = tensor[~(tensor.isfinite() & (tensor >= 0))][0].item()
        raise ValueError(f"The {what} must be finite and not negative, but one value is {bad}.")
    return weights.log()


def _cells(question: Question, axis: str, like: Values) -> Values:
    """The number of each label's cell."""
    if isinstance(question, Values):
        return _numbered(labelled_like(with_padding(question, 0.0), like.axes), axis)
    if not callable(question) and not isinstance(question, OfReferent):
        parts = [question] if isinstance(question, str) else list(question)
        for part in parts:
            if part not in (fields := getattr(like.axes[axis].names[0], "_fields", ())):
                raise unknown(f"part of the {axis}", part, fields)
        question = attrgetter(*parts)
    numbers: dict[Hashable, int] = {}
    ask = question.function if isinstance(question, OfReferent) else question

    def cell(label: Hashable) -> int:
        answer = ask(label)
        if isinstance(answer, Values):
            raise ValueError("An answer must be one label. For several questions, give a dict of them.")
        if isinstance(answer, set | list):
            answer = frozenset(answer) if isinstance(answer, set) else tuple(answer)
        return numbers.setdefault(answer.item() if isinstance(answer, Tensor) else answer, len(numbers))

    if isinstance(question, OfReferent):  # Its answers are numbered over all the games, and a cell within one.
        return _numbered(over_axis(OfReferent(cell), axis, like, "question"), axis)
    return over_axis(cell, axis, like, "question")


def _numbered(answers: Values, axis: str) -> Values:
    """Each label's cell, as the position of the first label that has the same answer."""
    answers = moved_last(answers, [axis])
    same = answers.tensor.unsqueeze(-1) == answers.tensor.unsqueeze(-2)
    return Values(same.int().argmax(-1), answers.axes)


def _over_copies(log: Values, axis: str) -> Values:
    """In each slot of ``axis``, the log of the sum over all the slots that have its label."""
    firsts = _numbered(_cells(lambda label: label, axis, log), axis)
    axes, (tensor, cells) = align(moved_last(log, [axis]), firsts)
    tensor, cells = torch.broadcast_tensors(tensor, cells)
    return Values(logspace.group_logsumexp(tensor, cells, len(axes[axis])).gather(-1, cells), axes)


def _split(log: Values, axis: str, parts: list[str]) -> Values:
    """Sum ``axis`` into one axis for each of the ``parts`` of its labels."""
    new = {part: Labels(tuple(dict.fromkeys(getattr(name, part) for name in log.axes[axis]))) for part in parts}
    sizes = [len(labels) for labels in new.values()]

    def place(label: Any) -> int:
        flat = 0
        for part, labels in new.items():
            flat = flat * len(labels) + labels.find(getattr(label, part))
        return flat

    axes, (tensor, cells) = align(moved_last(log, [axis]), over_axis(place, axis, log, "marginal"))
    tensor, cells = torch.broadcast_tensors(tensor, cells.long())
    summed = logspace.group_logsumexp(tensor, cells, torch.Size(sizes).numel()).unflatten(-1, sizes)
    return Values(summed, {name: labels for name, labels in axes.items() if name != axis} | new)
