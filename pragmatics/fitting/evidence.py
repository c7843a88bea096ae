"""The marginal likelihood from draws of the posterior, by bridge sampling (Meng and Wong 1996; Gronau et al. 2017)."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.distributions import MultivariateNormal

from pragmatics.fitting import arviz_versions
from pragmatics.fitting.problem import Problem

FEWEST_DRAWS = 20
_MOST_STEPS = 200


def bridged(problem: Problem, vectors: Tensor, chains: int) -> tuple[float, float]:
    """The log marginal likelihood, and its standard error.

    A normal distribution is fitted to the first half of each chain. The estimate sets draws of it against the other
    half.
    """
    early, late = vectors.unflatten(0, (chains, -1)).chunk(2, 1)
    proposal = _normal_like(early.flatten(0, 1), problem.scale)
    from_posterior = late.flatten(0, 1)
    from_proposal = proposal.sample((len(from_posterior),))
    at_proposal = problem.log_posterior_within_limits(from_proposal) - proposal.log_prob(from_proposal)
    at_posterior = problem.log_posterior(from_posterior) - proposal.log_prob(from_posterior)

    estimate = at_posterior.median()
    for _ in range(_MOST_STEPS):
        towards, back = torch.sigmoid(at_proposal - estimate), torch.sigmoid(estimate - at_posterior)
        step = (towards.mean() / back.mean()).log()
        estimate = estimate + step
        if not step.abs() > 1e-8:
            break
    effective = arviz_versions.effective_draws(back.view(chains, -1).numpy())
    variance = towards.var() / towards.mean() ** 2 / len(towards) + back.var() / back.mean() ** 2 / effective
    return estimate.item(), variance.sqrt().item()


def _normal_like(draws: Tensor, scale: Tensor) -> MultivariateNormal:
    """Correlations are shrunk as far as they are noise (Schaefer and Strimmer 2005), since there may be few draws."""
    count, size = draws.shape
    spread = draws.std(0) + 1e-9 * scale
    standard = (draws - draws.mean(0)) / spread
    correlation = standard.T @ standard / count
    noise = ((standard**2).T @ standard**2 / count - correlation**2) / count
    between = ~torch.eye(size, dtype=torch.bool)
    shrinkage = (noise[between].sum() / (correlation[between] ** 2).sum()).nan_to_num(1.0).clamp(1e-6, 1.0)
    shrunk = (1 - shrinkage) * correlation * between + torch.eye(size, dtype=torch.float64)
    return MultivariateNormal(draws.mean(0), scale_tril=spread.unsqueeze(1) * torch.linalg.cholesky(shrunk))
