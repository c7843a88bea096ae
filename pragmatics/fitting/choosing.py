"""Choosing a route to the posterior, and checking that it suits the model."""

from __future__ import annotations

from collections.abc import Mapping

import torch

from pragmatics.errors import listing
from pragmatics.fitting import diagnostics, identifiability, modes, routes
from pragmatics.fitting.gradients import lost_gradients
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.routes import Budget, Draws

Ranges = Mapping[str, tuple[float, float]]

_BY_GRADIENT = {"nuts": routes.nuts, "svi": routes.svi, "map": routes.point}
_MOST_FOR_GRID, _MOST_FOR_IMPORTANCE = 3, 8
_SHARE_TOLERANCE = 0.02


def draw(problem: Problem, method: str, budget: Budget, ranges: Ranges) -> tuple[str, Draws]:
    """Draws by ``method``, and the name of the route that gave them."""
    if not problem.dimensions:
        empty = problem.prior_draws
        return "exact", Draws(empty.expand(budget.count, 0), problem.log_posterior(empty).item())
    if method != "auto":
        return method, _checked(problem, method, budget, ranges)
    for route, most in (("grid", _MOST_FOR_GRID), ("importance", _MOST_FOR_IMPORTANCE)):
        if problem.dimensions <= most:
            found = _checked(problem, route, budget, ranges)
            if not found.complaints or (route == "importance" and lost_gradients(problem)):
                return route, found
    return "nuts", _checked(problem, "nuts", budget, ranges)


def _checked(problem: Problem, method: str, budget: Budget, ranges: Ranges) -> Draws:
    if method == "grid":
        found = routes.grid(problem, budget, ranges)
    elif method == "importance":
        found = routes.importance(problem, budget)
    else:
        complaints = _check_gradient(problem)
        found = _BY_GRADIENT[method](problem, budget)
        found.complaints += complaints
    if not ranges:  # A range may be meant to leave a mode out.
        found.complaints += _mode_complaints(problem, found)
    return found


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
    weighed = routes.importance(problem, Budget(1, 4000))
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
