"""The highest point of a posterior."""

from __future__ import annotations

import torch
from torch import Tensor

from pragmatics.fitting.problem import Problem
from pragmatics.fitting.sampler import Budget, Draws
from pragmatics.runtime.progress import track
from pragmatics.runtime.tape import Replayed


def point(problem: Problem, budget: Budget) -> Draws:
    """The mode of the posterior, by L-BFGS from its known peaks and from the best draws of the prior."""
    return Draws(highest(problem, jacobian=False).unsqueeze(0))


def highest(problem: Problem, jacobian: bool) -> Tensor:
    """The vector with the highest density: its own, or without ``jacobian`` that of its values."""
    peaks = [mode.centre for mode in problem.modes]
    if not peaks and not jacobian:  # The density of the values can trap a climb at a bound, and the vector's cannot.
        peaks = [highest(problem, jacobian=True)]
    found = climbed(problem, torch.stack([*peaks, *problem.likeliest(3)][:4]), jacobian, steps=300)
    return found[problem.log_posterior(found, jacobian).argmax()]


def climbed(problem: Problem, starts: Tensor, jacobian: bool, steps: int) -> Tensor:
    """Where each of the ``starts`` is after at most so many steps of L-BFGS."""
    trials = problem.trials.counts.sum()

    @Replayed
    def loss_and_gradient(vector: Tensor) -> tuple[Tensor, Tensor]:
        vector = vector.detach().requires_grad_()
        loss = -problem.log_posterior(vector.clamp(*problem.limits).unsqueeze(0), jacobian)[0] / trials
        return loss.detach(), torch.autograd.grad(loss, vector)[0]

    def climb(first: Tensor) -> Tensor:
        offsets = torch.zeros_like(first)
        optimiser = torch.optim.LBFGS([offsets], max_iter=steps, tolerance_change=1e-11, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            value, gradient = loss_and_gradient(first + offsets * problem.scale)
            offsets.grad = gradient * problem.scale
            return value

        optimiser.step(loss)
        return (first + offsets * problem.scale).clamp(*problem.limits)

    return torch.stack([climb(first) for first in track(list(starts), "Climbing")])
