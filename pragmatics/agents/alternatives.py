"""Neural semantics as tables: a finite set of utterances for each game, scored once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pragmatics.agents import sampling
from pragmatics.agents.agent import Agent, FixedAgent, require, tables
from pragmatics.agents.binding import Anatomy, Candidates
from pragmatics.agents.semantics import Generator, Neural
from pragmatics.games import Games
from pragmatics.inference.scope import Node, Scope
from pragmatics.inference.support import Support
from pragmatics.runtime import distributed
from pragmatics.runtime.devices import derive_seed
from pragmatics.tables.labels import GAME, Labels
from pragmatics.tables.logspace import IMPOSSIBLE
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, labelled_like, moved_last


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
        if heard is not None and len(heard) != len(games):
            raise ValueError(f"There are {len(games)} games, but {len(heard)} utterances were heard.")
        if isinstance(utterances, str) or samples < 1 or (heard is None and not utterances and speaker is None):
            raise ValueError(
                "Give what was heard, a list of utterances, or a speaker to draw at least one sample from."
            )
        self.games, numbers = games, dict[str, int]()

        def number(texts: Sequence[str]) -> Tensor:
            return torch.tensor([numbers.setdefault(text, len(numbers)) for text in texts], dtype=torch.long)

        parts = [number(heard or ()).view(len(games), -1 if heard else 0), number(utterances).expand(len(games), -1)]
        if speaker is not None:
            proposal = Anatomy(require(speaker, "speaker")).proposal
            parts.append(torch.full((len(games), games.worlds.shape[1] * samples), -1))
            for chunk in games._chunks(proposal.batch_rows, samples):
                with torch.no_grad():
                    generator = torch.Generator().manual_seed(derive_seed(seed, int(chunk[0])))
                    drawn = Support.of(sampling.draw(proposal, games[chunk], samples, False, generator)[0])
                texts = Candidates.drawn(games[chunk], proposal, drawn.tokens, drawn.slots).texts
                parts[-1][chunk, : drawn.drawn.shape[1]] = number(texts)[drawn.slots.gather(1, drawn.drawn).cpu()]
        said = torch.cat(parts, 1)
        support = Support.of(said.clamp(min=0).unsqueeze(-1), said >= 0)
        self._slots = support.tokens[support.slots, 0].masked_fill(support.slots < 0, -1)
        self._texts, labels, places = list(numbers), Labels(range(len(games))), torch.arange(games.worlds.shape[1])
        worlds = Labels(range(len(places)))
        if (games.worlds < 0).any():
            worlds = Labels(worlds.names, places.expand_as(games.worlds).masked_fill(games.worlds < 0, -1), labels)
        self._axes = {GAME: labels, "utterance": Labels(self._texts, self._slots, labels), "world": worlds}
        self.counts = Values(support.counts.double(), {name: self._axes[name] for name in (GAME, "utterance")})
        self._scores: dict[Node, Values] = {}

    def bind(self, agent: Agent) -> Agent:
        """``agent`` as a tabular one over these games and utterances. Each network is run only the first time.

        A bound literal speaker keeps its probabilities over the whole language, so they sum to less than one.
        """
        for node in Anatomy(agent).semantics:
            if node not in self._scores:
                self._scores[node] = self._score(node)
        scope = Scope(self._scores)
        return FixedAgent(tables([agent], scope)[0], scope.gains[agent])

    def of_heard(self, listener: Agent) -> Table:
        """A tabular listener's P(world | game), for the first utterance of each game: the one that was heard."""
        table = require(listener, "listener").table()
        log = moved_last(labelled_like(table.log, self._axes), ["utterance"])
        return Table(
            Values(log.tensor[..., 0], {name: labels for name, labels in log.axes.items() if name != "utterance"}),
            table.over,
        )

    def _score(self, node: Neural) -> Values:
        alike = isinstance(node, Generator) and node.ignores_worlds

        @torch.no_grad()
        def score(chunk: Tensor) -> Tensor:
            used, slots = self._slots[chunk].unique(return_inverse=True)
            padded = int(used[0] < 0)
            texts = [self._texts[each] for each in used[padded:].tolist()]
            scores = Candidates(self.games[chunk], texts, slots - padded).score(node)
            return (
                scores
                if alike
                else functional.pad(scores, (0, len(self._axes["world"]) - scores.shape[2]), value=IMPOSSIBLE)
            )

        chunks = self.games._chunks(getattr(node, "batch_rows", 4096) * 8, self._slots.shape[1])
        parts = distributed.share(score, chunks, "Scoring")
        scores = torch.cat([part.to(parts[0].device) for part in parts])[torch.cat(chunks).argsort()]
        return Values(scores[..., 0], self.counts.axes) if alike else Values(scores, self._axes)


def listen(listener: Agent, games: Games, utterances: Sequence[str], samples: int, seed: int) -> Table:
    """See :meth:`Agent.listen_all`."""
    anatomy = Anatomy(listener)
    alternatives = Alternatives(
        games, heard=utterances, speaker=anatomy.speakers[-1] if anatomy.speakers else None, samples=samples, seed=seed
    )
    return alternatives.of_heard(alternatives.bind(listener))


def score(agent: Agent, utterances: Sequence[str], worlds: Sequence[Any] | Mapping[Hashable, Any]) -> Values:
    """See :meth:`Agent.score`."""
    referents = list(worlds.values()) if isinstance(worlds, Mapping) else worlds
    named = isinstance(worlds, Mapping) or all(isinstance(world, str) for world in worlds)
    labels = Labels.of("world", worlds if named else range(len(worlds)))
    alternatives = Alternatives(
        Games.of(referents[0], referents[1:]), utterances=list(Labels.of("utterance", utterances))
    )
    log = alternatives.bind(agent).table().log.sel(game=0)
    return (
        moved_last(Values(log.tensor, log.axes | {"world": labels}), ["utterance", "world"])
        if "world" in log.axes
        else log
    )
