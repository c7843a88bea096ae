"""Data sets from a model, for power and recovery studies."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pragmatics.files.tables import as_trials
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.responses import Bets
from pragmatics.runtime.devices import seeded
from pragmatics.tables.labels import GAME


def simulate(
    model: Any,
    design: pd.DataFrame | str | Path,
    parameters: Mapping[str, Any] | None = None,
    *,
    lapse: Any = 0.0,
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
    trials, generator = problem.trials, np.random.default_rng(seed)
    if (broken := trials.rows[trials.rows["count"] % 1 != 0]).size:
        raise trials.error(broken, "to simulate, the count must be a whole number.")
    rows, types = trials.expanded(), np.zeros(1, dtype=int)
    design = trials.as_given(rows).drop(columns="count", errors="ignore").assign(role=rows["role"])
    if problem.types is not None and trials.participants is not None:
        types = generator.choice(
            len(problem.types), len(trials.participants), p=evaluation.log_weights[:, 0].exp().numpy()
        )
        design["type"] = [problem.types[each] for each in types[rows["person"]]]
    parts, first = [], 0
    for role, block in trials.blocks.items():
        own, layout = rows[rows["role"] == role], block.layout
        cells = own["cell"].to_numpy() - first
        predicted = evaluation.predicted[role].numpy()[types[own["person"]] if problem.types else 0, cells, 0]
        drawn = layout.kind._sample(predicted, block.observed.numpy()[cells], generator).astype(float)
        first += len(block.choice)
        own = design.loc[own.index]
        if layout.kind.rated and layout.kind is not Bets:
            parts.append(own.assign(response=drawn[:, 0]))
            continue
        trial, option = (block.present.numpy()[cells] if layout.kind is Bets else drawn).nonzero()
        slots = layout.options.slots
        numbers = option if slots is None else slots.numpy()[block.positions[GAME].numpy()[cells[trial]], option]
        own = own.iloc[trial].assign(choice=np.fromiter(layout.options.names, dtype=object)[numbers])
        parts.append(own.assign(trial=own.index, response=drawn[trial, option]) if layout.kind is Bets else own)
    result = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    result.attrs = {"parameters": {name: value.tolist() for name, value in evaluation.sites.values.items()}}
    return result
