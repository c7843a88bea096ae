"""Data sets from a model, for power and recovery studies."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

from pragmatics.files.tables import TrialData, as_trials
from pragmatics.fitting.mixture import Model
from pragmatics.fitting.parameters import Prior
from pragmatics.fitting.problem import Problem
from pragmatics.runtime.devices import seeded


def simulate(
    model: Model,
    design: TrialData,
    parameters: Mapping[str, Prior] | None = None,
    *,
    lapse: Prior = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulated trials, one a row, which :func:`fit` takes as they are.

    Args:
        model: as for :func:`fit`.
        design: a table or file of trials without their outcome. ``count`` repeats a row. For bets, the rows'
            ``response`` must still add up to the number of chips.
        parameters: for each of the model's arguments, a value, or a prior to draw it from. What was drawn is in the
            result's ``attrs["parameters"]``. With a :class:`Mixture`, each participant's type is the column ``type``.
    """
    with seeded(seed), torch.no_grad():
        problem = Problem(model, as_trials(design, observed=False), parameters or {}, lapse, observed=False)
        evaluation = problem.evaluate(problem.draw_from_prior(1)[0])
    problem.check_padding(evaluation)
    trials = problem.trials
    generator = np.random.default_rng(seed)
    if (broken := trials.rows[trials.rows["count"] % 1 != 0]).size:
        raise trials.error(broken, "to simulate, the count must be a whole number.")
    rows = trials.expanded()
    types = np.zeros(1, dtype=int)
    design = trials.as_given(rows).drop(columns="count", errors="ignore").assign(role=rows["role"])
    if problem.types is not None and trials.participants is not None:
        types = generator.choice(
            len(problem.types), len(trials.participants), p=evaluation.log_weights[:, 0].exp().numpy()
        )
        design["type"] = [problem.types[each] for each in types[rows["person"]]]
    parts = []
    for role, block in trials.blocks.items():
        own = rows[rows["role"] == role]
        cells = own["cell"].to_numpy() - block.cells.start
        own_types = types[own["person"]] if problem.types else 0
        predicted = torch.from_numpy(evaluation.predicted[role].numpy()[own_types, cells, 0])
        responses = block.sample(predicted, cells, generator)
        parts.append(block.as_rows(design.loc[own.index], responses, cells))
    result = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    result.attrs = {"parameters": {name: value.tolist() for name, value in evaluation.sites.values.items()}}
    return result
