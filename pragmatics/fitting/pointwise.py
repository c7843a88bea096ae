"""What a fit keeps of each draw: its parameters, its predictions, and the likelihoods that LOO needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pragmatics.fitting.problem import Evaluation, Problem
from pragmatics.tables import logspace


@dataclass(frozen=True)
class Kept:
    """Arrays whose first dimensions count the draws.

    Attributes:
        sites: the value of each parameter.
        by_cell, by_person: the log-likelihood of one trial of each cell, and of all of each participant's.
        predicted: by role, what the response model is given ``(..., cell, k)``.
    """

    sites: dict[str, np.ndarray]
    by_cell: np.ndarray
    by_person: np.ndarray
    predicted: dict[str, np.ndarray]


def keep(problem: Problem, vectors: Tensor, chains: int) -> Kept:
    """For ``vectors (chain x draw, dimension)``, as arrays ``(chain, draw, ...)``."""
    parts = [_keep_batch(problem, each) for each in problem.evaluations(vectors)]

    def joined(arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(arrays).reshape(chains, len(vectors) // chains, *arrays[0].shape[1:])

    return Kept(
        sites={name: joined([part.sites[name] for part in parts]) for name in parts[0].sites},
        by_cell=joined([part.by_cell for part in parts]),
        by_person=joined([part.by_person for part in parts]),
        predicted={role: joined([part.predicted[role] for part in parts]) for role in parts[0].predicted},
    )


def _keep_batch(problem: Problem, evaluation: Evaluation) -> Kept:
    draws = evaluation.by_type.shape[2]
    people = problem.trials.people
    sites = {
        name: value.expand(draws, *problem.first.values[name].shape).numpy(force=True)
        for name, value in evaluation.sites.values.items()
    }
    joint = problem.joint(evaluation)
    by_person = logspace.logsumexp(joint, (0,))[0]
    by_cell = evaluation.by_type[0]
    types = torch.zeros(by_cell.shape, dtype=torch.long)
    if problem.types is not None and people is not None:
        # With the type summed out, a trial's likelihood is given the participant's other trials.
        share = problem.trials.counts.clamp(max=1).unsqueeze(1)
        others = _without_one(problem, evaluation, share)
        by_cell = (by_person[people] - logspace.logsumexp(others, (0,))[0]) / share
        type_probability = (joint - by_person).exp().permute(2, 1, 0)
        sites["type_probability"] = type_probability.numpy()
        types = torch.distributions.Categorical(type_probability).sample().T[people]
    predicted = {}
    for role, block in problem.trials.blocks.items():
        of_drawn_type = evaluation.predicted[role].take_along_dim(types[None, block.cells, :, None], 0)[0]
        predicted[role] = of_drawn_type.transpose(0, 1).float().numpy()
    return Kept(sites, by_cell.T.numpy(), by_person.T.numpy(), predicted)


def _without_one(problem: Problem, evaluation: Evaluation, share: Tensor) -> Tensor:
    """log P(type, the participant's trials but one of this cell), as ``(type, cell, draw)``."""
    people = problem.trials.people
    counts = problem.trials.counts.unsqueeze(1)
    by_type = evaluation.by_type
    assert people is not None

    def others(terms: Tensor) -> Tensor:
        totals = terms.new_zeros(len(terms), int(people.max()) + 1, terms.shape[2]).index_add(1, people, terms * counts)
        return totals[:, people] - terms * share

    ruled_out = others(by_type.isneginf().double()) > 1e-9
    return (others(logspace.finite_or_zero(by_type)) + evaluation.log_weights.unsqueeze(1)).masked_fill(
        ruled_out, logspace.IMPOSSIBLE
    )


def integrated(problem: Problem, vectors: Tensor) -> Tensor:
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
    total = torch.tensor(logspace.IMPOSSIBLE, dtype=torch.float64)
    moved = vectors.clone()
    for node, log_weight in zip(nodes, log_weights, strict=True):
        for name, offset in zip(problem.pooled, node, strict=True):
            moved[:, problem.sites[f"{name}_offset"].place] = offset
        own = torch.cat([logspace.logsumexp(problem.joint(each), (0,))[0].T for each in problem.evaluations(moved)])
        total = torch.logaddexp(total, own + log_weight)
    return total
