"""Listeners: Bayes' rule over a meaning or a speaker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from pragmatics.agents.agent import Agent, require
from pragmatics.agents.arguments import (
    Latents,
    Parameter,
    amplified,
    log_prior,
    named_latents,
    noise,
    parameter,
    with_axes_of,
)
from pragmatics.agents.rsa_step import rational, step
from pragmatics.agents.semantics import Features, Meaning, Scorer
from pragmatics.inference.enumeration import Program, enumerate_program
from pragmatics.inference.kernel import Scaled
from pragmatics.inference.scope import Node, Result, Scope
from pragmatics.lexicon import Lexicon
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, align


class Listener(Agent):
    """L(w, z | u) is proportional to P(w) P(z) S(u | w, z).

    The listener is given every axis of the speaker that it does not infer. It also infers whatever the speaker
    chooses beside the utterance. Its table is the joint posterior.

    Args:
        speaker: the speaker that it imagines.
        prior: over worlds: a dict, a list, a function of the world, a tensor, a table or another listener.
        infers: the latents that it infers along with the world.
        alpha: raises the posterior to a power. ``math.inf`` is argmax, with ties shared.
        action: soft-maximise the posterior itself, exp(alpha * posterior), instead of its logarithm.
        channel: P(heard | utterance), as a dict of dicts, a function of both, or a table over ``heard``.
        fallback: the listener whose reading is taken for an utterance that the speaker would never say.
    """

    role = "listener"

    def __init__(
        self,
        speaker: Agent | Table,
        *,
        prior: Any = None,
        infers: Latents = None,
        alpha: Parameter = 1.0,
        action: bool = False,
        channel: Any = None,
        fallback: Agent | None = None,
    ) -> None:
        parameter(alpha, "alpha", infinite=True)
        self.source: Node = self._source(speaker)
        self.prior, self.infers, self.alpha = prior, named_latents(infers), alpha
        self.action, self.channel, self.fallback = action, channel, fallback and require(fallback, "listener")
        if {"world", "utterance"} & set(self.infers):
            raise ValueError("infers is for latents. A listener always infers the world, with the prior `prior`.")

    def _source(self, source: Any) -> Node:
        return require(source, "speaker")

    def _inputs(self) -> Sequence[Node]:
        return [each for each in (self.source, self.prior, self.fallback) if isinstance(each, Node)]

    def _gain(self, incoming: float) -> float:
        return amplified(incoming, self.alpha)

    def _believes(self) -> bool:
        """Whether the choice is the posterior itself."""
        return isinstance(self.alpha, int | float) and self.alpha == 1 and not self.action and self.fallback is None

    def _evaluate(self, scope: Scope) -> Result:
        below = scope.result(self.source)
        if isinstance(below, Scaled) and self._believes() and not self.infers and self.channel is None:
            if self.prior is None:
                return below.listen(None)
            prior = self._world_prior(with_axes_of(below.truth, [below.rows]), scope)
            if "utterance" not in prior.axes:
                return below.listen(prior)
        return super()._evaluate(scope)

    def _world_prior(self, like: Values, scope: Scope) -> Values:
        prior = log_prior(self.prior, "world", like, scope)
        return prior if scope.belief is None else prior + scope.belief

    def _program(self, scope: Scope) -> Program:
        likelihood = scope.log(self.source)
        if self.channel is not None:
            heard = noise(self.channel, likelihood).log
            likelihood = (likelihood + heard).logsumexp("utterance").rename(heard="utterance")
        like = with_axes_of(likelihood, [self.prior, *self.infers.values()])
        if "world" not in like.axes:
            raise ValueError(
                "The speaker's choice does not depend on the world, so the listener needs a table as its prior: one "
                "over worlds, given what the speaker knows."
            )
        if "world" not in likelihood.axes:
            worlds = getattr(scope.result(self.source), "_worlds", None)
            like = with_axes_of(likelihood, [worlds, self.prior, *self.infers.values()])
        chosen = [axis for axis in getattr(scope.result(self.source), "over", ()) if axis != "utterance"]
        if both := set(chosen) & set(self.infers):
            raise ValueError(
                f"The speaker chooses '{both.pop()}', so the listener infers it already, with no prior of its own."
            )
        priors = {
            axis: log_prior(prior, axis, like, scope) for axis, prior in (dict.fromkeys(chosen) | self.infers).items()
        }
        priors["world"] = self._world_prior(like, scope)
        inference = step(priors, likelihood, "heard")
        return inference if self._believes() else self._choice(enumerate_program(inference), scope)

    def _choice(self, posterior: Table, scope: Scope) -> Program:
        flat = {axis: log_prior(None, axis, posterior.log, scope) for axis in posterior.over}
        alpha = parameter(self.alpha, "alpha", posterior.log, infinite=True)
        factor = rational(posterior.probs if self.action else posterior.log, alpha, flat)
        if self.fallback:
            empty = posterior.log.logsumexp(*posterior.over)
            axes, (mine, total, literal) = align(factor, empty, scope.log(self.fallback))
            factor = Values(torch.where(total.isneginf(), literal, mine), axes)
        return step(flat, factor, "choice")


class LiteralListener(Listener):
    """L0(w | u) is proportional to P(w) times the meaning of u in w.

    Args:
        meaning: a :class:`Lexicon`; a literal speaker, which is inverted; a network with a ``vocabulary``, from tokens
            ``(row, position)`` and features ``(row, world, feature)`` to scores ``(row, world)``; or any function from
            a list of utterances and a list of worlds to an array ``(utterance, world)``.
        features: for a network or function, what turns a list of referents into feature vectors.
        scale: for a function, whether it returns a ``"probability"`` or a ``"log"`` score.
        prior, infers, channel: as for :class:`Listener`.
    """

    def __init__(
        self,
        meaning: Any,
        *,
        prior: Any = None,
        infers: Latents = None,
        channel: Any = None,
        features: Features | None = None,
        scale: str | None = None,
    ) -> None:
        if callable(meaning) and not isinstance(meaning, Agent):
            meaning = Scorer(meaning, features, scale)
        elif features is not None or scale is not None:
            raise ValueError("features and scale are for networks and functions. A lexicon has its own scale.")
        super().__init__(meaning, prior=prior, infers=infers, channel=channel)

    def _source(self, source: Any) -> Node:
        if isinstance(source, Agent | Table):
            return require(source, "speaker")
        return (
            source
            if isinstance(source, Scorer)
            else Meaning(source if isinstance(source, Lexicon) else Lexicon(source))
        )
