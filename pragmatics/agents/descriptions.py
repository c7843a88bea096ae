"""What a neural speaker returns: its choice, and the distribution behind it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pragmatics.agents.agent import Agent
from pragmatics.agents.binding import Candidates
from pragmatics.agents.methods import Method
from pragmatics.games import Games
from pragmatics.tables import logspace


@dataclass(frozen=True)
class Outcome:
    """The candidates of some games, with ``(game, slot)`` log weights and further columns."""

    candidates: Candidates
    log_weights: Tensor
    columns: dict[str, Tensor]
    ess: Tensor | None = None

    def frame(self, numbers: Tensor) -> pd.DataFrame:
        """A row for each candidate, the best of each game first. ``numbers`` are those of the games."""
        slots = self.candidates.slots
        log_probs = logspace.normalise(self.log_weights.cpu().masked_fill(slots < 0, logspace.IMPOSSIBLE), (-1,))
        order = log_probs.argsort(dim=1, descending=True, stable=True)
        real = slots.gather(1, order) >= 0
        columns = {"game": numbers.unsqueeze(1).expand_as(slots), "utterance": slots, "probability": log_probs.exp()}
        data = {name: each.cpu().gather(1, order)[real].numpy() for name, each in (columns | self.columns).items()}
        return pd.DataFrame(data | {"utterance": np.array(self.candidates.texts, dtype=object)[data["utterance"]]})

    def winners(self) -> list[list[int]]:
        """The symbols of each game's best candidate, with the end symbol."""
        candidates = self.candidates
        assert candidates.tokens is not None and candidates.proposal is not None
        best = self.log_weights.cpu().masked_fill(candidates.slots < 0, -torch.inf).argmax(1, keepdim=True)
        rows = candidates.tokens.cpu()[candidates.slots.gather(1, best).flatten()].tolist()
        return [row[: row.index(candidates.proposal.network.end) + 1] for row in rows]


@dataclass(frozen=True)
class Description:
    """A speaker's answer in one game.

    Attributes:
        utterance: the likeliest candidate.
        candidates: a row for each, best first. ``probability`` is the speaker's, among these candidates.
            ``speaker_score`` is log S0(u | target), and ``listener_score`` is log L(target | u).
        ess: the effective sample size, for importance sampling and SMC.
    """

    utterance: str
    candidates: pd.DataFrame = field(repr=False)
    ess: float | None
    _source: tuple[Agent, Games, Method, list[int]] = field(repr=False)

    def __str__(self) -> str:
        return self.utterance

    def trace(self) -> pd.DataFrame:
        """How a step-by-step speaker came to say this, with a row for each symbol.

        ``literal`` and ``pragmatic`` are its probabilities under S0 and under the speaker, and ``shift`` is the log of
        their ratio. ``runners_up`` lists the speaker's next best ``(symbol, probability)``. ``listener_0``,
        ``listener_1``... hold L0's posterior given the text so far, and ``belief_0``... the carried belief.
        """
        from pragmatics.agents.tracing import trace

        return trace(*self._source)


@dataclass(frozen=True)
class Descriptions:
    """A speaker's answers in many games. Indexing gives one :class:`Description`.

    Attributes:
        utterances: the likeliest candidate of each game.
        candidates: as in :class:`Description`, with the column ``game``.
        ess: the effective sample size of each game, for importance sampling and SMC.
    """

    utterances: list[str] = field(repr=False)
    candidates: pd.DataFrame
    ess: np.ndarray | None
    _source: tuple[Agent, Games, Method, list[list[int]]] = field(repr=False)

    def __len__(self) -> int:
        return len(self.utterances)

    def __iter__(self) -> Iterator[Description]:
        return (self[game] for game in range(len(self)))

    def __getitem__(self, game: int) -> Description:
        game = range(len(self))[game]
        speaker, games, method, symbols = self._source
        start, stop = self.candidates["game"].searchsorted([game, game + 1])
        candidates = self.candidates.iloc[start:stop].drop(columns="game").reset_index(drop=True)
        ess = None if self.ess is None else float(self.ess[game])
        return Description(self.utterances[game], candidates, ess, (speaker, games[[game]], method, symbols[game]))
