"""Draws as an ArviZ object.

Beside ArviZ's own groups there are two of ours. ``distinct`` has the log-likelihood of each cell of identical trials,
which is all that LOO needs. ``agreement`` has the model's mean prediction beside people's mean response.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from pragmatics.fitting.arviz_versions import dithered
from pragmatics.fitting.blocks import Block
from pragmatics.fitting.observations import design
from pragmatics.fitting.per_trial import LogLikelihood, Predictive, RoleDraws
from pragmatics.fitting.pointwise import Kept, integrated, keep
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.stored import FORMAT
from pragmatics.fitting.trials import PARTICIPANT, Trials
from pragmatics.tables.display import label_text
from pragmatics.tables.labels import GAME

Coords = dict[str, Any]
_DRAWS = ("chain", "draw")


def groups(problem: Problem, vectors: Tensor, chains: int, seed: int) -> dict[str, xr.Dataset]:
    """The groups for ``vectors (chain x draw, dimension)``."""
    kept = keep(problem, vectors, chains)
    kept = replace(kept, by_cell=dithered(kept.by_cell), by_person=dithered(kept.by_person))
    trials = problem.trials
    rows = trials.expanded()
    coords: Coords = {"chain": np.arange(chains), "draw": np.arange(len(vectors) // chains)}
    by_trial: Coords = {"trial": np.arange(len(rows))}
    cells = rows["cell"].to_numpy()
    roles = []
    observed = np.empty(len(rows))
    for role, block in trials.blocks.items():
        own = np.flatnonzero((cells >= block.cells.start) & (cells < block.cells.stop))
        own_cells = cells[own] - block.cells.start
        roles.append(RoleDraws(block, kept.predicted[role], own, own_cells))
        observed[own] = block.as_numbers(block.observed.numpy()[own_cells], own_cells)
    log_likelihood = LogLikelihood(kept.by_cell, cells, rows["weight"].to_numpy())
    return {
        "posterior": _posterior(problem, kept, coords),
        "log_likelihood": xr.Dataset({"response": log_likelihood.variable()}, coords | by_trial),
        "posterior_predictive": xr.Dataset({"response": Predictive(roles, seed).variable()}, coords | by_trial),
        "observed_data": xr.Dataset({"response": ("trial", observed)}, by_trial),
        "constant_data": design(trials, rows, problem.asked),
        "distinct": _distinct(problem, vectors, kept, coords),
        "agreement": _agreement(trials, kept),
    }


def _people(trials: Trials) -> Coords:
    if trials.participants is None:
        return {}
    return {PARTICIPANT: [str(name) for name in trials.participants]}


def _distinct(problem: Problem, vectors: Tensor, kept: Kept, coords: Coords) -> xr.Dataset:
    trials = problem.trials
    variables = {"log_likelihood": ((*_DRAWS, "cell"), kept.by_cell), "count": ("cell", trials.counts.numpy())}
    distinct = xr.Dataset(variables, coords)
    if trials.people is not None:
        by_person = kept.by_person
        if problem.pooled:
            by_person = integrated(problem, vectors).numpy().reshape(by_person.shape)
        distinct = distinct.assign(participant_log_likelihood=((*_DRAWS, PARTICIPANT), by_person))
        distinct = distinct.assign_coords(_people(trials))
    described = trials.rows.filter(["role", GAME, "given", "choice", PARTICIPANT, "response", "count"])
    identity = pd.util.hash_pandas_object(described.astype(str), index=False)
    return distinct.assign_attrs(format=FORMAT, trials=hashlib.sha256(identity.to_numpy().tobytes()).hexdigest())


def _posterior(problem: Problem, kept: Kept, coords: Coords) -> xr.Dataset:
    named = {name: [PARTICIPANT] for each in problem.pooled for name in (each, f"{each}_offset")}
    labels = _people(problem.trials)
    if problem.types is not None:
        labels["type"] = [label_text(name) for name in problem.types]
        named["type_probability"] = [PARTICIPANT, "type"]
    variables = {}
    named = {name: ["type"] for name in problem.mixing} | named
    for name, values in kept.sites.items():
        dims = named.get(name) or [f"{name}_dim_{dim}" for dim in range(values.ndim - 2)]
        variables[name] = ((*_DRAWS, *dims), values)
    if not variables:  # ArviZ drops an empty group, so a model without parameters has its log-likelihood here.
        variables["lp"] = (_DRAWS, kept.by_person.sum(-1))
    used = {dim for dims, _ in variables.values() for dim in dims}
    return xr.Dataset(
        variables,
        coords | {dim: each for dim, each in labels.items() if dim in used},
        {"parameters": ",".join(problem.sites)},
    )


def _agreement(trials: Trials, kept: Kept) -> xr.Dataset:
    frames = []
    for role, block in trials.blocks.items():
        chains = torch.from_numpy(kept.predicted[role]).transpose(1, 2)
        expected = torch.stack([block.expected(chain).mean(1) for chain in chains]).mean(0)
        frames.append(_by_condition(block, expected, trials.counts[block.cells]).assign(role=role))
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
