"""All that differs between ArviZ 0.23 (``InferenceData``) and 1.x (``DataTree``)."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import numpy as np
import xarray as xr

from pragmatics.fitting.stored import Fit
from pragmatics.fitting.stored import group as group

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces 1.x on import.
    import arviz as az

LEAST_DRAWS = 100
"""For PSIS, which fits a tail to them."""
_OLD = az.__version__.startswith("0.")


def assemble(groups: Mapping[str, xr.Dataset]) -> Fit:
    """An ArviZ object with these groups."""
    return az.InferenceData(**groups) if _OLD else xr.DataTree.from_dict(dict(groups))


def dithered(log_likelihood: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """1.x refuses a ``(chain, draw, unit)`` array in which a unit's draws are all equal, as where no parameter acts."""
    return np.add(log_likelihood, 1e-10 * np.random.default_rng(0).random((*log_likelihood.shape[:2], 1)), out=out)


def rhat(draws: xr.Dataset) -> dict[str, float]:
    """The worst R-hat of each variable."""
    with np.errstate(divide="ignore", invalid="ignore"):  # A chain that never moved has no variance.
        found = az.rhat(draws)
    return {str(name): float(found[name].max()) for name in draws.data_vars}


def effective_draws(draws: np.ndarray) -> float:
    """The effective sample size of the mean of ``(chain, draw)``."""
    with warnings.catch_warnings(action="ignore"):  # Of more chains than draws.
        return float(az.ess(xr.Dataset({"x": (("chain", "draw"), draws)}), method="mean")["x"])


def pointwise_loo(posterior: xr.Dataset, log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """PSIS-LOO's ELPD and Pareto k for each unit of ``(chain, draw, unit)``. A constant one needs no smoothing."""
    elpd, shape = log_likelihood[0, 0].copy(), np.zeros(log_likelihood.shape[2])
    varying = np.ptp(log_likelihood, axis=(0, 1)) > 1e-8
    if varying.any():
        coords = {name: posterior[name] for name in ("chain", "draw")}
        units = xr.Dataset({"unit": (("chain", "draw", "units"), log_likelihood[..., varying])}, coords)
        sampled = posterior[[name for name in posterior.attrs["parameters"].split(",") if name in posterior]]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The callers say the same, with advice that fits.
            result = az.loo(assemble({"posterior": sampled, "log_likelihood": units}), pointwise=True)
        elpd[varying], shape[varying] = (result.loo_i if _OLD else result.elpd_i).values, result.pareto_k.values
    return elpd, shape
