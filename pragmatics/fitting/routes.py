"""What ``fit(method=...)`` may be, as a sampler with what ``fit`` must know to check its draws."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass, replace
from typing import cast

from pyro.infer import RandomWalkKernel
from pyro.infer.autoguide import AutoDelta, AutoGuide
from pyro.infer.autoguide.effect import AutoMessenger
from pyro.infer.mcmc.mcmc_kernel import MCMCKernel

from pragmatics.errors import unknown
from pragmatics.fitting.climbing import point
from pragmatics.fitting.grid import grid
from pragmatics.fitting.guides import Guide, by_guide, is_subclass, svi
from pragmatics.fitting.importance import frugal_importance, importance
from pragmatics.fitting.kernels import Kernel, by_kernel
from pragmatics.fitting.nuts import nuts
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.sampler import Budget, Draws, Sampler

Method = str | Sampler | Kernel | Guide


@dataclass(frozen=True)
class Route:
    """A sampler, and which arguments and checks apply to it. The defaults are the cautious ones.

    Attributes:
        follows_gradient: the model's gradient is checked first.
        independent: the draws are, so they need no R-hat.
        is_point: the result is one point.
        weighs_modes: it samples around each mode of the posterior, so its draws need no check against them.
    """

    name: str
    sampler: Sampler
    follows_gradient: bool = True
    takes_warmup: bool = True
    independent: bool = False
    is_point: bool = False
    weighs_modes: bool = False


def _exact(problem: Problem, budget: Budget) -> Draws:
    """For a model without parameters."""
    empty = problem.prior_draws
    return Draws(empty.expand(budget.count, 0), problem.log_posterior(empty).item())


EXACT = Route("exact", _exact, follows_gradient=False, takes_warmup=False, independent=True)
GRID = Route("grid", grid, follows_gradient=False, takes_warmup=False, independent=True)
IMPORTANCE = Route(
    "importance", importance, follows_gradient=False, takes_warmup=False, independent=True, weighs_modes=True
)
FRUGAL = replace(IMPORTANCE, sampler=frugal_importance)
NUTS = Route("nuts", nuts)
SVI = Route("svi", svi, independent=True)
MAP = Route("map", point, takes_warmup=False, independent=True, is_point=True)
NAMED = {route.name: route for route in (GRID, IMPORTANCE, NUTS, SVI, MAP)}
METHODS = ("auto", *NAMED)


def route_of(method: Method) -> Route | None:
    """The route that ``method`` stands for, or None if it is left to us."""
    if isinstance(method, str):
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        return NAMED.get(method)
    if method is frugal_importance:
        return FRUGAL
    name = _name_of(method)
    if is_subclass(method, MCMCKernel):
        sampler = functools.partial(by_kernel, cast(Kernel, method))
        return Route(name, sampler, follows_gradient=not is_subclass(method, RandomWalkKernel))
    if is_subclass(method, (AutoGuide, AutoMessenger)):
        sampler = functools.partial(by_guide, cast(Guide, method))
        return Route(name, sampler, independent=True, is_point=is_subclass(method, AutoDelta))
    if not _is_sampler(method):
        raise TypeError(
            f"method must be a name such as 'nuts', a function of (problem, budget), or the class of a Pyro kernel or "
            f"autoguide, not {name}. To set a class's options, write functools.partial(HMC, num_steps=5)."
        )
    return Route(name, cast(Sampler, method), follows_gradient=getattr(method, "follows_gradient", True))


def _name_of(method: object) -> str:
    inner = method.func if isinstance(method, functools.partial) else method
    return getattr(inner, "__name__", type(inner).__name__)


def _is_sampler(method: object) -> bool:
    if isinstance(method, AutoGuide | AutoMessenger) or not callable(method):
        return False
    try:
        inspect.signature(method).bind("problem", "budget")
    except TypeError:
        return False
    return True
