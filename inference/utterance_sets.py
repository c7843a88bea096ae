"""Neural semantics as tables: a finite set of utterances for each of many games, scored once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pragmatics.games import Games, chunks
from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.candidates import Candidates, scores_of
from pragmatics.inference.draws import seeds_of_chunk
from pragmatics.inference.level import Level, tables
from pragmatics.inference.neural_speaker import draw_tokens
from pragmatics.inference.scope import Node, Scope
from pragmatics.inference.semantics import Neural, SpeakerNetwork
from pragmatics.inference.support import Support
from pragmatics.runtime import distributed
from pragmatics.tables.labels import GAME, Labels
from pragmatics.tables.logspace import IMPOSSIBLE
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, labelled_like, moved_last


class UtteranceSets:
    """See :class:`Alternatives` for the arguments.

    Attributes:
        axes: ``(game, utterance, world)``.
        counts: how often each utterance came up in each game.
    """

    def __init__(
        self,
        games: Games,
        heard: Sequence[str] | None = None,
        utterances: Sequence[str] = (),
        speaker: Level | None = None,
        samples: int = 8,
        seed: int = 0,
    ) -> None:
        if heard is not None and len(heard) != len(games):
            raise ValueError(f"There are {len(games)} games, but {len(heard)} utterances were heard.")
        if isinstance(utterances, str) or samples < 1 or (heard is None and not utterances and speaker is None):
            raise ValueError(
                "Give what was heard, a list of utterances, or a speaker to draw at least one sample from."
            )
        self.games = games
        self._numbers: dict[str, int] = {}
        parts = [] if heard is None else [self._number(heard).unsqueeze(1)]
        parts.append(self._number(utterances).expand(len(games), -1))
        if speaker is not None:
            parts.append(self._draw(Anatomy(speaker).proposal, samples, seed))
        said = torch.cat(parts, 1)
        support = Support.of(said.clamp(min=0).unsqueeze(-1), said >= 0)
        self._slots = support.tokens[support.slots, 0].masked_fill(support.slots < 0, -1)
        self._texts = list(self._numbers)
        numbers = Labels(range(len(games)))
        self.axes = {
            GAME: numbers,
            "utterance": Labels(self._texts, self._slots, numbers),
            "world": _places(games, numbers),
        }
        self.counts = Values(support.counts.double(), {name: self.axes[name] for name in (GAME, "utterance")})
        self._scores: dict[Node, Values] = {}

    def _number(self, texts: Sequence[str]) -> Tensor:
        return torch.tensor([self._numbers.setdefault(text, len(self._numbers)) for text in texts], dtype=torch.long)

    @torch.no_grad()
    def _draw(self, proposal: SpeakerNetwork, samples: int, seed: int) -> Tensor:
        """The number of the text of each ``(game, draw)``, or -1 where a game has fewer referents."""
        numbers = torch.full((len(self.games), self.games.worlds.shape[1] * samples), -1)
        for chunk in chunks(self.games, lambda worlds: proposal.batch_rows // (samples * worlds)):
            tokens, _ = draw_tokens(proposal, self.games[chunk], samples, seeds_of_chunk(chunk, seed), False)
            support = Support.of(tokens)
            distinct = self._number(proposal.decode(support.tokens))
            numbers[chunk, : tokens.shape[1]] = distinct[support.slots.gather(1, support.drawn).cpu()]
        return numbers

    def scope(self, level: Level) -> Scope:
        """An evaluation in which the networks of ``level`` have their scores. Each is run only the first time."""
        for network in Anatomy(level).networks:
            if network not in self._scores:
                self._scores[network] = self._score(network)
        return Scope(self._scores)

    def _score(self, network: Neural) -> Values:
        worlds = 1 if network.ignores_worlds else len(self.axes["world"])

        @torch.no_grad()
        def score(chunk: Tensor) -> Tensor:
            used, slots = self._slots[chunk].unique(return_inverse=True)
            padded = int(used[0] < 0)
            texts = [self._texts[each] for each in used[padded:].tolist()]
            scores = scores_of(network, Candidates(self.games[chunk], texts, slots - padded))
            return functional.pad(scores, (0, worlds - scores.shape[2]), value=IMPOSSIBLE)

        parts = chunks(self.games, lambda size: 8 * network.batch_rows // (self._slots.shape[1] * size))
        found = distributed.share(score, parts, "Scoring")
        scores = torch.cat([each.to(found[0].device) for each in found])[torch.cat(parts).argsort()]
        return Values(scores[..., 0], self.counts.axes) if network.ignores_worlds else Values(scores, self.axes)

    def of_heard(self, listener: Table) -> Table:
        """A listener's table at the first utterance of each game."""
        log = moved_last(labelled_like(listener.log, self.axes), ["utterance"])
        others = {name: labels for name, labels in log.axes.items() if name != "utterance"}
        return Table(Values(log.tensor[..., 0], others), listener.over)


def _places(games: Games, numbers: Labels) -> Labels:
    """The worlds of each game, labelled by their places in it."""
    places = torch.arange(games.worlds.shape[1])
    if (games.worlds >= 0).all():
        return Labels(range(len(places)))
    return Labels(range(len(places)), places.expand_as(games.worlds).masked_fill(games.worlds < 0, -1), numbers)


def listen(listener: Level, games: Games, utterances: Sequence[str], samples: int, seed: int) -> Table:
    """See :meth:`Agent.listen_all`."""
    speakers = Anatomy(listener).speakers
    sets = UtteranceSets(games, utterances, speaker=speakers[-1] if speakers else None, samples=samples, seed=seed)
    return sets.of_heard(tables([listener], sets.scope(listener))[0])


def score(level: Level, utterances: Sequence[str], worlds: Sequence[Any] | Mapping[Hashable, Any]) -> Values:
    """See :meth:`Agent.score`."""
    referents = list(worlds.values()) if isinstance(worlds, Mapping) else worlds
    are_named = isinstance(worlds, Mapping) or all(isinstance(world, str) for world in worlds)
    labels = Labels.of("world", worlds if are_named else range(len(worlds)))
    sets = UtteranceSets(Games.of(referents[0], referents[1:]), utterances=list(Labels.of("utterance", utterances)))
    log = tables([level], sets.scope(level))[0].log.sel(game=0)
    if "world" not in log.axes:
        return log
    return moved_last(Values(log.tensor, log.axes | {"world": labels}), ["utterance", "world"])
