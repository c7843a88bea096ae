"""Reference games: a target and its distractors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pragmatics.tables.indexing import pad


class Games:
    """Many games over one list of referents.

    Args:
        referents: an array of feature vectors, or a list of whatever the agents take (hex codes, picture files,
            sets of attributes, prompts).
        worlds: for each game, the numbers of its referents, the target first. Games may differ in size.
        conditions: a label for each game, by which an evaluation is broken down.
        utterances: what a person said in each game.
    """

    def __init__(
        self,
        referents: Sequence[Any] | np.ndarray | Tensor,
        worlds: Sequence[Sequence[int]] | np.ndarray | Tensor,
        conditions: Sequence[str] | None = None,
        utterances: Sequence[str] | None = None,
    ) -> None:
        self.referents = referents
        self.worlds = (
            torch.as_tensor(worlds).long() if isinstance(worlds, np.ndarray | Tensor) else pad(worlds, -1)[:, :-1]
        )
        self.conditions = None if conditions is None else list(conditions)
        self.utterances = None if utterances is None else list(utterances)
        if self.worlds.numel() == 0 or (self.worlds[:, 0] < 0).any():
            raise ValueError("There must be at least one game, and each needs a target.")
        if self.worlds.max() >= len(referents):
            raise ValueError(
                f"A game has referent number {int(self.worlds.max())}, but there are {len(referents)} referents."
            )
        for name, column in (("conditions", self.conditions), ("utterances", self.utterances)):
            if column is not None and len(column) != len(self):
                raise ValueError(f"There are {len(self)} games, but {len(column)} {name}.")

    @classmethod
    def of(cls, target: Any, distractors: Sequence[Any] = ()) -> Games:
        """One game."""
        if isinstance(distractors, str | set | frozenset):
            raise ValueError(f"The distractors must be a list, as in [{distractors!r}].")
        referents: Any = [target, *distractors]
        if isinstance(target, Tensor | np.ndarray):
            referents = torch.stack([torch.as_tensor(each) for each in referents])
        return cls(referents, [range(len(referents))])

    @classmethod
    def each_against_the_rest(
        cls, referents: Sequence[Any] | np.ndarray, clusters: Sequence[Sequence[int]] | None = None
    ) -> Games:
        """A game for each member of each cluster. By default all the referents are one cluster."""
        members = [list(cluster) for cluster in clusters or [range(len(referents))]]
        return cls(
            referents,
            [[target, *each[:place], *each[place + 1 :]] for each in members for place, target in enumerate(each)],
        )

    def __len__(self) -> int:
        return len(self.worlds)

    def __getitem__(self, which: slice | Sequence[int] | np.ndarray | Tensor) -> Games:
        numbers = range(len(self))[which] if isinstance(which, slice) else np.atleast_1d(np.asarray(which)).tolist()
        worlds = self.worlds[list(numbers)]
        columns = (None if each is None else [each[n] for n in numbers] for each in (self.conditions, self.utterances))
        return Games(self.referents, worlds[:, (worlds >= 0).any(0)], *columns)

    def __repr__(self) -> str:
        return f"Games({len(self):,} games of up to {self.worlds.shape[1]} referents)"


def chunks(games: Games, most: Callable[[int], int]) -> list[Tensor]:
    """The games' numbers in groups of one size. ``most`` says how many games with so many worlds go together."""
    sizes = (games.worlds >= 0).sum(1)
    groups = {size: (sizes == size).nonzero().flatten() for size in sizes.unique().tolist()}
    return [chunk for size, numbers in groups.items() for chunk in numbers.split(max(1, most(size)))]


def distinct_referents(games: Games) -> tuple[Tensor | list[Any], Tensor]:
    """The referents that these games use, each once, and the place among them of each ``(game, world)``."""
    numbers, places = games.worlds.unique(return_inverse=True)
    if isinstance(games.referents, np.ndarray):
        return torch.from_numpy(np.array(games.referents[numbers.numpy()])), places
    if isinstance(games.referents, Tensor):
        return games.referents[numbers], places
    return [games.referents[number] for number in numbers.tolist()], places
