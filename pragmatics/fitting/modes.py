"""The peaks of a posterior, by Newton's method from many draws of the prior at once.

Every route to a posterior can settle on one peak and miss another, so each is checked against these. The slopes are
finite differences, which need no gradient and go through the model as one batch.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

LogDensity = Callable[[Tensor], Tensor]
"""From vectors ``(point, dimension)`` to the log density of each."""

MOST_DIMENSIONS = 8
_STARTS, _MOST_STEPS = 12, 40
_TAIL_RANKS = [0, 3, 9, 24, -25, -10, -4, -1]  # The draws of each dimension, by size, from which climbs also start.
_STEP_SIZES = torch.tensor([1.0, 0.3, 0.05, 0.005], dtype=torch.float64)
_SETTLED = 0.01  # The squared distance to the peak, in its standard deviations, at which a climb ends.
_SAME_PEAK = 1.0


@dataclass(frozen=True)
class Mode:
    """A peak, as the normal distribution that matches it there, and the log of the mass that this implies."""

    centre: Tensor
    covariance: Tensor
    log_mass: float

    def squared_distance(self, vectors: Tensor) -> Tensor:
        """Of each vector from the peak, in its standard deviations."""
        offsets = vectors - self.centre
        return (offsets * torch.linalg.solve(self.covariance, offsets.T).T).sum(1)

    def log_density(self, vectors: Tensor) -> Tensor:
        """The unnormalised log posterior at each vector, if this were its only peak."""
        return self.log_mass - (self.covariance.logdet() + self.squared_distance(vectors)) / 2


def find_modes(log_density: LogDensity, prior: Tensor, scale: Tensor, precision: float, most: int) -> list[Mode]:
    """The peaks that can be reached from draws of the ``prior``, the heaviest first.

    ``scale`` is the prior's width in each dimension, and ``precision`` the relative rounding error of the density.
    Of the starts, only the ``most`` highest climb.
    """
    if not 0 < prior.shape[1] <= MOST_DIMENSIONS:
        return []

    def height(points: Tensor) -> Tensor:
        return log_density((points * scale).flatten(0, -2)).view(points.shape[:-1])

    modes: list[Mode] = []
    in_the_tails = prior[prior.argsort(0)[_TAIL_RANKS].flatten().unique()]
    points = torch.cat([prior[:_STARTS], in_the_tails]) / scale
    if most < len(points):
        points = points[height(points).topk(most).indices]
    for _ in range(_MOST_STEPS):
        try:
            points = _climb(height, points, precision**0.25, scale, modes)
        except ValueError:  # The model refuses these values, such as a negative alpha, which a route may never try.
            break
        if not len(points):
            break
    return sorted(modes, key=lambda mode: -mode.log_mass)


def _climb(height: LogDensity, points: Tensor, spacing: float, scale: Tensor, modes: list[Mode]) -> Tensor:
    """One step uphill. Points that have reached a peak are added to ``modes``, and those that go on are returned."""
    level, slope, curvature = _derivatives(height, points, spacing)
    smooth = curvature.isfinite().all((1, 2))
    points, level, slope, curvature = points[smooth], level[smooth], slope[smooth], curvature[smooth]
    sharpness, axes = torch.linalg.eigh(-curvature)
    covariance = axes @ torch.diag_embed(1 / sharpness.abs().clamp(min=1e-3)) @ axes.mT
    step = (covariance @ slope.unsqueeze(-1)).squeeze(-1)
    settled = ((step * slope).sum(1) < _SETTLED) & (sharpness > 0).all(1)
    for place in settled.nonzero().flatten():
        spread = covariance[place] * scale.outer(scale)
        mode = Mode(points[place] * scale, spread, (level[place] + spread.logdet() / 2).item())
        if not _at_a_peak(mode.centre.unsqueeze(0), modes):
            modes.append(mode)
    going = ~settled & ~_at_a_peak(points * scale, modes)
    if not going.any():
        return points[going]
    # A step of at most the prior's width seldom leaves the slope of one peak for that of another.
    step = step[going] / step[going].norm(dim=1, keepdim=True).clamp(min=1.0)
    tried = points[going].unsqueeze(1) + _STEP_SIZES.view(-1, 1) * step.unsqueeze(1)
    reached, best = height(tried).max(1)
    return tried[torch.arange(len(tried)), best][reached > level[going]]


def _derivatives(height: LogDensity, points: Tensor, spacing: float) -> tuple[Tensor, Tensor, Tensor]:
    """The height at each point, its gradient and its Hessian, from steps along each axis and each pair of axes."""
    size = points.shape[1]
    first, second = torch.tensor(list(itertools.combinations(range(size), 2)), dtype=torch.long).view(-1, 2).T
    along = torch.eye(size, dtype=points.dtype)
    steps = spacing * torch.cat([along, along[first] + along[second]])
    heights = height(points.unsqueeze(1) + torch.cat([torch.zeros_like(steps[:1]), steps, -steps]))
    level, ahead, behind = heights.split([1, len(steps), len(steps)], 1)
    bends = (ahead + behind - 2 * level) / spacing**2
    curvature = torch.diag_embed(bends[:, :size])
    curvature[:, first, second] = curvature[:, second, first] = (
        bends[:, size:] - bends[:, first] - bends[:, second]
    ) / 2
    return level[:, 0], (ahead - behind)[:, :size] / (2 * spacing), curvature


def _at_a_peak(vectors: Tensor, modes: Sequence[Mode]) -> Tensor:
    found = torch.zeros(len(vectors), dtype=torch.bool)
    for mode in modes:
        found |= mode.squared_distance(vectors) < _SAME_PEAK
    return found


def nearest(modes: Sequence[Mode], vectors: Tensor) -> Tensor:
    """For each vector, the number of the mode on whose slope it lies."""
    return torch.stack([mode.log_density(vectors) for mode in modes]).argmax(0)


def shares(modes: Sequence[Mode]) -> Tensor:
    """Roughly, the share of the posterior that each mode holds."""
    return torch.tensor([mode.log_mass for mode in modes], dtype=torch.float64).softmax(0)


def shares_of_draws(modes: Sequence[Mode], vectors: Tensor) -> Tensor:
    """The share of the vectors that lie at each mode."""
    return nearest(modes, vectors).bincount(minlength=len(modes)) / len(vectors)
