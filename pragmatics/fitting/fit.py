"""From a model and trials to a posterior."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyro.distributions as dist
import xarray as xr
from torch import Tensor

from pragmatics.agents.agent import CHOOSES
from pragmatics.agents.recursion import recurse
from pragmatics.files.tables import as_trials
from pragmatics.fitting import arviz_versions, diagnostics, results, routes
from pragmatics.fitting.problem import FitWarning, Problem
from pragmatics.inference.errors import PrecisionWarning
from pragmatics.inference.labels import listing, unknown
from pragmatics.models.devices import seeded
from pragmatics.models.progress import track

METHODS = ("auto", "grid", "importance", "nuts", "svi", "map")
DEFAULT_LAPSE = dist.Beta(1.0, 9.0)
DEFAULT_ALPHA = dist.LogNormal(0.0, 1.0)
_PRIOR_DRAWS, _MOST_FOR_GRID, _MOST_FOR_IMPORTANCE = 200, 3, 8


def fit(
    model: Any,
    trials: pd.DataFrame | str | Path,
    priors: Mapping[str, Any] | None = None,
    *,
    lapse: Any = DEFAULT_LAPSE,
    method: str = "auto",
    chains: int = 4,
    draws: int = 500,
    warmup: int | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    dims: Mapping[str, Mapping[str, Any]] | None = None,
    seed: int = 0,
) -> Any:
    """The posterior of a model's parameters, as an ArviZ object. Whatever looks wrong gives a :class:`FitWarning`.

    Args:
        model: a function of the parameters, which may also call ``pyro.sample`` itself. It returns an agent, a
            response model such as :class:`Sliders`, a list of those, a dict of them by role, or a :class:`Mixture`.
            If nothing but the lapse rate is fitted, give what it would return.
        trials: a table or file with ``given`` and ``choice``, and as needed ``role``, ``game``, ``count``,
            ``participant``, ``response``, and a column for each latent that the agent is given.
        priors: for each of the model's arguments, a Pyro distribution, :class:`Pooled`, or a fixed value.
        lapse: how often people guess uniformly: a prior or a number.
        method: ``"grid"`` or ``"importance"``, which also give the marginal likelihood, ``"nuts"``, ``"svi"``, or
            ``"map"`` for the mode. ``"auto"`` is the grid for up to 3 numbers, importance sampling for up to 8 if it
            works well, and otherwise NUTS.
        chains, draws: the shape of the result.
        warmup: NUTS's adaptation steps (default 300), or SVI's steps (default 600).
        ranges: ``(low, high)`` limits of the grid, by parameter.
        dims: names the axis of a vector parameter, as in ``{"salience": {"world": lexicon.worlds}}``.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if min(chains, draws) < 1 or (warmup is not None and warmup < 1) or seed < 0:
        raise ValueError("chains, draws and warmup must be at least 1, and the seed at least 0.")
    if ranges and method not in ("auto", "grid"):
        raise ValueError(f"ranges is for the grid, and has no effect with method='{method}'.")
    if warmup and method in ("grid", "importance", "map"):
        raise ValueError(f"warmup is for NUTS and SVI, and has no effect with method='{method}'.")
    with seeded(seed):
        problem = Problem(model, as_trials(trials), priors or {}, lapse)
        with warnings.catch_warnings():
            warnings.simplefilter(
                "ignore", PrecisionWarning
            )  # Only the posterior's precision matters, and it is checked below.
            problem.check_batching()
            prior = problem.draw_from_prior(_PRIOR_DRAWS if problem.dimensions else 1)
            problem.check_possible(prior[:8])
            method, found = _draw(problem, prior, "grid" if ranges else method, chains, draws, warmup, ranges or {})
            idle, tangled = diagnostics.unidentified(problem, found.vectors)
            groups = results.groups(problem, found.vectors, 1 if method == "map" else chains, seed)
        next(problem.evaluations(found.vectors.quantile(0.9, 0, keepdim=True) if problem.dimensions else prior))
    posterior = _named(groups["posterior"], dims or {})
    complaints = [*found.complaints, *diagnostics.edge_complaints(problem, found.vectors, prior)]
    if found.diverging is not None:
        complaints += diagnostics.chain_complaints(posterior, list(problem.sites), found.diverging)
        groups["sample_stats"] = xr.Dataset(
            {"diverging": (("chain", "draw"), found.diverging.numpy())}, groups["distinct"][["chain", "draw"]].coords
        )
    if idle:
        verb, whose = ("has", "its") if len(idle) == 1 else ("have", "their")
        complaints.append(f"{listing(idle)} {verb} no effect on these trials, so {whose} posterior is {whose} prior.")
    if tangled:
        complaints.append(
            f"The data cannot tell {listing(tangled)} apart: other combinations predict exactly the same. "
            "Fix one, or add conditions."
        )
    if len(found.vectors) >= arviz_versions.LEAST_DRAWS:
        cells = groups["distinct"]["log_likelihood"].to_numpy()
        suspects = np.argsort(-cells.var((0, 1)))[:50]
        complaints += diagnostics.pareto_complaint(
            arviz_versions.pointwise_loo(posterior, cells[..., suspects])[1], "trial"
        )
    posterior.attrs |= {"method": method, "seed": seed, "no_effect": ",".join(idle), "warnings": "\n".join(complaints)}
    if found.log_evidence is not None:
        posterior.attrs["log_marginal_likelihood"] = found.log_evidence
    for complaint in complaints:
        warnings.warn(complaint, FitWarning, stacklevel=2)
    return arviz_versions.assemble(groups | {"posterior": posterior})


def fit_depths(
    meaning: Any,
    trials: pd.DataFrame | str | Path,
    depths: Iterable[int] = range(4),
    *,
    alpha: Any = DEFAULT_ALPHA,
    cost: Any = None,
    prior: Any = None,
    prior_at: str = "every",
    **options: Any,
) -> dict[int, Any]:
    """A :func:`fit` of alpha and a lapse rate at each depth of :func:`recurse`, ready for :func:`compare`.

    Speakers and listeners share both. Trials without a ``role`` are listeners'. ``options`` are those of :func:`fit`.
    """
    frame = as_trials(trials)
    present = {str(role).lower() for role in frame["role"].unique()} if "role" in frame else {"listener"}
    roles = list(present) if len(present) == 1 and present <= set(CHOOSES) else list(CHOOSES)

    def at(depth: int) -> Any:
        def model(alpha: Any = 1.0) -> list[Any]:
            return [
                recurse(meaning, depth, agent=role, alpha=alpha, cost=cost, prior=prior, prior_at=prior_at)
                for role in roles
            ]

        own = options if depth else {name: value for name, value in options.items() if name != "ranges"}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = fit(model, frame, {"alpha": alpha} if depth else {}, **own)
        for each in caught:
            message = (
                f"Depth {depth}: {each.message}" if each.category in (FitWarning, PrecisionWarning) else each.message
            )
            warnings.warn(message, each.category, stacklevel=4)
        return result

    return {depth: at(depth) for depth in track(list(depths), "Fitting")}


def _draw(
    problem: Problem,
    prior: Tensor,
    method: str,
    chains: int,
    draws: int,
    warmup: int | None,
    ranges: Mapping[str, tuple[float, float]],
) -> tuple[str, routes.Draws]:
    count = chains * draws
    if not problem.dimensions:
        return "exact", routes.Draws(prior.expand(count, 0), problem.log_posterior(prior).item())
    if method == "grid" or (method == "auto" and problem.dimensions <= _MOST_FOR_GRID):
        found = routes.grid(problem, prior, count, ranges)
        if method == "grid" or not found.complaints:
            return "grid", found
    if method == "importance" or (method == "auto" and problem.dimensions <= _MOST_FOR_IMPORTANCE):
        found = routes.importance(problem, prior, count)
        if method == "importance" or not found.complaints:
            return "importance", found
    if method == "map":
        return method, routes.point(problem, prior)
    if method == "svi":
        return method, routes.svi(problem, prior, count, warmup or 600)
    return "nuts", routes.nuts(problem, prior, chains, draws, warmup or 300)


def _named(posterior: xr.Dataset, dims: Mapping[str, Mapping[str, Any]]) -> xr.Dataset:
    for name, axes in dims.items():
        if name not in posterior:
            raise unknown("parameter", name, posterior.data_vars)
        labels = {axis: [str(label) for label in each] for axis, each in axes.items()}
        if posterior[name].shape[2:] != tuple(map(len, labels.values())):
            raise ValueError(f"'{name}' has the shape {posterior[name].shape[2:]}, which its dims do not match.")
        posterior = posterior.assign({name: (("chain", "draw", *labels), posterior[name].to_numpy())}).assign_coords(
            labels
        )
    return posterior
