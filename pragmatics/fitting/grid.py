"""Draws and the marginal likelihood by quadrature."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.distributions import biject_to

from pragmatics.fitting.problem import Problem
from pragmatics.fitting.resampling import resample, too_few
from pragmatics.fitting.sampler import Budget, Draws, Ranges
from pragmatics.tables import logspace

GRID_POINTS = {1: 200, 2: 48, 3: 24, 4: 16}
_NEGLIGIBLE = 14.0  # Grid points this many nats below the peak have no say in the grid's extent.


def limits_within(problem: Problem, ranges: Ranges) -> Tensor:
    """The lowest and the highest vector that the user's ranges allow."""
    limits = problem.limits.clone()
    for name, (low, high) in ranges.items():
        site = problem.sites[name]
        ends = torch.tensor([low, high], dtype=torch.float64)
        lowest = -math.inf if site.lower_bound is None else site.lower_bound
        if site.shape or not (lowest <= low < high and site.support.check(ends[1:]).all()):
            raise ValueError(
                f"The range of '{name}' must be (low, high), within the support of its prior, for a single number."
            )
        free = biject_to(site.support).inv(ends).unsqueeze(1)
        limits[:, site.place] = free.clamp(*problem.limits[:, site.place])
    return limits


def grid(problem: Problem, budget: Budget) -> Draws:
    """Quadrature on a grid that first covers the prior, and then widens or closes in until it fits the posterior."""
    if problem.dimensions not in GRID_POINTS:
        raise ValueError(
            f"A grid is for up to {max(GRID_POINTS)} numbers, and this model has {problem.dimensions}. "
            "Use method='nuts'."
        )
    size = problem.dimensions
    points = GRID_POINTS[size]
    count = budget.count
    limits = limits_within(problem, budget.ranges)
    low = (problem.prior_draws.amin(0) - 1).clamp(limits[0], limits[1] - 1e-3)
    high = (problem.prior_draws.amax(0) + 1).clamp(limits[0] + 1e-3, limits[1])
    cells = torch.cartesian_prod(*[torch.arange(points)] * size).view(-1, size)
    for _ in range(16):
        step = (high - low) / points
        centres = low + (cells + 0.5) * step
        log_density = problem.log_posterior(centres)
        if not log_density.isfinite().any():
            raise ValueError("The trials are impossible everywhere on the grid. Give the model a lapse rate above 0.")
        kept = cells[log_density > log_density.max() - _NEGLIGIBLE]
        first, last = kept.amin(0), kept.amax(0)
        new_low = torch.where(first == 0, low - (high - low) / 2, low + (first - 1) * step).clamp(min=limits[0])
        new_high = torch.where(last == points - 1, high + (high - low) / 2, low + (last + 2) * step).clamp(
            max=limits[1]
        )
        widens = not ((new_low >= low - 1e-9).all() and (new_high <= high + 1e-9).all())
        closes_in = not (new_high - new_low > 0.7 * (high - low)).all()
        if not widens and not closes_in:
            break
        low, high = new_low, new_high
    # Draws are spread within their cells, and reweighted by the density at the points where they fall.
    chosen = resample(log_density, 2 * count)
    vectors = centres[chosen] + (torch.rand(len(chosen), size, dtype=torch.float64) - 0.5) * step
    log_weights = problem.log_posterior(vectors) - log_density[chosen]
    complaints = too_few(log_weights, count, "The grid is too coarse for this posterior: use method='nuts'.")
    mass = logspace.normalise(log_density, (0,)).exp()
    for name, site in problem.sites.items():
        edges = (cells[:, site.place] == 0).any(1) | (cells[:, site.place] == points - 1).any(1)
        if mass[edges].sum() > 0.2 / points:
            complaints.append(
                f"The posterior of '{name}' reaches the edge of its grid, which cuts it off. Widen its range."
            )
    return Draws(
        vectors[resample(log_weights, count)],
        (log_density.logsumexp(0) + step.log().sum()).item(),
        complaints=complaints,
    )
