"""The pragmatic speaker over utterances that are drawn whole from S0."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyro
import torch
from torch import Tensor

from pragmatics.agents.agent import Agent
from pragmatics.agents.binding import Anatomy, Candidates, on_axes, unnormalised
from pragmatics.agents.descriptions import Outcome
from pragmatics.agents.methods import Importance, Sampled
from pragmatics.agents.semantics import Generator
from pragmatics.agents.speakers import Speaker
from pragmatics.games import Games
from pragmatics.inference import sequences
from pragmatics.inference.scope import Node, Scope
from pragmatics.inference.support import Support
from pragmatics.tables import logspace


def draw(
    proposal: Generator, games: Games, samples: int, target_only: bool, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """``samples`` draws for each world, as tokens ``(game, draw, position)`` and their log-probabilities."""
    started = proposal.start(games, target_only)
    draws = sequences.sample(started, started.rows.repeat_interleave(samples, 1).flatten(), generator)
    return draws.tokens.view(len(games), -1, draws.tokens.shape[1]), draws.log_probs.view(len(games), -1)


def describe(speaker: Agent, anatomy: Anatomy, games: Games, method: Sampled, generator: torch.Generator) -> Outcome:
    """Weigh the distinct draws by the speaker, and for importance sampling also by count over proposal probability.

    A speaker below the top one must be normalised for every world. Draws then come from every world, and the proposal
    is the mixture of their S0s.
    """
    proposal, deep = anatomy.proposal, len(anatomy.speakers) > 1
    tokens, log_probs = draw(proposal, games, method.samples, not deep, generator)
    support = Support.of(tokens)
    candidates = Candidates.drawn(games, proposal, support.tokens, support.slots)
    log_proposal = log_probs.gather(1, support.first).unsqueeze(-1)
    known: dict[Node, Tensor] = {proposal: log_proposal} if proposal in anatomy.for_target and not deep else {}
    if deep:
        known[proposal] = candidates.score(proposal)
        log_proposal = logspace.logsumexp(known[proposal], (-1,)) - math.log(known[proposal].shape[-1])
    columns = {"count": support.counts, "first_draw": support.first}
    if not isinstance(method, Importance):
        return weigh(speaker, anatomy, candidates, known, columns)
    counts = support.counts.double()
    measure = counts.log().unsqueeze(-1) - logspace.finite_or_zero(log_proposal)
    outcome = weigh(speaker, anatomy, candidates, known, columns, measure)
    weight = logspace.normalise(outcome.log_weights, (-1,)).exp().to(counts.device) / counts.clamp(min=1)
    return Outcome(
        candidates, outcome.log_weights, outcome.columns | {"weight": weight}, 1 / (counts * weight**2).sum(1)
    )


def weigh(
    speaker: Agent,
    anatomy: Anatomy,
    candidates: Candidates,
    known: Mapping[Node, Tensor],
    columns: dict[str, Tensor],
    measure: Tensor | None = None,
) -> Outcome:
    """The speaker's distribution over ``candidates``, with the scores of its literal speaker and of its listener."""
    scope = Scope(candidates.bind(anatomy, known), measure=None if measure is None else candidates.values(measure))
    axes, scores = candidates.axes, {}
    if candidates.proposal is not None and candidates.proposal in scope.bound:
        scores["speaker_score"] = on_axes(scope.bound[candidates.proposal], axes)[..., 0]
    if not isinstance(speaker, Speaker):
        return Outcome(candidates, unnormalised(speaker, scope, axes), scores | columns)
    scope.evaluate([speaker.listener, speaker])
    weights = on_axes(speaker._table(scope).marginal("utterance").log, axes)[..., 0]
    scope.warn_if_imprecise(speaker, weights.dtype)
    listener = speaker.listener._table(scope).marginal("world").log
    if not speaker.chooses:
        scores["listener_score"] = on_axes(listener, axes)[..., 0]
    return Outcome(candidates, weights, scores | columns)


def require_one_level(anatomy: Anatomy, what: str) -> None:
    """Refuse a recursion in which the weight of an utterance depends on the other utterances."""
    if len(anatomy.speakers) > 1 or any(each._is_argmax() for each in anatomy.speakers):
        raise ValueError(
            f"{what} is for a speaker at depth 1 with a finite alpha. "
            "A deeper speaker needs normalisers over the whole "
            "language: use Importance(), which estimates them."
        )


def utterance_model(speaker: Agent, target: Any, distractors: Sequence[Any]) -> Callable[[], str]:
    """See :meth:`Agent.utterance_model`."""
    anatomy, games = Anatomy(speaker), Games.of(target, distractors)
    require_one_level(anatomy, "A model of one utterance")
    proposal = anatomy.proposal

    def model() -> str:
        if isinstance(proposal.network, torch.nn.Module):
            pyro.module("speaker", proposal.network)
        started = proposal.start(games, target_only=True)
        literal = sequences.Utterances(started, started.rows[0, 0])
        tokens = pyro.sample("utterance", literal)
        said = Candidates.drawn(games, proposal, tokens.view(1, -1), torch.zeros((1, 1), dtype=torch.long))
        scope = Scope(said.bind(anatomy, {}))
        drawn = on_axes(scope.bound[proposal], said.axes)[0, 0, 0]
        pyro.factor("utility", unnormalised(speaker, scope, said.axes)[0, 0] - drawn)
        return said.texts[0]

    return model
