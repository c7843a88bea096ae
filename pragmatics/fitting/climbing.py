"""The highest point of a posterior."""

from __future__ import annotations

import torch
from torch import Tensor

from pragmatics.fitting.problem import Problem
from pragmatics.fitting.sampler import Budget, Draws


def point(problem: Problem, budget: Budget) -> Draws:
    """The mode of the posterior, by L-BFGS from its known peaks and from the best draws of the prior."""
    return Draws(highest(problem, jacobian=False).unsqueeze(0))


def highest(problem: Problem, jacobian: bool) -> Tensor:
    """The vector with the highest density: its own, or without ``jacobian`` that of its values."""

    def climb(first: Tensor) -> Tensor:
        steps = torch.zeros_like(first, requires_grad=True)
        optimiser = torch.optim.LBFGS([steps], max_iter=300, tolerance_change=1e-11, line_search_fn="strong_wolfe")

        def reached() -> Tensor:
            return (first + steps * problem.scale).clamp(*problem.limits)

        def loss() -> Tensor:
            optimiser.zero_grad()
            value = -problem.log_posterior(reached().unsqueeze(0), jacobian)[0] / problem.trials.counts.sum()
            value.backward()
            return value

        optimiser.step(loss)
        return reached().detach()

    starts = [*(mode.centre for mode in problem.modes), *problem.likeliest(3)][:4]
    found = torch.stack([climb(first) for first in starts])
    return found[problem.log_posterior(found, jacobian).argmax()]
