"""Plain warnings about a fit."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from pragmatics.fitting import arviz_versions
from pragmatics.fitting.problem import Problem
from pragmatics.inference.labels import listing

BAD_PARETO_K = 0.7
HIGH_RHAT = 1.01
_MOST_DIMENSIONS = 12


def chain_complaints(posterior: xr.Dataset, names: list[str], diverging: Tensor) -> Iterator[str]:
    """Divergences and a high R-hat."""
    if diverging.any():
        yield (
            f"{int(diverging.sum())} of {diverging.numel()} NUTS transitions diverged, "
            "so the draws may be biased. Tighten the priors, or raise warmup."
        )
    if len(diverging) > 1 and (
        high := {name: value for name, value in arviz_versions.rhat(posterior[names]).items() if not value <= HIGH_RHAT}
    ):
        yield (
            f"The chains disagree: R-hat is up to {max(high.values()):.3f} for {listing(high)}. Raise draws and warmup."
        )


def pareto_complaint(shapes: np.ndarray, unit: str) -> list[str]:
    """Pareto k too high for PSIS."""
    if not (bad := int((~(shapes <= BAD_PARETO_K)).sum())):
        return []
    return [
        (
            f"The Pareto k is above {BAD_PARETO_K} for {bad} distinct {unit}s, "
            "which sway the fit too much for its ELPD to be reliable."
        )
    ]


def edge_complaints(problem: Problem, vectors: Tensor, prior: Tensor) -> Iterator[str]:
    """A posterior that is pressed against a bound of its prior, or lies beyond it."""
    for name, site in problem.sites.items():
        if site.shape:
            continue
        own, drawn = vectors[:, site.place], prior[:, site.place]
        if hasattr(site.support, "upper_bound") and hasattr(site.support, "lower_bound"):
            # 3.9 is the logit of the last 2% of the interval. A rate near 0 is no surprise.
            rate = site.support.lower_bound == 0 and site.support.upper_bound <= 1
            sides = [(own > 3.9, drawn > 3.9), *([] if rate else [(own < -3.9, drawn < -3.9)])]
            pressed = any(after.double().mean() > 0.1 + 2 * before.double().mean() for after, before in sides)
        else:
            pressed = not drawn.min() <= own.median() <= drawn.max()
        if pressed:
            yield f"The posterior of '{name}' is at the edge of its prior, and so of its grid. Widen the prior."


def unidentified(problem: Problem, vectors: Tensor) -> tuple[list[str], list[str]]:
    """The parameters that change no prediction, and those that can be traded against each other without changing one.

    Both come from the Jacobian of the predictions at a few draws.
    """
    owners = [(name, dim) for name, site in problem.sites.items() for dim in range(site.place.start, site.place.stop)]
    owners = [(name, dim) for name, dim in owners if not any(name.startswith(f"{each}_") for each in problem.pooled)]
    if not 0 < len(owners) <= _MOST_DIMENSIONS:
        return [], []
    steps = 1e-4 * torch.eye(problem.dimensions, dtype=torch.float64)[[dim for _, dim in owners]]

    def outputs(points: Tensor) -> Tensor:
        parts = []
        for each in problem.evaluations(points):
            means = [
                problem.trials.blocks[role].layout.kind._mean(predicted).transpose(2, 3).flatten(0, 2)
                for role, predicted in each.predicted.items()
            ]
            parts.append(torch.cat([*means, each.by_type.exp().flatten(0, 1), each.log_weights.exp()]).T)
        return torch.cat(parts)

    jacobians = [outputs(vector + steps) - outputs(vector - steps) for vector in vectors[:3]]
    active = torch.stack([jacobian.abs().amax(1) > 1e-14 for jacobian in jacobians]).any(0)
    idle = [
        name
        for name in dict(owners)
        if not any(moves for (owner, _), moves in zip(owners, active, strict=True) if owner == name)
    ]
    tangled = None
    for jacobian in jacobians if active.sum() > 1 else []:
        directions = torch.nn.functional.normalize(jacobian[active], eps=1e-300)
        values, axes = torch.linalg.eigh(directions @ directions.T)
        involved = (axes[:, values < 1e-8].abs() > 0.05).any(1)
        tangled = involved if tangled is None else tangled & involved
    names = [name for (name, _), moves in zip(owners, active, strict=True) if moves]
    return idle, [] if tangled is None else list(
        dict.fromkeys(name for name, caught in zip(names, tangled, strict=True) if caught)
    )
