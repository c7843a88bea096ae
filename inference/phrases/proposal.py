"""Drawing the next phrase from a literal speaker."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pragmatics.inference import sequences
from pragmatics.inference.draws import Seeds, pick
from pragmatics.inference.networks import Traits, most_choices
from pragmatics.inference.sequences import Sequences, Started

LAST_RESORT = -1e30
"""The log weight of what is taken only if there is nothing else."""


@dataclass(frozen=True)
class Proposal:
    """A literal speaker that has read each game's target. The other attributes are as in :class:`Phrases`."""

    started: Started
    temperature: float
    ending: float
    seeds: Seeds

    def extend(self, given: Tensor, said: Tensor) -> Sequences:
        """One more phrase after the first ``said (game, draw)`` symbols of ``given (game, draw, position)``.

        The phrase's symbols are drawn, unless they are given too. The log-probabilities are the speaker's own.
        """
        model, shape = self.started.model, said.shape
        given = sequences.padded(given, most_choices(model), model.end).flatten(0, 1)
        said = said.flatten()
        cut_off = torch.zeros_like(said, dtype=torch.bool)

        def choose(position: int, log_probs: Tensor, nodes: Tensor, live: Tensor) -> Tensor:
            could_end = log_probs[nodes, model.end] >= math.log(self.ending)
            if position == model.max_length:
                cut_off[live] = ~could_end
                return torch.full_like(nodes, model.end)
            tempered = log_probs / self.temperature
            tempered[:, model.end] = LAST_RESORT
            uniforms = self.seeds.uniform(shape[1], nodes.device).flatten()[live]
            own = given[live, position]
            symbols = own.where(own != model.end, pick(tempered.log_softmax(-1), nodes, uniforms))
            return symbols.masked_fill(could_end & (position > said[live]), model.end)

        drawn = sequences.walk(self.started, self.started.rows.expand(shape).flatten(), most_choices(model), choose)
        tokens, log_probs = drawn.tokens.unflatten(0, shape), drawn.log_probs.view(shape)
        return Sequences(tokens, log_probs, cut_off.view(shape) if Traits.of(model).open_ended else None)
