"""Draws and the marginal likelihood by adaptive importance sampling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pyro.distributions as dist
import torch
from torch import Tensor

from pragmatics.fitting import modes
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.resampling import resample, too_few
from pragmatics.fitting.sampler import Budget, Draws
from pragmatics.tables import logspace

_WORTH_SAMPLING = 1e-4  # The least share of the posterior for which a mode gets a proposal of its own.


@dataclass(frozen=True)
class _Effort:
    """The draws of each round of adaptation, and the final ones as a multiple of those that are asked for."""

    each_round: int
    final: int


def importance(problem: Problem, budget: Budget) -> Draws:
    """Importance sampling from a Student t that is adapted to the posterior, or from one for each of its modes."""
    heavy = _heavy_modes(problem)
    return _adapted(problem, budget, heavy if len(heavy) > 1 else [], _Effort(2000, 10))


def frugal_importance(problem: Problem, budget: Budget) -> Draws:
    """The same with fewer draws, for a costly likelihood. It starts at the modes, and not at the prior."""
    return _adapted(problem, budget, _heavy_modes(problem), _Effort(300, 2))


def _heavy_modes(problem: Problem) -> list[modes.Mode]:
    shares = modes.shares(problem.modes)
    return [mode for mode, share in zip(problem.modes, shares, strict=True) if share > _WORTH_SAMPLING]


def _adapted(problem: Problem, budget: Budget, heavy: Sequence[modes.Mode], effort: _Effort) -> Draws:
    prior, count = problem.prior_draws, effort.final * budget.count
    starts = [(mode.centre, mode.covariance) for mode in heavy] or [(prior.mean(0), prior.var(0).diag())]
    parts = [_around(problem, *start, heavy, number, effort.each_round, count) for number, start in enumerate(starts)]
    vectors, log_weights = (torch.cat(part) for part in zip(*parts, strict=True))
    advice = "Importance sampling suits this posterior badly: use method='nuts'."
    return Draws(
        vectors[resample(log_weights, budget.count)],
        log_weights.logsumexp(0).item() - math.log(count),
        complaints=too_few(log_weights, budget.count, advice),
    )


def _weighted(problem: Problem, mean: Tensor, covariance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Draws from a Student t, and their log weights."""
    ridge = torch.diag(1e-10 * problem.scale.clamp(max=1.0) ** 2)
    proposal = dist.MultivariateStudentT(mean.new_tensor(5.0), mean, torch.linalg.cholesky(covariance + ridge))
    vectors = proposal.sample((count,))
    return vectors, problem.log_posterior_within_limits(vectors) - proposal.log_prob(vectors)


def _around(
    problem: Problem,
    mean: Tensor,
    covariance: Tensor,
    heavy: Sequence[modes.Mode],
    number: int,
    each_round: int,
    count: int,
) -> tuple[Tensor, Tensor]:
    """Weighted draws from the slopes of one mode. The proposal moves towards them in tempered steps."""

    def weighted(size: int) -> tuple[Tensor, Tensor]:
        vectors, log_weights = _weighted(problem, mean, covariance, size)
        if len(heavy) > 1:
            log_weights = log_weights.masked_fill(modes.nearest(heavy, vectors) != number, logspace.IMPOSSIBLE)
        return vectors, log_weights

    powers = 0.5 ** torch.arange(30.0, dtype=torch.float64).unsqueeze(1)
    settled = 0
    for _ in range(40):
        vectors, log_weights = weighted(each_round)
        if not log_weights.isfinite().any():
            break
        enough = logspace.effective_sample_size(powers * log_weights) >= each_round / 10
        weights = (powers[enough.int().argmax()] * log_weights).softmax(0)
        mean = weights @ vectors
        covariance = torch.atleast_2d(torch.cov(vectors.T, correction=0, aweights=weights))
        settled += int(enough[0])
        if settled == 2:
            break
    return weighted(count)
