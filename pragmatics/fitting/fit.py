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

from pragmatics.agents.recursion import recurse
from pragmatics.errors import FitWarning, PrecisionWarning, unknown
from pragmatics.files.tables import as_trials
from pragmatics.fitting import arviz_versions, choosing, diagnostics, identifiability, results
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.routes import Budget
from pragmatics.inference.level import CHOOSES
from pragmatics.runtime.devices import seeded
from pragmatics.runtime.progress import track

METHODS = ("auto", "grid", "importance", "nuts", "svi", "map")
DEFAULT_LAPSE = dist.Beta(1.0, 9.0)
DEFAULT_ALPHA = dist.LogNormal(0.0, 1.0)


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
        chains, draws: the shape of the result. With ``"map"`` it is one draw.
        warmup: NUTS's adaptation steps (default 300), or SVI's steps (default 600).
        ranges: ``(low, high)`` limits of the grid, by parameter.
        dims: names the axis of a vector parameter, as in ``{"salience": {"world": lexicon.worlds}}``. The labels
            must be in the order in which the model uses the vector.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if min(chains, draws) < 1 or (warmup is not None and warmup < 1) or seed < 0:
        raise ValueError("chains, draws and warmup must be at least 1, and the seed at least 0.")
    if ranges and method not in ("auto", "grid"):
        raise ValueError(f"ranges is for the grid, and has no effect with method='{method}'.")
    if warmup and method in ("grid", "importance", "map"):
        raise ValueError(f"warmup is for NUTS and SVI, and has no effect with method='{method}'.")
    priors, ranges = priors or {}, ranges or {}
    with seeded(seed):
        problem = Problem(model, as_trials(trials), priors, lapse)
        _require_used(problem, priors, lapse, ranges, dims or {})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PrecisionWarning)  # Only the posterior's matters, and it is checked below.
            problem.check_batching()
            problem.check_possible(problem.prior_draws[:8])
            method, found = choosing.draw(problem, "grid" if ranges else method, Budget(chains, draws, warmup), ranges)
            groups = results.groups(problem, found.vectors, 1 if method == "map" else chains, seed)
            idle, tangled = identifiability.idle(problem), identifiability.tangled(problem, found.vectors)
        high = found.vectors.quantile(0.9, 0, keepdim=True) if problem.dimensions else found.vectors[:1]
        next(problem.evaluations(high))
    posterior = _named(groups["posterior"], dims or {})
    complaints = [
        *found.complaints,
        *diagnostics.edge_complaints(problem, found.vectors),
        *diagnostics.effect_complaints(idle, tangled),
        *diagnostics.misfit_complaints(groups["agreement"].to_dataframe()),
    ]
    if found.diverging is not None:
        complaints += diagnostics.chain_complaints(posterior, list(problem.sites), found.diverging)
        groups["sample_stats"] = xr.Dataset(
            {"diverging": (("chain", "draw"), found.diverging.numpy())}, groups["distinct"][["chain", "draw"]].coords
        )
    if len(found.vectors) >= arviz_versions.LEAST_DRAWS:
        cells = groups["distinct"]["log_likelihood"].to_numpy()
        suspects = np.argsort(-cells.var((0, 1)))[:50]
        _, shapes = arviz_versions.pointwise_loo(posterior, cells[..., suspects])
        complaints += diagnostics.pareto_complaints(shapes, "trial", len(found.vectors))
    posterior.attrs |= {"method": method, "seed": seed, "no_effect": ",".join(idle), "warnings": "\n".join(complaints)}
    if found.log_evidence is not None:
        posterior.attrs["log_marginal_likelihood"] = found.log_evidence
    for complaint in complaints:
        warnings.warn(complaint, FitWarning, stacklevel=2)
    return arviz_versions.assemble(groups | {"posterior": posterior})


def _require_used(
    problem: Problem, priors: Mapping[str, Any], lapse: Any, ranges: Mapping[str, Any], dims: Mapping[str, Any]
) -> None:
    """Before any long work, speak of what was given and could have no effect."""
    if lapse is not DEFAULT_LAPSE and "lapse" in priors and problem.shares_lapse:
        raise ValueError("The lapse rate is given twice: among the priors, and as lapse=. Give it once.")
    if lapse is not DEFAULT_LAPSE and not problem.shares_lapse:
        warnings.warn(
            "lapse= has no effect, since every response model has a lapse of its own.", FitWarning, stacklevel=3
        )
    for names, known in ((ranges, problem.sites), (dims, problem.first.values)):
        if strangers := [name for name in names if name not in known]:
            raise unknown("parameter", strangers[0], known)
    for complaint in diagnostics.order_complaints(problem, dims):
        warnings.warn(complaint, FitWarning, stacklevel=3)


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

        own = dict(options)
        if depth == 0 and options.get("ranges"):  # There is no alpha at depth 0.
            own["ranges"] = {name: limits for name, limits in options["ranges"].items() if name != "alpha"}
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


def _named(posterior: xr.Dataset, dims: Mapping[str, Mapping[str, Any]]) -> xr.Dataset:
    for name, axes in dims.items():
        labels = {axis: [str(label) for label in each] for axis, each in axes.items()}
        if posterior[name].shape[2:] != tuple(map(len, labels.values())):
            raise ValueError(f"'{name}' has the shape {posterior[name].shape[2:]}, which its dims do not match.")
        posterior = posterior.assign({name: (("chain", "draw", *labels), posterior[name].to_numpy())}).assign_coords(
            labels
        )
    return posterior
