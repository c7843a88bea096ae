"""What one model expects of some candidate trials, at draws of its parameters from their prior."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyro
import torch
from torch import Tensor

from pragmatics.fitting.blocks import Block
from pragmatics.fitting.mixture import Model
from pragmatics.fitting.on_trials import check_padding
from pragmatics.fitting.parameters import Prior
from pragmatics.fitting.problem import Problem
from pragmatics.runtime.devices import seeded
from pragmatics.tables.memory import check_fits


@dataclass(frozen=True)
class Forecast:
    """A model's distribution of the response to one trial, at each draw.

    Attributes:
        cell: the trial's place in the ``block``.
        predicted: ``(draw, k)``, as :class:`Block` describes it.
    """

    block: Block
    cell: int
    predicted: Tensor

    def sample(self, repeats: int, generator: np.random.Generator) -> np.ndarray:
        """Responses ``(draw * repeats, ...)``, in which those of one draw are together."""
        predicted = self.predicted.repeat_interleave(repeats, 0)
        return self.block.sample(predicted, np.full(len(predicted), self.cell), generator)

    def log_likelihood(self, responses: np.ndarray) -> np.ndarray:
        """``(response, draw)``."""
        predicted = self.predicted.expand(len(responses), -1, -1)
        distribution = self.block.distribution(predicted, np.full(len(responses), self.cell))
        with pyro.validation_enabled(False):
            return distribution.log_prob(torch.from_numpy(responses).unsqueeze(1)).numpy()


def forecasts(
    model: Model, candidates: pd.DataFrame, priors: Mapping[str, Prior], lapse: Prior, draws: int, seed: int
) -> list[Forecast]:
    """One for each row. Models with the same priors get the same draws, so that chance does not set them apart."""
    with seeded(seed), torch.no_grad():
        problem = Problem(model, candidates, priors, lapse, observed=False)
        if problem.model.types is not None:
            raise ValueError("A design cannot be chosen for a Mixture. Give its types as the models to tell apart.")
        blocks = problem.trials.blocks
        if divided := [block.layout.kind.__name__ for block in blocks.values() if block.layout.kind.divided]:
            raise ValueError(f"A design cannot be chosen for {divided[0]}, since one trial takes several rows.")
        vectors = problem.draw_from_prior(draws)
        problem.check_batching()
        first = next(problem.evaluations(vectors[:1]))
        check_padding(first)
        size = sum(each.numel() for each in first.predicted.values())
        check_fits({"draws": draws, "predictions": size}, torch.device("cpu"))
        batches = [evaluation.predicted for evaluation in problem.evaluations(vectors)]
    predicted = {role: torch.cat([batch[role][0] for batch in batches], 1) for role in blocks}
    rows = problem.trials.rows
    places = [(role, cell - blocks[role].cells.start) for role, cell in zip(rows["role"], rows["cell"], strict=True)]
    return [Forecast(blocks[role], cell, predicted[role][cell]) for role, cell in places]
