"""Giving a recursion's neural semantics their scores on a finite set of utterances."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pragmatics.agents.agent import Agent
from pragmatics.agents.semantics import Generator, Neural, Scorer
from pragmatics.agents.speakers import LiteralSpeaker, Speaker
from pragmatics.errors import listing
from pragmatics.games import Games
from pragmatics.inference import sequences
from pragmatics.inference.scope import Node, Scope, bottom_up
from pragmatics.tables.indexing import pad
from pragmatics.tables.labels import GAME, Axes, Labels
from pragmatics.tables.logspace import IMPOSSIBLE
from pragmatics.tables.values import Values, tensor_on


class Anatomy:
    """What a recursion is made of.

    Attributes:
        semantics: its neural nodes. The generator that proposes utterances comes first.
        speakers: its pragmatic speakers.
        for_target: the generators whose scores matter only for the target.
    """

    def __init__(self, agent: Agent) -> None:
        self.nodes = bottom_up([agent])
        self.speakers = [node for node in self.nodes if isinstance(node, Speaker)]
        prior = getattr(agent, "prior", None) if agent.role == "speaker" else None
        own = prior.source if isinstance(prior, LiteralSpeaker) else None
        neural = [node for node in self.nodes if isinstance(node, Neural)]
        if not neural:
            raise ValueError("This agent has no neural semantics. For a lexicon, use .table().")
        self.semantics = sorted(
            neural, key=lambda node: (not isinstance(node, Generator) or node.ignores_worlds, node is not own)
        )
        below = (
            bottom_up([agent.listener])
            if isinstance(agent, Speaker)
            else []
            if isinstance(agent, LiteralSpeaker)
            else self.nodes
        )
        self.for_target = {node for node in neural if node not in below}

    @property
    def proposal(self) -> Generator:
        """The literal speaker from which utterances are drawn."""
        generators = [node for node in self.semantics if isinstance(node, Generator)]
        if not generators:
            raise ValueError("Nothing proposes utterances. Give the Speaker a literal speaker as its prior.")
        return generators[0]


@dataclass(frozen=True)
class Candidates:
    """Utterances for games of one size: ``slots (game, slot)`` holds the number of one of ``texts``, or -1.

    If a ``proposal`` drew them, ``tokens`` are its symbols for each text.
    """

    games: Games
    texts: Sequence[str]
    slots: Tensor
    proposal: Generator | None = None
    tokens: Tensor | None = None

    @classmethod
    def drawn(cls, games: Games, proposal: Generator, tokens: Tensor, slots: Tensor) -> Candidates:
        """From a proposal's ``tokens (utterance, position)``."""
        end, decode = proposal.network.end, proposal.network.decode
        return cls(games, [decode(row[: row.index(end)]) for row in tokens.tolist()], slots.cpu(), proposal, tokens)

    @cached_property
    def axes(self) -> Axes:
        """The axes ``(game, utterance, world)``."""
        games = Labels(range(len(self.games)))
        return {
            GAME: games,
            "utterance": Labels(self.texts, self.slots, games),
            "world": Labels(range(self.games.worlds.shape[1])),
        }

    def values(self, scores: Tensor) -> Values:
        """``scores (game, slot, world)`` with labels. If they are for one world of several, that axis is dropped."""
        if scores.shape[2] == len(self.axes["world"]):
            return Values(scores, self.axes)
        return Values(scores[..., 0], {name: self.axes[name] for name in (GAME, "utterance")})

    def score(self, node: Neural, target_only: bool = False) -> Tensor:
        """The log scores ``(game, slot, world)`` of ``node``."""
        if isinstance(node, Scorer):
            found = node.score(self.games, self.texts, self.slots)
        else:
            assert isinstance(node, Generator)
            tokens = self.tokens if node is self.proposal else None
            if tokens is None:
                tokens = pad([node.network.encode(text) for text in self.texts], node.network.end)
            started, real = node.start(self.games, target_only), self.slots >= 0
            rows, tokens = started.rows[real.nonzero()[:, 0]], tokens[self.slots[real]].to(started.rows.device)
            at_once = max(1, node.batch_rows // rows.shape[1])
            found = torch.cat([
                sequences.score(started, own.flatten(), said.repeat_interleave(own.shape[1], 0)).view_as(own)
                for own, said in zip(rows.split(at_once), tokens.split(at_once), strict=True)
            ])  # fmt: skip
            if self.proposal is not node and hasattr(node.network, "vocabulary"):
                # An utterance with no known symbol is as unlikely as one random symbol, whatever the world.
                found = found.masked_fill(tokens[:, :1] == node.network.end, -math.log(len(node.network.vocabulary)))
        scores = found.new_full((*self.slots.shape, found.shape[1]), IMPOSSIBLE)
        scores[self.slots >= 0] = found
        return scores

    def bind(self, anatomy: Anatomy, known: Mapping[Node, Tensor]) -> dict[Node, Values]:
        """The scores of every neural node of a recursion, of which some may be ``known`` already."""
        return {
            node: self.values(known[node] if node in known else self.score(node, node in anatomy.for_target))
            for node in anatomy.semantics
        }


def on_axes(values: Values, axes: Axes, what: str = "speaker") -> Tensor:
    """``values`` as a tensor with exactly these axes. It may lack some of them, and have others of size one."""
    single = {name: labels[0] for name, labels in values.axes.items() if name not in axes and len(labels) == 1}
    values = values.sel(**single)
    if (extra := [name for name in values.axes if name not in axes]) or values.batch_shape.numel() > 1:
        raise ValueError(
            f"This {what} depends on {listing(extra) or 'a batch of parameters'}, so it has no single answer. Give it "
            "one value, or get its whole table from Alternatives(games, ...).bind(agent)."
        )
    tensor = tensor_on(values, axes)
    return tensor.reshape(tensor.shape[-len(axes) :]).expand(*map(len, axes.values()))


def unnormalised(speaker: Agent, scope: Scope, axes: Axes) -> Tensor:
    """The speaker's log weight ``(game, utterance)`` for the target."""
    with scope.active():
        weights = speaker._unnormalised(scope) if isinstance(speaker, Speaker | LiteralSpeaker) else scope.log(speaker)
    return on_axes(weights, axes)[..., 0]
