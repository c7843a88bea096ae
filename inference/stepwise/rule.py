"""The same agents, asked at each step which symbol comes next (Cohn-Gordon, Goodman and Potts 2018)."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from pragmatics.errors import unknown
from pragmatics.games import Games
from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.candidates import on_axes, unnormalised
from pragmatics.inference.level import Level, table_of
from pragmatics.inference.scope import Node, Scope
from pragmatics.inference.semantics import SpeakerNetwork
from pragmatics.inference.sequences import Started
from pragmatics.inference.stepwise.search import Hypotheses
from pragmatics.tables import logspace
from pragmatics.tables.labels import GAME, Axes, Labels
from pragmatics.tables.values import Values

BELIEFS = ("literal", "speaker", "printed", "flat")


def require_belief(belief: str) -> None:
    """Refuse an unknown way to carry the belief."""
    if belief not in BELIEFS:
        raise unknown("belief update", belief, BELIEFS)


class StepRule:
    """A speaker as the rule of a search. In each step's tables, a game is a hypothesis and an utterance a symbol.

    Args:
        speaker: who chooses the symbols. It is the top of ``anatomy``, or the speaker that its top listener hears.
        belief, trust, normalise: see :class:`Stepwise` and :class:`Beam`.

    Attributes:
        networks: the speakers' networks. The first proposes the candidates.
        inverted: the place among them of the one that the literal listener inverts.
    """

    def __init__(
        self, speaker: Level, anatomy: Anatomy, belief: str = "literal", trust: float = 1.0, normalise: bool = True
    ) -> None:
        require_belief(belief)
        self.speaker = speaker
        self.anatomy = anatomy
        self.belief = belief
        self.trust = trust
        self.normalise = normalise
        self.networks = [network for network in anatomy.networks if isinstance(network, SpeakerNetwork)]
        self._require_stepwise()
        heard = [level._inverted() for level in anatomy.levels]
        self.inverted = next((place for place, network in enumerate(self.networks) if network in heard), 0)

    def _require_stepwise(self) -> None:
        if len(self.networks) < len(self.anatomy.networks):
            raise ValueError(
                "A step-by-step speaker needs a listener that inverts a literal speaker: LiteralListener(speaker). A "
                "scorer judges only whole utterances, so use it with Sampled(), or in Beam(rerank=Speaker(scorer))."
            )
        for level in self.anatomy.levels:
            level._require_stepwise()
        symbols = [getattr(network.traits.vocabulary, "symbols", None) for network in self.networks]
        if any(each != symbols[0] for each in symbols):
            raise ValueError("The networks of a step-by-step speaker must share one vocabulary.")
        if not self.normalise and not self.speaker._weighs_each_alone():
            raise ValueError("Beam(normalise=False) is for a LiteralSpeaker, or a Speaker with a finite alpha.")

    def start(self, games: Games, every_world: bool = False) -> list[Started]:
        """The networks, after reading the worlds that matter to them."""
        if self.anatomy.speakers:
            every_world = self.belief == "speaker"
        return [each.start(games, each in self.anatomy.for_target and not every_world) for each in self.networks]

    def scope(self, scores: Sequence[Tensor], belief: Tensor | None) -> tuple[Scope, Axes]:
        """An evaluation on ``scores (row, world, candidate)``, and the axes ``(game, utterance, world)``."""
        rows = Labels(range(scores[0].shape[0]))
        worlds = Labels(range(max(each.shape[1] for each in scores)))
        symbols = Labels(range(scores[0].shape[2]))
        bound: dict[Node, Values] = {}
        for network, own in zip(self.networks, scores, strict=True):
            if own.shape[1] < len(worlds):
                bound[network] = Values(own[:, 0], {GAME: rows, "utterance": symbols})
            else:
                bound[network] = Values(own, {GAME: rows, "world": worlds, "utterance": symbols})
        carried = None if belief is None else Values(belief, {GAME: rows, "world": worlds})
        return Scope(bound, carried), {GAME: rows, "utterance": symbols, "world": worlds}

    def __call__(self, scores: Sequence[Tensor], belief: Tensor) -> tuple[Tensor, Tensor]:
        evidence = scores[self.inverted]
        if self.normalise or self.belief == "speaker":
            spoken = self._spoken(scores, belief)
            evidence = spoken if self.belief == "speaker" else evidence
        said = spoken[:, 0] if self.normalise else self._gain(scores, belief)
        if self.belief == "flat":
            return said, torch.zeros_like(evidence)
        power = 2 * self.trust if self.belief == "printed" else self.trust
        return said, evidence * power

    def _spoken(self, scores: Sequence[Tensor], belief: Tensor) -> Tensor:
        """The speaker's log-probabilities ``(row, world, candidate)``."""
        is_literal = self.speaker._inputs() == [self.networks[0]]
        if is_literal:
            return logspace.normalise(scores[0], (-1,))
        scope, axes = self.scope(scores, belief)
        spoken = table_of(self.speaker, scope).marginal("utterance")
        scope.warn_if_imprecise(self.speaker)
        return on_axes(spoken.log, axes).transpose(1, 2)

    def _gain(self, scores: Sequence[Tensor], belief: Tensor) -> Tensor:
        """The speaker's log weights ``(row, candidate)``, less that of a sure symbol which tells nothing."""
        silence = [torch.zeros_like(each[..., :1]) for each in scores]
        after = unnormalised(self.speaker, *self.scope(scores, belief))
        before = unnormalised(self.speaker, *self.scope(silence, belief))
        return after - logspace.finite_or_zero(before)

    def potential(self, hypotheses: Hypotheses) -> Tensor:
        """The whole-utterance speaker's log weight of each prefix."""
        scope, axes = self.scope([each.transpose(1, 2) for each in hypotheses.literal], None)
        return unnormalised(self.speaker, scope, axes)
