"""The axis of games within a fit, where a position is a distinct row of the trials.

A game stands once for each value that a parameter takes in it, and not at all if nobody played it. Values that have the
whole axis are brought onto the selection when they meet it. So a parameter that varies by row shares its axis with the
games, and no table is as large as rows times games.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from pragmatics.tables.labels import GAME, Axes, Labels


class Selection(Labels):
    """Games by name, in any order, and any of them several times. ``whole`` are the games that they are among."""

    def __init__(self, names: Sequence[Hashable], whole: Labels | None = None) -> None:
        super().__init__(names)
        self._whole = whole
        self._latest: Selection | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and other.names is self.names

    @property
    def whole(self) -> Labels:
        return self if self._whole is None else self._whole

    def among(self, games: Labels) -> Selection:
        """The same selection, from these games."""
        if self._whole is games:
            return self
        if self._latest is None or self._latest.whole != games:
            self._latest = Selection(self.names, games)
        return self._latest

    @cached_property
    def numbers(self) -> Tensor:
        """Each position's game. A row of another role may have none of these games, and is never read from them."""
        found = {name: max(self.whole.find(name), 0) for name in set(self.names)}
        return torch.tensor([found[name] for name in self.names])

    def applied_to(self, axes: Axes) -> Axes:
        """The axes with this selection as their games, and with the labels that its games have."""
        selected = {name: self._in_games(labels) for name, labels in axes.items()}
        if GAME in axes and not isinstance(axes[GAME], Selection):
            selected[GAME] = self.among(axes[GAME])
        games = next((labels.games for labels in selected.values() if labels.games is not None), None)
        return selected if games is None else selected | {GAME: games}

    def _in_games(self, labels: Labels) -> Labels:
        if labels.games is None or isinstance(labels.games, Selection):
            return labels
        return _Ragged(labels, self.among(labels.games))


class _Ragged(Labels):
    """Labels that differ by game, in the games of a selection."""

    def __init__(self, whole: Labels, games: Selection) -> None:
        assert whole.slots is not None
        super().__init__(whole.names, whole.slots[games.numbers], games, is_open=whole.is_open)
        self._whole = whole

    @property
    def whole(self) -> Labels:
        return self._whole


def selection_in(*axes: Axes) -> Selection | None:
    """The selection that any of these axes have as their games. One that knows its whole is preferred."""
    found = None
    for each in axes:
        if isinstance(games := each.get(GAME), Selection) and (found is None or found.whole is found):
            found = games
    return found


def require_whole(axes: Axes, action: str) -> None:
    """Refuse what needs each game exactly once."""
    if selection_in(axes) is not None:
        raise ValueError(
            f"A parameter that varies by trial has a value only in the trial's own game, so this cannot {action}."
        )
