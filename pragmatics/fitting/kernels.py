"""Draws by any of Pyro's MCMC kernels."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable

import torch
from pyro.infer import MCMC
from pyro.infer.mcmc.mcmc_kernel import MCMCKernel
from rich.console import Console
from torch import Tensor

from pragmatics.fitting.nuts import WARMUP
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.sampler import Budget, Draws
from pragmatics.fitting.standardised import SITE, Standardised

Kernel = Callable[..., MCMCKernel]
"""A kernel's class, or a ``functools.partial`` of it."""


def by_kernel(kernel: Kernel, problem: Problem, budget: Budget) -> Draws:
    """The chains run in turn, from different draws of the prior."""
    starts = problem.prior_draws[: 8 * budget.chains]
    starts = starts[problem.log_posterior(starts).argsort(descending=True)[: budget.chains]]
    run = _on_potential if "potential_fn" in inspect.signature(kernel).parameters else _on_model
    vectors, diverging = zip(*(run(kernel, problem, budget, first) for first in starts), strict=True)
    return Draws(torch.cat(vectors), diverging=torch.stack(diverging))


def _on_potential(kernel: Kernel, problem: Problem, budget: Budget, first: Tensor) -> tuple[Tensor, Tensor]:
    def potential(parameters: dict[str, Tensor]) -> Tensor:
        return -_guarded_density(problem, parameters[SITE])

    return _chain(kernel(potential_fn=potential), budget, {SITE: first})


def _on_model(kernel: Kernel, problem: Problem, budget: Budget, first: Tensor) -> tuple[Tensor, Tensor]:
    """For a kernel that takes only a Pyro model, and chooses its own start near the origin."""
    near_first = Standardised(first, 0.1 * problem.scale.diag())
    space = Standardised.at_mode(problem.modes[0]) if problem.modes else near_first
    model = space.model(lambda vectors: _guarded_density(problem, vectors[0]))
    offsets, diverging = _chain(kernel(model), budget, None)
    return space.vectors(offsets), diverging


def _chain(kernel: MCMCKernel, budget: Budget, start: dict[str, Tensor] | None) -> tuple[Tensor, Tensor]:
    """One chain's draws, and whether each diverged."""
    diverging = torch.zeros(budget.draws, dtype=torch.bool)

    def note_divergences(kernel: MCMCKernel, _: object, stage: str, step: int) -> None:
        if stage == "Sample" and step == budget.draws - 1:
            diverging[kernel.diagnostics().get("divergences", [])] = True

    mcmc = MCMC(
        kernel,
        budget.draws,
        budget.warmup or WARMUP,
        initial_params=start,
        hook_fn=note_divergences,
        disable_progbar=not Console(stderr=True).is_terminal,
    )
    mcmc.run()
    return mcmc.get_samples()[SITE], diverging


def _guarded_density(problem: Problem, vector: Tensor) -> Tensor:
    """The log posterior of one vector, which is impossible where a diverging trajectory would overflow."""
    centre = problem.limits.mean(0)
    reach = problem.limits.diff(dim=0)[0] / 2
    distance = ((vector - centre).abs() / reach).max()
    if not distance < 3:
        return vector.nan_to_num(0.0, 0.0, 0.0).sum() * 0 - math.inf
    try:
        return problem.log_posterior(vector.unsqueeze(0))[0]
    except ValueError:
        if distance < 0.5:
            raise
        return vector.sum() * 0 - math.inf
