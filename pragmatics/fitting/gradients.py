"""Whether a model's gradient can be trusted, which NUTS, SVI and MAP depend on."""

from __future__ import annotations

import warnings

import torch
from torch import Tensor

from pragmatics.fitting.problem import Problem

_POINTS = 3


def lost_gradients(problem: Problem) -> list[str]:
    """The parameters whose gradient differs from the slope that the model has when they are moved."""
    points = problem.likeliest(_POINTS)
    try:
        gradient = _gradient(problem, points)
    except RuntimeError as error:
        if "requires grad" not in str(error):  # NumPy refuses a tensor that has a gradient.
            raise
        return [name for name in problem.sites if name != "lapse"]
    lost = []
    for name, site in problem.sites.items():
        direction = torch.zeros(problem.dimensions, dtype=torch.float64)
        direction[site.place] = problem.scale[site.place] * torch.linspace(1, 0.5, site.shape.numel())
        coarse, fine = (_slope(problem, points, direction, step) for step in (1e-3, 1e-4))
        # Rounding, and a kink or a step nearby, show as a difference between the two slopes.
        tolerance = 10 * (coarse - fine).abs() + 0.01 * fine.abs() + 1e-4
        if ((gradient @ direction - fine).abs() > tolerance).sum() > len(points) / 2:
            lost.append(name)
    return lost


def _gradient(problem: Problem, points: Tensor) -> Tensor:
    points = points.clone().requires_grad_()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Converting a tensor|To copy construct")  # The caller says more.
        return torch.autograd.grad(problem.log_posterior(points).sum(), points)[0]


def _slope(problem: Problem, points: Tensor, direction: Tensor, step: float) -> Tensor:
    ahead, behind = problem.log_posterior(torch.cat([points + step * direction, points - step * direction])).chunk(2)
    return (ahead - behind) / (2 * step)
