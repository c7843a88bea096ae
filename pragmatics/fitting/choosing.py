"""Choosing a route to the posterior, and checking that it suits the model."""

from __future__ import annotations

from dataclasses import replace

import torch

from pragmatics.errors import listing
from pragmatics.fitting import diagnostics, identifiability, modes, routes
from pragmatics.fitting.gradients import lost_gradients
from pragmatics.fitting.importance import frugal_importance
from pragmatics.fitting.placement import on_cpu_in_float64
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.routes import Route
from pragmatics.fitting.sampler import Budget, Draws

_MOST_FOR_GRID = 3
_MOST_FOR_IMPORTANCE = 8
_LARGE = 50_000  # Tables of more numbers get the fewest evaluations that will do.
_SHARE_TOLERANCE = 0.02


def draw(problem: Problem, route: Route | None, budget: Budget) -> tuple[Route, Draws]:
    """Draws by ``route``, or without one by the first that suits the model, and the route that gave them."""
    if not problem.dimensions:
        return routes.EXACT, routes.EXACT.sampler(problem, budget)
    if route is not None:
        return route, _checked(problem, route, budget)
    if problem.size > _LARGE and problem.modes:
        found = _checked(problem, routes.FRUGAL, budget)
        if not found.complaints:
            return routes.FRUGAL, found
    if problem.dimensions <= _MOST_FOR_GRID:
        found = _checked(problem, routes.GRID, budget)
        if not found.complaints:
            return routes.GRID, found
    if problem.dimensions <= _MOST_FOR_IMPORTANCE:
        found = _checked(problem, routes.IMPORTANCE, budget)
        if not found.complaints or lost_gradients(problem):
            return routes.IMPORTANCE, found
    return routes.NUTS, _checked(problem, routes.NUTS, budget)


def _checked(problem: Problem, route: Route, budget: Budget) -> Draws:
    of_gradient = _check_gradient(problem) if route.follows_gradient else []
    found = _well_formed(route.sampler(problem, budget), route.name, problem.dimensions, budget)
    found.complaints += of_gradient
    if not route.weighs_modes and not budget.ranges:  # A range may be meant to leave a mode out.
        found.complaints += _mode_complaints(problem, found)
    return found


def _well_formed(found: Draws, name: str, dimensions: int, budget: Budget) -> Draws:
    """A copy of what a sampler returned, as the rest of a fit needs it."""
    if not isinstance(found, Draws):
        raise TypeError(f"The sampler {name} must return Draws(vectors), not a {type(found).__name__}.")
    vectors = on_cpu_in_float64(found.vectors).detach()
    if vectors.shape not in ((budget.count, dimensions), (1, dimensions)):
        raise ValueError(
            f"The sampler {name} must give vectors of the shape (budget.count, problem.dimensions), which is "
            f"{(budget.count, dimensions)}, and not {tuple(vectors.shape)}."
        )
    if not vectors.isfinite().all():
        raise ValueError(f"The sampler {name} gave draws that are not finite.")
    if found.diverging is not None and found.diverging.shape != (budget.chains, budget.draws):
        raise ValueError(f"The sampler {name} must give diverging in the shape (budget.chains, budget.draws).")
    return replace(found, vectors=vectors, complaints=list(found.complaints))


def _check_gradient(problem: Problem) -> list[str]:
    if lost := lost_gradients(problem):
        raise ValueError(
            f"The model loses the gradient of {listing(lost)}, which NUTS, SVI and MAP follow. math.exp, float(), "
            ".item(), NumPy and torch.tensor([...]) all turn a parameter into a constant. Use torch's functions, such "
            "as torch.sigmoid and torch.stack, or method='grid' or 'importance', which need no gradient."
        )
    if stepped := identifiability.stepped(problem):
        return [
            f"The predictions change with {listing(stepped)} only in steps, so its gradient says nothing of the data, "
            "and this fit may be wrong. Use a smooth meaning, or method='grid' or 'importance'."
        ]
    return []


def _mode_complaints(problem: Problem, found: Draws) -> list[str]:
    """Draws that miss a mode of the posterior, or give it the wrong share."""
    if len(problem.modes) < 2:
        return []
    drawn, count = modes.shares_of_draws(problem.modes, found.vectors), len(found.vectors)

    def agrees_with(shares: torch.Tensor) -> bool:
        chance = 3 * (shares * (1 - shares) / count).sqrt() if count > 1 else 0.0
        return bool(((drawn - shares).abs() < _SHARE_TOLERANCE + chance).all())

    if agrees_with(modes.shares(problem.modes)):
        return []
    # The peaks' shapes give their shares only roughly, so they are weighed properly before we complain.
    weighed = frugal_importance(problem, Budget(1, 4000))
    shares = (
        modes.shares(problem.modes) if weighed.complaints else modes.shares_of_draws(problem.modes, weighed.vectors)
    )
    if agrees_with(shares):
        return []
    places = [
        f"({diagnostics.summary_of(problem, mode.centre)}) has {share:.0%} of it, and {own:.0%} of the draws"
        for mode, share, own in zip(problem.modes, shares, drawn, strict=True)
        if max(share, own) > 0.005
    ]
    return [
        f"The posterior has several modes, which this fit does not weigh rightly: {'; '.join(places)}. "
        "Use method='importance', or a prior that allows only one of them."
    ]
