"""The same agents, asked at each step which symbol comes next (Cohn-Gordon, Goodman and Potts 2018)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import pyro
import torch
from torch import Tensor

from pragmatics.agents import sampling
from pragmatics.agents.agent import Agent, require
from pragmatics.agents.binding import Anatomy, Candidates, on_axes, unnormalised
from pragmatics.agents.descriptions import Outcome
from pragmatics.agents.listeners import Listener, LiteralListener
from pragmatics.agents.methods import SMC, Ancestral, Beam, Greedy, Stepwise
from pragmatics.agents.semantics import Generator
from pragmatics.agents.speakers import LiteralSpeaker, Speaker
from pragmatics.games import Games
from pragmatics.inference.enumeration import Choice
from pragmatics.inference.scope import Node, Scope
from pragmatics.inference.sequences import Started
from pragmatics.inference.stepwise.search import Draw, Hypotheses, KeepBest, Limits, Resample, Strategy, search
from pragmatics.inference.support import Support
from pragmatics.tables import logspace
from pragmatics.tables.labels import GAME, Axes, Labels
from pragmatics.tables.values import Values


class StepRule:
    """A speaker as the rule of a search. In each step's tables, a game is a hypothesis and an utterance a symbol.

    Attributes:
        generators: the networks. The first proposes the candidates.
        inverted: the place among them of the one that the literal listener inverts.
    """

    def __init__(self, speaker: Agent, anatomy: Anatomy, method: Stepwise) -> None:
        self.speaker, self.anatomy, self.belief, self.trust = speaker, anatomy, method.belief, method.trust
        self.normalise = getattr(method, "normalise", True)
        self.generators = [node for node in anatomy.semantics if isinstance(node, Generator)]
        if len(self.generators) < len(anatomy.semantics):
            raise ValueError(
                "A step-by-step speaker needs a listener that inverts a literal speaker: LiteralListener(speaker). A "
                "scorer judges only whole utterances, so use it with Sampled(), or in Beam(rerank=Speaker(scorer))."
            )
        if any(getattr(node, name, None) is not None for node in anatomy.nodes for name in ("cost", "channel")):
            raise ValueError(
                "Costs and channels apply to whole utterances. Give them to the speaker in Beam(rerank=...)."
            )
        vocabularies = [getattr(getattr(node.network, "vocabulary", None), "symbols", None) for node in self.generators]
        if any(each != vocabularies[0] for each in vocabularies):
            raise ValueError("The networks of a step-by-step speaker must share one vocabulary.")
        weighs = isinstance(speaker, LiteralSpeaker) or (isinstance(speaker, Speaker) and not speaker._is_argmax())
        if not self.normalise and not weighs:
            raise ValueError("Beam(normalise=False) is for a LiteralSpeaker, or a Speaker with a finite alpha.")
        sources = [node.source for node in anatomy.nodes if isinstance(node, Listener)]
        heard = [each.source for each in sources if isinstance(each, LiteralSpeaker)]
        self.inverted = next((place for place, node in enumerate(self.generators) if node in heard), 0)

    def start(self, games: Games, every_world: bool = False) -> list[Started]:
        """The networks, after reading the worlds that matter to them."""
        everywhere = self.belief == "speaker" if self.anatomy.speakers else every_world
        return [node.start(games, node in self.anatomy.for_target and not everywhere) for node in self.generators]

    def scope(self, scores: Sequence[Tensor], belief: Tensor | None) -> tuple[Scope, Axes]:
        """An evaluation on ``scores (row, world, candidate)``, and the axes ``(game, utterance, world)``."""
        rows, _, candidates = scores[0].shape
        axes = {
            GAME: Labels(range(rows)),
            "world": Labels(range(max(each.shape[1] for each in scores))),
            "utterance": Labels(range(candidates)),
        }
        bound: dict[Node, Values] = {
            node: Values(each[:, 0], {name: axes[name] for name in (GAME, "utterance")})
            if each.shape[1] < len(axes["world"])
            else Values(each, axes)
            for node, each in zip(self.generators, scores, strict=True)
        }
        carried = None if belief is None else Values(belief, {name: axes[name] for name in (GAME, "world")})
        return Scope(bound, carried), {name: axes[name] for name in (GAME, "utterance", "world")}

    def __call__(self, scores: Sequence[Tensor], belief: Tensor) -> tuple[Tensor, Tensor]:
        evidence = scores[self.inverted]
        if self.normalise or self.belief == "speaker":
            spoken = self._spoken(scores, belief)
            evidence = spoken if self.belief == "speaker" else evidence
        said = spoken[:, 0] if self.normalise else self._gain(scores, belief)
        if self.belief == "flat":
            return said, torch.zeros_like(evidence)
        return said, evidence * (self.trust * (2 if self.belief == "printed" else 1))

    def _spoken(self, scores: Sequence[Tensor], belief: Tensor) -> Tensor:
        """The speaker's log-probabilities ``(row, world, candidate)``."""
        if isinstance(self.speaker, LiteralSpeaker):
            return logspace.normalise(scores[0], (-1,))
        scope, axes = self.scope(scores, belief)
        spoken = on_axes(self.speaker._table(scope).marginal("utterance").log, axes).transpose(1, 2)
        scope.warn_if_imprecise(self.speaker, spoken.dtype)
        return spoken

    def _gain(self, scores: Sequence[Tensor], belief: Tensor) -> Tensor:
        """The speaker's log weights ``(row, candidate)``, less that of a sure symbol which tells nothing."""
        silence = [torch.zeros_like(each[..., :1]) for each in scores]
        after, before = (unnormalised(self.speaker, *self.scope(each, belief)) for each in (scores, silence))
        return after - logspace.finite_or_zero(before)

    def potential(self, hypotheses: Hypotheses) -> Tensor:
        """The whole-utterance speaker's log weight of each prefix."""
        scope, axes = self.scope([each.transpose(1, 2) for each in hypotheses.literal], None)
        return unnormalised(self.speaker, scope, axes)


def width(method: Stepwise) -> int:
    """How many hypotheses a method keeps."""
    return next((getattr(method, name) for name in ("width", "samples", "particles") if hasattr(method, name)), 1)


def describe(speaker: Agent, anatomy: Anatomy, games: Games, method: Stepwise, generator: torch.Generator) -> Outcome:
    """Search, merge the hypotheses that are the same utterance, and rerank them if the method asks for it."""
    rule, penalty = StepRule(speaker, anatomy, method), getattr(method, "length_penalty", 0.0)
    strategy: Strategy = KeepBest(width(method), penalty)
    if isinstance(method, SMC):
        sampling.require_one_level(anatomy, "SMC")
        strategy = Resample(method.particles, generator, rule.potential)
    elif isinstance(method, Ancestral):
        strategy = Draw(method.samples, generator)
    found = search(rule.start(games), rule, strategy, Limits(method.candidates, method.plausibility))
    possible = found.score > logspace.IMPOSSIBLE
    if isinstance(strategy, Resample):
        weights = strategy.log_weights(found)
    else:
        weights = (
            found.score / found.length.double() ** penalty if isinstance(method, Beam | Greedy) else found.score * 0.0
        )
        weights = weights.masked_fill(~possible, logspace.IMPOSSIBLE)
    support = Support.of(found.tokens, possible)
    candidates = Candidates.drawn(games, anatomy.proposal, support.tokens, support.slots)
    literal = [each.take_along_dim(support.first.unsqueeze(-1), 1) for each in found.literal]
    columns = {
        "speaker_score": literal[0][..., 0],
        "stepwise_score": found.score.gather(1, support.first),
        "count": support.counts,
    }
    if anatomy.speakers:
        columns["listener_score"] = logspace.normalise(literal[rule.inverted], (-1,))[..., 0]
    if rerank := getattr(method, "rerank", False):
        judge = _by_the_listener(speaker) if rerank is True else require(rerank, "speaker")
        known: dict[Node, Tensor] = {
            node: each
            for node, each in zip(rule.generators, literal, strict=True)
            if each.shape[-1] == games.worlds.shape[1]
        }
        outcome = sampling.weigh(judge, Anatomy(judge), candidates, known, {})
        return Outcome(candidates, outcome.log_weights, columns | outcome.columns)
    ess = logspace.effective_sample_size(weights) if isinstance(method, SMC) else None
    return Outcome(candidates, logspace.group_logsumexp(weights, support.drawn, support.slots.shape[1]), columns, ess)


def _by_the_listener(speaker: Agent) -> Speaker:
    """The speaker who cares only for the literal listener's success on the whole utterance."""
    if not isinstance(speaker, Speaker):
        return Speaker(LiteralListener(speaker))
    return Speaker(Anatomy(speaker).speakers[0].listener, question=speaker.question, utility=speaker.utility)


def stepwise_model(speaker: Agent, target: Any, distractors: Sequence[Any], belief: str) -> Callable[[], str]:
    """See :meth:`Agent.stepwise_model`."""
    anatomy, games = Anatomy(speaker), Games.of(target, distractors)
    rule = StepRule(speaker, anatomy, Greedy(belief=belief))

    def site(hypotheses: Hypotheses, log_probs: Tensor, symbols: Tensor) -> tuple[Tensor, Tensor]:
        symbol = pyro.sample(f"symbol_{hypotheses.tokens.shape[-1]}", Choice(log_probs[0, 0], "symbol")).view(1, 1)
        return torch.zeros_like(symbol), symbol

    def model() -> str:
        tokens = search(rule.start(games), rule, site, Limits()).tokens[0]
        return Candidates.drawn(games, anatomy.proposal, tokens, torch.zeros((1, 1), dtype=torch.long)).texts[0]

    return model
