"""What the trials can say of each parameter, found by moving it and watching the predictions."""

from __future__ import annotations

import torch
from torch import Tensor

from pragmatics.fitting.parameters import Site
from pragmatics.fitting.problem import Problem

_MOST_DIMENSIONS = 24
_STEP, _ROUNDING = 1e-4, 1e-12


def idle(problem: Problem) -> list[str]:
    """The parameters that change no prediction, anywhere in their prior."""
    return [name for name, site in _own_sites(problem).items() if _is_idle(problem, site.place)]


def idle_levels(problem: Problem) -> list[str]:
    """The same of a regression's effects of single levels, as in ``alpha_condition[filler]``."""
    found = []
    for effects in problem.model.effects.values():
        for term in effects.terms:
            if term.levels is None or (site := _own_sites(problem).get(effects.site(term))) is None:
                continue
            size = site.shape[1:].numel()
            for level, start in zip(term.levels, range(site.place.start, site.place.stop, size), strict=True):
                if _is_idle(problem, slice(start, start + size)) and not _is_idle(problem, site.place):
                    found.append(f"{effects.site(term)}[{level}]")
    return found


def _is_idle(problem: Problem, place: slice) -> bool:
    by_size = problem.prior_draws[:, place.start].argsort()
    spread = problem.prior_draws[by_size[torch.linspace(0, len(by_size) - 1, 5).long()], place]
    points = problem.likeliest(2).repeat_interleave(len(spread), 0)
    points[:, place] = spread.repeat(len(points) // len(spread), 1)
    predictions = _predictions(problem, points).unflatten(0, (-1, len(spread)))
    return not (predictions.diff(dim=1).abs() > _ROUNDING).any()


def stepped(problem: Problem) -> list[str]:
    """The parameters that change the predictions only in steps, as a threshold does."""
    points = problem.likeliest(3)
    without_effect = idle(problem)
    found = []
    for name, site in _own_sites(problem).items():
        moved = points.clone()
        moved[:, site.place] += _STEP * problem.scale[site.place] * torch.linspace(1, 0.5, site.shape.numel())
        changes = (_predictions(problem, moved) != _predictions(problem, points)).any(1)
        if name not in without_effect and changes.sum() < len(points) / 2:
            found.append(name)
    return found


def tangled(problem: Problem, vectors: Tensor) -> list[str]:
    """The parameters that can be traded against each other without changing a prediction, at the first few draws."""
    owners = {
        dim: name for name, site in _own_sites(problem).items() for dim in range(site.place.start, site.place.stop)
    }
    if not 1 < len(owners) <= _MOST_DIMENSIONS:
        return []
    steps = torch.diag(_STEP * problem.scale)[list(owners)]
    involved = torch.ones(len(owners), dtype=torch.bool)
    for vector in vectors[:3]:
        jacobian = _predictions(problem, vector + steps) - _predictions(problem, vector - steps)
        moves = jacobian.abs().amax(1) > _ROUNDING
        directions = torch.nn.functional.normalize(jacobian[moves], eps=1e-300)
        lengths, axes = torch.linalg.eigh(directions @ directions.T)
        involved[~moves] = False
        involved[moves] &= (axes[:, lengths < 1e-8].abs() > 0.05).any(1)
    return list(dict.fromkeys(name for name, caught in zip(owners.values(), involved, strict=True) if caught))


def _own_sites(problem: Problem) -> dict[str, Site]:
    return {name: site for name, site in problem.sites.items() if name not in problem.group_sites}


def _predictions(problem: Problem, vectors: Tensor) -> Tensor:
    """All that the model predicts, as ``(vector, number)``."""
    return torch.cat([each.numbers() for each in problem.evaluations(vectors)])
