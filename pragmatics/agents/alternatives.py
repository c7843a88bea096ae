"""Neural agents as tabular ones."""

from __future__ import annotations

from collections.abc import Sequence

from pragmatics.agents.agent import Agent, FixedAgent, require
from pragmatics.games import Games
from pragmatics.inference.level import tables
from pragmatics.inference.utterance_sets import UtteranceSets
from pragmatics.tables.table import Table


class Alternatives:
    """The utterances that agents consider in each game (Monroe et al. 2017).

    Args:
        games: the games. Their numbers label the axis ``game``, and a referent's place in its game labels ``world``.
        heard: one utterance for each game, which comes first.
        utterances: a fixed list that every game has.
        speaker: a literal speaker, from which ``samples`` more are drawn for each referent.

    Attributes:
        counts: how often each utterance came up in each game. As a speaker's prior, it weighs them as samples.
    """

    def __init__(
        self,
        games: Games,
        *,
        heard: Sequence[str] | None = None,
        utterances: Sequence[str] = (),
        speaker: Agent | None = None,
        samples: int = 8,
        seed: int = 0,
    ) -> None:
        self._sets = UtteranceSets(games, heard, utterances, speaker and require(speaker, "speaker"), samples, seed)
        self.games = games
        self.counts = self._sets.counts

    def bind(self, agent: Agent) -> Agent:
        """``agent`` as a tabular one over these games and utterances. Each network is run only the first time.

        A bound literal speaker keeps its probabilities over the whole language, so they sum to less than one.
        """
        scope = self._sets.scope(agent)
        return FixedAgent(tables([agent], scope)[0], scope.gains[agent])

    def of_heard(self, listener: Agent) -> Table:
        """A tabular listener's P(world | game), for the first utterance of each game: the one that was heard."""
        return self._sets.of_heard(require(listener, "listener").table())
