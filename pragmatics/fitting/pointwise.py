"""What a fit keeps of each draw: its parameters, its predictions, and the likelihoods that LOO needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pragmatics.fitting.on_trials import Evaluation, ModelOnTrials
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.trials import PARTICIPANT
from pragmatics.runtime.progress import track
from pragmatics.tables import logspace

_AFFORDABLE = 3e8  # The numbers that the integral over a regression's offsets may take, which is some seconds.


@dataclass(frozen=True)
class Kept:
    """Arrays whose first dimensions count the draws.

    Attributes:
        sites: the value of each parameter.
        by_unit, by_person: the log-likelihood of one trial of each unit, and of all of each participant's.
        type_probability: ``(..., type, owner)``.
        predicted: by role, what the response model is given ``(..., type, cell, k)``.
        expected: by role, the mean response ``(unit, k)`` over all the draws. Units of other roles have zeros.
    """

    sites: dict[str, np.ndarray]
    by_unit: np.ndarray
    by_person: np.ndarray
    type_probability: np.ndarray
    predicted: dict[str, np.ndarray]
    expected: dict[str, np.ndarray]

    def by_draw(self) -> list[np.ndarray]:
        """The arrays that count the draws."""
        return [*self.sites.values(), self.by_unit, self.by_person, self.type_probability, *self.predicted.values()]


def keep(problem: Problem, vectors: Tensor, chains: int, has_seen_responses: bool = True) -> Kept:
    """For ``vectors (chain x draw, dimension)``, as arrays ``(chain, draw, ...)``."""
    whole, start = None, 0
    for evaluation in problem.evaluations(vectors):
        part = _keep_batch(problem, evaluation, has_seen_responses)
        whole = whole or _room_for(part, chains, len(vectors) // chains)
        count = len(part.by_unit)
        for room, own in zip(whole.by_draw(), part.by_draw(), strict=True):
            room.reshape(len(vectors), *own.shape[1:])[start : start + count] = own
        for role, mean in part.expected.items():
            whole.expected[role] += mean * (count / len(vectors))
        start += count
    assert whole is not None
    return whole


def _room_for(part: Kept, chains: int, draws: int) -> Kept:
    """Arrays for all the draws. They are most of a large fit's memory, which joining its batches would double."""

    def room(array: np.ndarray) -> np.ndarray:
        return np.empty((chains, draws, *array.shape[1:]), array.dtype)

    return Kept(
        sites={name: room(array) for name, array in part.sites.items()},
        by_unit=room(part.by_unit),
        by_person=room(part.by_person),
        type_probability=room(part.type_probability),
        predicted={role: room(array) for role, array in part.predicted.items()},
        expected={role: np.zeros_like(mean) for role, mean in part.expected.items()},
    )


def _keep_batch(problem: Problem, evaluation: Evaluation, has_seen_responses: bool) -> Kept:
    likelihood = problem.model.likelihood
    by_type, log_weights = evaluation.by_type, evaluation.log_weights
    sites = {
        name: value.expand(by_type.shape[2], *problem.first.values[name].shape).numpy(force=True)
        for name, value in evaluation.sites.values.items()
    }
    if has_seen_responses:
        type_probability = likelihood.type_probability(by_type, log_weights)
    else:
        type_probability = likelihood.shares(log_weights).exp()
    predicted, expected = {}, {}
    for role, each in evaluation.predicted.items():
        predicted[role] = each.permute(2, 0, 1, 3).float().numpy()
        units, means = expected_by_unit(problem.model, evaluation, role, type_probability)
        expected[role] = np.zeros((len(likelihood.counts), means.shape[2]))
        expected[role][units] = means.mean(1).numpy()
    return Kept(
        sites,
        likelihood.by_unit(by_type, log_weights).T.numpy(),
        likelihood.by_person(by_type, log_weights).T.numpy(),
        type_probability.permute(2, 0, 1).numpy(),
        predicted,
        expected,
    )


def expected_by_unit(
    model: ModelOnTrials, evaluation: Evaluation, role: str, type_probability: Tensor
) -> tuple[np.ndarray, Tensor]:
    """The units of a role, and their mean responses ``(unit, draw, k)``, averaged over the types."""
    units, cells = evaluation.blocks[role].own(model.likelihood.cells.numpy())
    by_type = evaluation.expected(role)[:, cells]
    return units, (by_type * type_probability[:, model.likelihood.owners[units], :, None]).sum(0)


def by_participant(problem: Problem, vectors: Tensor, kept: Kept) -> np.ndarray | None:
    """Each participant's log-likelihood ``(chain, draw, participant)``, unless it is the sum of that of their trials.

    Their own offsets are integrated out. Leaving a participant out would otherwise leave those with no data, which
    importance sampling does badly.
    """
    model = problem.model
    offsets = [f"{name}_offset" for name in model.builder.pooled]
    of_regressions = [
        effects.site(term, "_offset")
        for effects in model.effects.values()
        for term in effects.terms
        if term.factor == PARTICIPANT
    ]
    if len(_nodes(problem, offsets + of_regressions)[0]) * len(vectors) * problem.size < _AFFORDABLE:
        offsets += of_regressions
    if offsets:
        return _integrated(problem, vectors, offsets).numpy().reshape(kept.by_person.shape)
    return kept.by_person if model.trials.by_participant else None


def _nodes(problem: Problem, offsets: list[str]) -> tuple[Tensor, Tensor]:
    """Points that stand for one participant's offsets, which are standard normal, and their log weights."""
    size = sum(problem.sites[name].shape[1:].numel() for name in offsets)
    if size <= 1:
        nodes = torch.linspace(-4.5, 4.5, 37, dtype=torch.float64)
        return nodes.unsqueeze(1), (-(nodes**2) / 2).log_softmax(0)
    nodes = torch.special.ndtri(torch.quasirandom.SobolEngine(size, scramble=True, seed=0).draw(256).double())
    return nodes, torch.zeros(len(nodes), dtype=torch.float64).log_softmax(0)


def _integrated(problem: Problem, vectors: Tensor, offsets: list[str]) -> Tensor:
    """``(draw, participant)``."""
    sites = [problem.sites[name] for name in offsets]
    by_person = problem.model.likelihood.by_person
    total = torch.tensor(logspace.IMPOSSIBLE, dtype=torch.float64)
    moved = vectors.clone()
    for node, log_weight in track(list(zip(*_nodes(problem, offsets), strict=True)), "Leaving participants out"):
        for site, own in zip(sites, node.split([site.shape[1:].numel() for site in sites]), strict=True):
            moved[:, site.place] = own.repeat(site.shape[0])
        at_node = torch.cat([by_person(each.by_type, each.log_weights).T for each in problem.evaluations(moved)])
        total = torch.logaddexp(total, at_node + log_weight)
    return total
