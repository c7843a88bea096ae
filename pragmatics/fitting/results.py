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

from pragmatics.fitting.arviz_versions import dithered
from pragmatics.fitting.observations import design, label_texts
from pragmatics.fitting.per_trial import LogLikelihood, Predictions, Predictive
from pragmatics.fitting.problem import Evaluation, Problem
from pragmatics.fitting.responses import Bets
from pragmatics.fitting.trials import PARTICIPANT, Block
from pragmatics.tables import logspace
from pragmatics.tables.display import label_text
from pragmatics.tables.labels import GAME

FORMAT = 1
_DRAWS = ("chain", "draw")


def groups(problem: Problem, vectors: Tensor, chains: int, seed: int) -> dict[str, xr.Dataset]:
    """The groups for ``vectors (chain x draw, dimension)``."""
    parts = [_per_draw(problem, each) for each in problem.evaluations(vectors)]
    found = {key: torch.cat([part[key] for part in parts]).unflatten(0, (chains, -1)).numpy() for key in parts[0]}
    found |= {(name, ""): dithered(found[name, ""]) for name in ("cells", "people")}
    trials, rows = problem.trials, problem.trials.expanded()
    coords: dict[str, Any] = {"chain": np.arange(chains), "draw": np.arange(len(vectors) // chains)}
    people = {} if trials.participants is None else {PARTICIPANT: [str(name) for name in trials.participants]}
    distinct = xr.Dataset(
        {"log_likelihood": ((*_DRAWS, "cell"), found["cells", ""]), "count": ("cell", trials.counts.numpy())}, coords
    )
    if trials.people is not None:
        whole = (
            _integrated(problem, vectors).unflatten(0, (chains, -1)).numpy() if problem.pooled else found["people", ""]
        )
        distinct = distinct.assign(participant_log_likelihood=((*_DRAWS, PARTICIPANT), whole)).assign_coords(people)
    cells, roles, first, observed = rows["cell"].to_numpy(), [], 0, np.empty(len(rows))
    for role, block in trials.blocks.items():
        own = np.flatnonzero((cells >= first) & (cells < first + len(block.choice)))
        roles.append(
            Predictions(
                block.layout.kind,
                found["predicted", role],
                block.observed.numpy(),
                block.choice.numpy(),
                own,
                cells[own] - first,
            )
        )
        observed[own] = roles[-1].number(roles[-1].observed[roles[-1].cells])
        first += len(block.choice)
    by_trial = {"trial": np.arange(len(rows))}
    described = [name for name in ("role", GAME, "given", "choice", PARTICIPANT) if name in rows]
    identity = pd.util.hash_pandas_object(
        trials.rows.filter([*described, "response", "count"]).astype(str), index=False
    )
    return {
        "posterior": _posterior(problem, found, coords, people),
        "log_likelihood": xr.Dataset(
            {"response": LogLikelihood(found["cells", ""], cells, rows["weight"].to_numpy()).variable()},
            coords | by_trial,
        ),
        "posterior_predictive": xr.Dataset({"response": Predictive(roles, seed).variable()}, coords | by_trial),
        "observed_data": xr.Dataset({"response": ("trial", observed)}, by_trial),
        "constant_data": design(trials, rows, problem.asked),
        "distinct": distinct.assign_attrs(
            format=FORMAT, trials=hashlib.sha256(identity.to_numpy().tobytes()).hexdigest()
        ),
        "agreement": _agreement(problem, found),
    }


def _per_draw(problem: Problem, evaluation: Evaluation) -> dict[tuple[str, str], Tensor]:
    """All that is kept of an evaluation, with draws first."""
    draws, people = evaluation.by_type.shape[2], problem.trials.people
    shapes = {name: value.shape for name, value in problem.first.values.items()}
    kept = {
        ("site", name): value.detach().cpu().expand(draws, *shapes[name])
        for name, value in evaluation.sites.values.items()
    }
    joint = problem.joint(evaluation)
    total = logspace.logsumexp(joint, (0,))[0]
    cells, types = evaluation.by_type[0], torch.zeros(evaluation.by_type.shape[1:], dtype=torch.long)
    if problem.types is not None and people is not None:
        # With the type summed out, a trial's likelihood is given the participant's other trials.
        share = problem.trials.counts.clamp(max=1).unsqueeze(1)
        others = _without_one(problem, evaluation, share)
        cells = (total[people] - logspace.logsumexp(others, (0,))[0]) / share
        kept["site", "type_probability"] = (joint - total).exp().permute(2, 1, 0)
        types = torch.distributions.Categorical(kept["site", "type_probability"]).sample().T[people]
    kept["cells", ""], kept["people", ""], first = cells.T, total.T, 0
    for role, predicted in evaluation.predicted.items():
        own = types[first : first + predicted.shape[1]]
        kept["predicted", role] = predicted.take_along_dim(own[None, ..., None], 0)[0].transpose(0, 1).float()
        first += predicted.shape[1]
    return kept


def _without_one(problem: Problem, evaluation: Evaluation, share: Tensor) -> Tensor:
    """log P(type, the participant's trials but one of this cell), as ``(type, cell, draw)``."""
    people, counts, by_type = problem.trials.people, problem.trials.counts.unsqueeze(1), evaluation.by_type
    assert people is not None

    def others(terms: Tensor) -> Tensor:
        totals = terms.new_zeros(len(terms), int(people.max()) + 1, terms.shape[2]).index_add(1, people, terms * counts)
        return totals[:, people] - terms * share

    ruled_out = others(by_type.isneginf().double()) > 1e-9
    return (others(logspace.finite_or_zero(by_type)) + evaluation.log_weights.unsqueeze(1)).masked_fill(
        ruled_out, logspace.IMPOSSIBLE
    )


def _integrated(problem: Problem, vectors: Tensor) -> Tensor:
    """Each participant's log-likelihood ``(draw, participant)``, with their own offsets integrated out.

    Leaving a participant out would otherwise leave those offsets with no data, which importance sampling cannot do.
    """
    if len(problem.pooled) == 1:
        nodes = torch.linspace(-4.5, 4.5, 37, dtype=torch.float64).unsqueeze(1)
        log_weights = (-(nodes[:, 0] ** 2) / 2).log_softmax(0)
    else:
        nodes = torch.special.ndtri(
            torch.quasirandom.SobolEngine(len(problem.pooled), scramble=True, seed=0).draw(256).double()
        )
        log_weights = torch.zeros(len(nodes), dtype=torch.float64).log_softmax(0)
    total, moved = torch.tensor(logspace.IMPOSSIBLE, dtype=torch.float64), vectors.clone()
    for node, log_weight in zip(nodes, log_weights, strict=True):
        for name, offset in zip(problem.pooled, node, strict=True):
            moved[:, problem.sites[f"{name}_offset"].place] = offset
        own = torch.cat([logspace.logsumexp(problem.joint(each), (0,))[0].T for each in problem.evaluations(moved)])
        total = torch.logaddexp(total, own + log_weight)
    return total


def _posterior(
    problem: Problem, found: dict[tuple[str, str], np.ndarray], coords: dict[str, Any], people: dict[str, Any]
) -> xr.Dataset:
    named = {name: [PARTICIPANT] for each in problem.pooled for name in (each, f"{each}_offset")}
    labels = dict(people)
    if problem.types is not None:
        labels["type"] = [label_text(name) for name in problem.types]
        named["type_probability"] = [PARTICIPANT, "type"]
    variables = {}
    for (kind, name), values in found.items():
        if kind == "site":
            dims = named.get(name) or [f"{name}_dim_{dim}" for dim in range(values.ndim - 2)]
            if name not in named and name in problem.mixing:
                dims = ["type"]
            variables[name] = ((*_DRAWS, *dims), values)
    if not variables:  # ArviZ drops an empty group, so a model without parameters has its log-likelihood here.
        variables["lp"] = (_DRAWS, found["people", ""].sum(-1))
    used = {dim for dims, _ in variables.values() for dim in dims}
    return xr.Dataset(
        variables,
        coords | {dim: each for dim, each in labels.items() if dim in used},
        {"parameters": ",".join(problem.sites)},
    )


def _agreement(problem: Problem, found: dict[tuple[str, str], np.ndarray]) -> xr.Dataset:
    frames, first = [], 0
    for role, block in problem.trials.blocks.items():
        counts = problem.trials.counts[first : first + len(block.choice)]
        means = sum(
            block.layout.kind._mean(torch.from_numpy(chain)).mean(0).double() for chain in found["predicted", role]
        )
        frames.append(_by_condition(block, means / len(found["predicted", role]), counts).assign(role=role))
        first += len(block.choice)
    frame = pd.concat(frames, ignore_index=True)
    return xr.Dataset(
        {
            name: ("point", frame[name].to_numpy(dtype=object if name in ("role", "condition", "option") else float))
            for name in frame
        }
    )


def _by_condition(block: Block, predicted: Any, counts: Tensor) -> pd.DataFrame:
    """Means over the trials that differ only in their participant and response."""
    layout, observed = block.layout, block.observed
    if observed.shape[1] == 1 and layout.kind.rated and layout.kind is not Bets:
        cell, column, option = torch.arange(len(counts)), torch.zeros_like(block.choice), block.choice
    else:
        cell, column = block.present.nonzero().T
        option, observed = column, observed / observed.sum(1, keepdim=True)
    axes = [axis for axis in block.positions if axis != PARTICIPANT]
    parts = [label_texts(block, layout.given[axis], block.positions[axis][cell], cell) for axis in axes]
    frame = pd.DataFrame({
        "condition": [" / ".join(each) for each in zip(*parts, strict=True)] if parts else "",
        "option": label_texts(block, layout.options, option, cell),
        "n": counts[cell].numpy(),
        "people": (observed[cell, column] * counts[cell]).numpy(),
        "model": (predicted[cell, column] * counts[cell]).numpy(),
    }).groupby(["condition", "option"], sort=False, as_index=False).sum()  # fmt: skip
    return frame.assign(people=frame["people"] / frame["n"], model=frame["model"] / frame["n"])
