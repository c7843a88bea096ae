"""Draws as an ArviZ object.

Beside ArviZ's own groups there are two of ours. ``distinct`` has the log-likelihood of each cell of identical trials,
which is all that LOO needs. ``agreement`` has the model's mean prediction beside people's mean response.
"""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from pragmatics.fitting.arguments import noted
from pragmatics.fitting.arviz_versions import dithered
from pragmatics.fitting.blocks import Block
from pragmatics.fitting.mixture import TYPE
from pragmatics.fitting.observations import design, responses_of
from pragmatics.fitting.on_trials import ModelOnTrials
from pragmatics.fitting.per_trial import LogLikelihood, Predictive
from pragmatics.fitting.pointwise import Kept, by_participant, keep
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.stored import FORMAT
from pragmatics.fitting.trials import PARTICIPANT, Trials
from pragmatics.tables.display import label_text
from pragmatics.tables.indexing import summed_by
from pragmatics.tables.labels import GAME

Coords = dict[str, Any]
Groups = dict[str, xr.Dataset]
_DRAWS = ("chain", "draw")


def groups(problem: Problem, vectors: Tensor, chains: int, seed: int) -> Groups:
    """The groups for ``vectors (chain x draw, dimension)``."""
    kept = keep(problem, vectors, chains)
    coords: Coords = {"chain": np.arange(chains), "draw": np.arange(len(vectors) // chains)}
    of_trials = _of_trials(problem.model, kept, coords, seed)
    distinct, columns = _distinct(problem, vectors, kept, coords), of_trials["constant_data"]
    by_unit = distinct["log_likelihood"].to_numpy()
    by_trial = LogLikelihood(by_unit, columns["cell"].to_numpy(), columns["weight"].to_numpy())
    return {
        "posterior": _posterior(problem, kept, coords),
        "log_likelihood": xr.Dataset({"response": by_trial.variable()}, coords | dict(columns.coords)),
        **of_trials,
        "distinct": distinct,
        "agreement": _agreement(problem.model, kept),
    }


def from_prior(problem: Problem, vectors: Tensor, seed: int) -> Groups:
    """The groups that a predictive check reads, for draws of the prior."""
    kept = keep(problem, vectors, chains=1, has_seen_responses=False)
    return _of_trials(problem.model, kept, {}, seed)


def _of_trials(model: ModelOnTrials, kept: Kept, coords: Coords, seed: int) -> Groups:
    trials = model.trials
    rows = trials.expanded()
    units = model.likelihood.unit[trials.repeated()]
    by_trial: Coords = {"trial": np.arange(len(rows))}
    predictive = Predictive(model.workload.blocks, model.likelihood, units, kept.type_probability, kept.predicted, seed)
    return {
        "posterior_predictive": xr.Dataset({"response": predictive.variable()}, coords | by_trial),
        "observed_data": xr.Dataset({"response": ("trial", responses_of(trials, rows))}, by_trial),
        "constant_data": design(trials, rows, units, model.asked),
    }


def _people(trials: Trials) -> Coords:
    if trials.participants is None:
        return {}
    return {PARTICIPANT: [str(name) for name in trials.participants]}


def _distinct(problem: Problem, vectors: Tensor, kept: Kept, coords: Coords) -> xr.Dataset:
    trials = problem.trials
    variables = {
        "log_likelihood": ((*_DRAWS, "cell"), dithered(kept.by_unit, out=kept.by_unit)),
        "count": ("cell", problem.model.likelihood.counts.numpy()),
    }
    distinct = xr.Dataset(variables, coords)
    if (by_person := by_participant(problem, vectors, kept)) is not None:
        distinct = distinct.assign(participant_log_likelihood=((*_DRAWS, PARTICIPANT), dithered(by_person)))
        distinct = distinct.assign_coords(_people(trials))
    described = trials.rows.filter(["role", GAME, "given", "choice", PARTICIPANT, "response", "count"])
    identity = pd.util.hash_pandas_object(described.astype(str), index=False)
    digest = hashlib.sha256(identity.to_numpy().tobytes()).hexdigest()
    return distinct.assign_attrs(format=FORMAT, trials=digest, arguments=noted(problem.model))


def _posterior(problem: Problem, kept: Kept, coords: Coords) -> xr.Dataset:
    model, sites = problem.model, dict(kept.sites)
    people = _people(problem.trials)
    types = {TYPE: [label_text(name) for name in model.types or ()]}
    named = dict.fromkeys(model.mixing, types)
    named |= {name: people for each in model.builder.pooled for name in (each, f"{each}_offset")}
    if model.one_type_each:
        sites["type_probability"] = kept.type_probability.swapaxes(2, 3)
        named["type_probability"] = people | types
    labels = {dim: each for dims in named.values() for dim, each in dims.items()}
    for effects in model.effects.values():
        for name, dims in effects.dims():
            # Two regressions share a dimension, unless they act on different trials and so have other labels.
            named[name] = {
                dim if labels.get(dim, each) == each else f"{effects.name}_{dim}": each for dim, each in dims.items()
            }
            labels |= named[name]
    variables = {}
    for name, values in sites.items():
        if problem.reported(name) == name:
            own = named.get(name) or [f"{name}_dim_{dim}" for dim in range(values.ndim - 2)]
            variables[name] = ((*_DRAWS, *own), values)
    if not variables:  # ArviZ drops an empty group, so a model without parameters has its log-likelihood here.
        variables["lp"] = (_DRAWS, dithered(kept.by_person).sum(-1))
    return xr.Dataset(variables, coords | labels, {"parameters": ",".join(map(problem.reported, problem.sites))})


def _agreement(model: ModelOnTrials, kept: Kept) -> xr.Dataset:
    trials, frames = model.trials, []
    for role, block in trials.blocks.items():
        rows, cells = block.own(trials.rows["cell"].to_numpy())
        counts = torch.tensor(trials.rows["count"].to_numpy()[rows])
        weighted = torch.from_numpy(kept.expected[role][model.likelihood.unit[rows]]) * counts.unsqueeze(1)
        totals = summed_by(weighted, 0, torch.tensor(cells), len(block.choice))
        of_cells = trials.counts[block.cells]
        frames.append(_by_condition(block, totals / of_cells.unsqueeze(1), of_cells).assign(role=role))
    frame = pd.concat(frames, ignore_index=True)
    return xr.Dataset(
        {
            name: ("point", frame[name].to_numpy(dtype=object if name in ("role", "condition", "option") else float))
            for name in frame
        }
    )


def _by_condition(block: Block, predicted: Tensor, counts: Tensor) -> pd.DataFrame:
    """Means over the trials that differ only in their participant and response."""
    layout = block.layout
    observed = block.shares(block.observed.unsqueeze(1)).squeeze(1)
    cell, column, option = block.points()
    axes = [axis for axis in block.positions if axis != PARTICIPANT]
    parts = [block.label_texts(layout.given[axis], block.positions[axis][cell], cell) for axis in axes]
    frame = pd.DataFrame({
        "condition": [" / ".join(each) for each in zip(*parts, strict=True)] if parts else "",
        "option": block.label_texts(layout.options, option, cell),
        "n": counts[cell].numpy(),
        "people": (observed[cell, column] * counts[cell]).numpy(),
        "model": (predicted[cell, column] * counts[cell]).numpy(),
    }).groupby(["condition", "option"], sort=False, as_index=False).sum()  # fmt: skip
    return frame.assign(people=frame["people"] / frame["n"], model=frame["model"] / frame["n"])
