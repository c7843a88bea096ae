"""Draws by Pyro's SVI, with any of its autoguides."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import pyro
import torch
from pyro.infer import SVI, Trace_ELBO, autoguide
from pyro.optim import ClippedAdam
from pyro.poutine.util import prune_subsample_sites
from torch import Tensor

from pragmatics.fitting.climbing import highest
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.sampler import Budget, Draws
from pragmatics.fitting.standardised import SITE, Standardised
from pragmatics.tables import logspace

Guide = Callable[..., autoguide.AutoGuide]
"""An autoguide's class, or a ``functools.partial`` of it."""

_STEPS = 600
_WITH_NETWORKS = (autoguide.AutoIAFNormal, autoguide.AutoNormalizingFlow)


def is_subclass(maker: object, classes: type | tuple[type, ...]) -> bool:
    """Whether this is one of the classes or a subclass, or a ``functools.partial`` of such a class."""
    made = maker.func if isinstance(maker, functools.partial) else maker
    return isinstance(made, type) and issubclass(made, classes)


def svi(problem: Problem, budget: Budget) -> Draws:
    """With a multivariate normal guide."""
    return by_guide(autoguide.AutoMultivariateNormal, problem, budget, "normal guide")


def by_guide(make: Guide, problem: Problem, budget: Budget, name: str = "guide") -> Draws:
    """The guide is over the unconstrained parameters. ``AutoDelta`` gives the mode of their values, as one draw."""
    is_point = is_subclass(make, autoguide.AutoDelta)
    has_networks = is_subclass(make, _WITH_NETWORKS)
    dtype = torch.get_default_dtype() if has_networks else torch.float64
    space, width = _start(problem)
    model = space.model(functools.partial(problem.log_posterior, jacobian=not is_point), dtype)
    origin = autoguide.init_to_value(values={SITE: torch.zeros(problem.dimensions, dtype=dtype)})
    with pyro.get_param_store().scope():
        guide = make(model, **_left_open(make, init_loc_fn=origin, init_scale=width))
        _train(model, guide, budget.warmup or _STEPS, rate=0.005 if has_networks else 0.05)
        if isinstance(guide, autoguide.AutoLaplaceApproximation):
            guide = guide.laplace_approximation()
        offsets, log_guide = _sample(guide, 1 if is_point else budget.count)
    found = Draws(space.vectors(offsets))
    log_weights = problem.log_posterior(found.vectors) - log_guide
    if not logspace.effective_sample_size(log_weights) >= len(offsets) / 20:
        found.complaints.append(
            f"The {name} fits this posterior badly, so its intervals may be off. Use method='nuts'."
        )
    return found


def _start(problem: Problem) -> tuple[Standardised, float]:
    """Where a guide starts, and how wide it is there."""
    if problem.modes:
        return Standardised.at_mode(problem.modes[0]), 1.0
    centre = problem.likeliest(1)[0] if problem.group_sites else highest(problem, jacobian=True)
    return Standardised(centre, problem.scale.diag()), 0.1


def _left_open(make: Guide, **options: object) -> dict[str, object]:
    """Those of our options that the guide takes, and that the user has not set."""
    taken = inspect.signature(make).parameters
    preset = make.keywords if isinstance(make, functools.partial) else {}
    return {name: value for name, value in options.items() if name in taken and name not in preset}


def _train(model: Callable[[], None], guide: autoguide.AutoGuide, steps: int, rate: float) -> None:
    guide()  # Its parameters are made outside the plate of particles.
    optimiser = ClippedAdam({"lr": rate, "lrd": 0.05 ** (1 / steps), "clip_norm": 1e6})
    loss = Trace_ELBO(num_particles=16, vectorize_particles=True, max_plate_nesting=0)
    engine = SVI(model, guide, optimiser, loss)
    for _ in range(steps):
        engine.step()


def _sample(guide: autoguide.AutoGuide, count: int) -> tuple[Tensor, Tensor]:
    """Offsets ``(count, dimension)``, and the guide's log density at each."""
    with torch.no_grad():
        with pyro.plate("draws", count, dim=-1):
            trace = prune_subsample_sites(pyro.poutine.trace(guide).get_trace())
        sites: dict[str, Any] = dict(trace.iter_stochastic_nodes())
        log_density = torch.stack([site["fn"].log_prob(site["value"]) for site in sites.values()]).sum(0)
    return sites[SITE]["value"].detach(), log_density
