"""A speaker with neural semantics, as a search sees it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from torch import Tensor

from pragmatics.games import Games
from pragmatics.inference import sequences
from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.candidates import (
    Candidates,
    Outcome,
    axes_of,
    bind,
    labelled,
    on_axes,
    said_by,
    scores_of,
    unnormalised,
)
from pragmatics.inference.draws import Seeds
from pragmatics.inference.level import Level, table_of
from pragmatics.inference.scope import Scope
from pragmatics.inference.semantics import SpeakerNetwork
from pragmatics.inference.support import Support
from pragmatics.tables import logspace


@dataclass(frozen=True)
class Sample:
    """The distinct utterances among some draws. Each tensor is ``(game, slot)``.

    Attributes:
        counts: how often each was drawn.
        first_draw: the number of the draw at which it first came up.
        log_proposal: its log-probability in one draw.
    """

    candidates: Candidates
    counts: Tensor
    first_draw: Tensor
    log_proposal: Tensor


class NeuralSpeaker:
    """What a :class:`Method` can ask of the speaker that it searches for.

    Attributes:
        depth: how many pragmatic speakers its recursion has. It is 0 for a literal speaker.
    """

    def __init__(self, agent: Level) -> None:
        self._anatomy = Anatomy(agent)
        self.depth = len(self._anatomy.speakers)

    def draw(self, games: Games, samples: int, seeds: Seeds) -> Sample:
        """``samples`` utterances for each target, from the literal speaker.

        A speaker below the top one must be normalised for every world. So beyond depth 1 there are as many draws for
        each distractor, and the proposal is the mixture of their literal speakers.
        """
        proposal, every_world = self._anatomy.proposal, self.depth > 1
        tokens, log_probs = draw_tokens(proposal, games, samples, seeds, target_only=not every_world)
        support = Support.of(tokens)
        candidates = said_by(proposal, games, support.tokens, support.slots)
        if every_world:
            scores = scores_of(proposal, candidates)
            log_proposal = logspace.logsumexp(scores, (-1,))[..., 0] - math.log(scores.shape[-1])
        else:
            log_proposal = log_probs.gather(1, support.first)
            scores = log_proposal.unsqueeze(-1)
        if every_world or proposal in self._anatomy.for_target:
            candidates = replace(candidates, _known={proposal: scores})
        return Sample(candidates, support.counts, support.first, log_proposal)

    def weigh(self, candidates: Candidates, log_measure: Tensor | None = None) -> Outcome:
        """The speaker's distribution for the target, if the language had only these utterances.

        ``log_measure (game, slot)`` is added to every speaker's log prior, as the weights of an importance sample are.
        The columns are ``speaker_score``, log S0(u | target), and ``listener_score``, log L(target | u).
        """
        speaker, axes = self._anatomy.top, axes_of(candidates)
        measure = None if log_measure is None else labelled(log_measure.unsqueeze(-1), axes)
        scope = Scope(bind(self._anatomy, candidates, axes), measure=measure)
        columns = {}
        if candidates._author is not None and candidates._author in scope.bound:
            columns["speaker_score"] = on_axes(scope.bound[candidates._author], axes)[..., 0]
        if (listener := speaker._addressee()) is None:
            return Outcome(candidates, unnormalised(speaker, scope, axes), columns)
        scope.evaluate([listener, speaker])
        scope.warn_if_imprecise(speaker)
        spoken = table_of(speaker, scope)
        log_probs = on_axes(spoken.marginal("utterance").log, axes)[..., 0]
        if spoken.over == ("utterance",):  # Otherwise the listener depends on what else the speaker chooses.
            columns["listener_score"] = on_axes(table_of(listener, scope).marginal("world").log, axes)[..., 0]
        return Outcome(candidates, log_probs, columns)


def draw_tokens(
    proposal: SpeakerNetwork, games: Games, samples: int, seeds: Seeds, target_only: bool
) -> tuple[Tensor, Tensor]:
    """``samples`` draws for each world, as tokens ``(game, draw, position)`` and their log-probabilities."""
    started = proposal.start(games, target_only)
    drawn = sequences.sample(started, started.rows.repeat_interleave(samples, 1).flatten(), seeds)
    return drawn.tokens.unflatten(0, (len(games), -1)), drawn.log_probs.view(len(games), -1)
