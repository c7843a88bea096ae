"""Comparing fits by how well they predict what was left out."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special

from pragmatics.fitting import arviz_versions, diagnostics, results
from pragmatics.fitting.arviz_versions import group
from pragmatics.fitting.problem import FitWarning
from pragmatics.inference.labels import unknown


def compare(fits: Mapping[Any, Any], *, leave_out: str = "trial") -> pd.DataFrame:
    """A row for each of several fits to the same trials, in the order given.

    Args:
        fits: results of :func:`fit` by name, such as by depth.
        leave_out: the unit of PSIS-LOO: a ``"trial"``, or a whole ``"participant"``.

    Returns:
        ``rank`` (0 is best); ``elpd`` with its ``se``; ``elpd_diff`` from the best with ``se_diff``; ``p_loo``, the
        effective number of parameters; the stacking ``weight``; ``log_bayes_factor`` against the model with the most
        evidence, where the route gives it; Pearson's ``r`` between the model and people's mean responses; and the
        worst ``pareto_k``. Before them stands the posterior median of each single-number parameter, which is empty
        where it has no effect.
    """
    if leave_out not in ("trial", "participant"):
        raise unknown("unit to leave out", leave_out, ["trial", "participant"])
    if not fits:
        raise ValueError("There are no fits to compare.")
    stored = [group(each, "distinct").attrs for each in fits.values()]
    if (newest := max(each["format"] for each in stored)) > results.FORMAT:
        raise ValueError(f"A fit has the newer format version {newest}. Upgrade pragmatics.")
    if len({each["trials"] for each in stored}) > 1:
        raise ValueError("These fits are not to the same trials, in the same order, so they cannot be compared.")
    pointwise, rows, medians = [], [], []
    for name, each in fits.items():
        posterior, agreed = group(each, "posterior"), agreement(each)
        if (draws := posterior.sizes["chain"] * posterior.sizes["draw"]) < arviz_versions.LEAST_DRAWS:
            raise ValueError(
                f"LOO needs at least {arviz_versions.LEAST_DRAWS} draws, and the fit {name!r} has {draws}."
            )
        log_likelihood, units = _units(each, leave_out)
        elpd, shapes = arviz_versions.pointwise_loo(posterior, log_likelihood)
        for complaint in diagnostics.pareto_complaint(shapes, leave_out):
            warnings.warn(f"Model {name!r}: {complaint}", FitWarning, stacklevel=2)
        within = special.logsumexp(log_likelihood, (0, 1)) - np.log(log_likelihood[..., 0].size)
        pointwise.append(np.stack([elpd[units], within[units]]))
        flat = agreed["model"].std() < 1e-9 or agreed["people"].std() < 1e-9 or len(agreed) < 2
        effective = [key for key in posterior.data_vars if key not in posterior.attrs["no_effect"].split(",")]
        medians.append(
            {
                key: float(posterior[key].median()) if key in effective else np.nan
                for key in posterior.data_vars
                if posterior[key].ndim == 2 and key != "lp"
            }
        )
        evidence = posterior.attrs.get("log_marginal_likelihood", np.nan)
        rows.append(
            {
                "log_bayes_factor": evidence,
                "r": np.nan if flat else agreed["model"].corr(agreed["people"]),
                "pareto_k": shapes.max(),
            }
        )
    weights = (
        group(each, "constant_data")["weight"].to_numpy() if leave_out == "trial" else np.ones(pointwise[0].shape[1])
    )
    merged = (
        pd.DataFrame(np.concatenate(pointwise).T)
        .assign(weight=weights)
        .groupby(list(range(2 * len(fits))))
        .sum()
        .reset_index()
    )
    elpds, withins, weights = (
        merged.to_numpy()[:, 0:-1:2].T,
        merged.to_numpy()[:, 1:-1:2].T,
        merged["weight"].to_numpy(),
    )
    totals = elpds @ weights
    differences = elpds - elpds[totals.argmax()]
    table = pd.DataFrame({
        "rank": np.argsort(np.argsort(-totals, kind="stable")),
        "elpd": totals,
        "se": _standard_error(elpds, weights),
        "elpd_diff": differences @ weights,
        "se_diff": _standard_error(differences, weights),
        "p_loo": (withins - elpds) @ weights,
        "weight": _stacking(elpds, weights),
    }).join(pd.DataFrame(rows))  # fmt: skip
    table["log_bayes_factor"] -= table["log_bayes_factor"].max()
    table = (
        pd.DataFrame(medians, index=table.index)
        .rename(columns=lambda key: f"{key}_median" if key in table else key)
        .join(table)
    )
    return table.set_axis(pd.Index(list(fits), name="model", tupleize_cols=False))


def agreement(fit: Any) -> pd.DataFrame:
    """A fit's mean prediction (``model``) beside the mean response (``people``), by ``role``, ``condition``
    and ``option``.
    """
    return (
        group(fit, "agreement")
        .to_dataframe()
        .reset_index(drop=True)[["role", "condition", "option", "n", "people", "model"]]
    )


def _units(fit: Any, leave_out: str) -> tuple[np.ndarray, np.ndarray]:
    """The log-likelihood ``(chain, draw, distinct unit)``, and which of those each unit is."""
    distinct, design = group(fit, "distinct"), group(fit, "constant_data")
    by_cell, cells, people = (
        distinct["log_likelihood"].to_numpy(),
        design["cell"].to_numpy(),
        design["person"].to_numpy(),
    )
    if leave_out == "trial":
        return by_cell, cells
    if (people < 0).any():
        raise ValueError("To leave participants out, every trial needs a participant.")
    present = np.unique(people)
    if "participant_log_likelihood" in distinct:
        return distinct["participant_log_likelihood"].to_numpy()[..., present], np.arange(len(present))
    counts = sparse.csr_array((design["weight"].to_numpy(), (cells, people)))[:, present]
    return (by_cell.reshape(-1, by_cell.shape[2]) @ counts).reshape(*by_cell.shape[:2], -1), np.arange(len(present))


def _standard_error(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the weighted sum of each row."""
    return np.sqrt((terms - (terms @ weights / weights.sum())[:, None]) ** 2 @ weights)


def _stacking(elpds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mixture of the models that best predicts the left-out units (Yao, Vehtari, Simpson and Gelman 2018)."""
    densities, shares = np.exp(elpds - elpds.max(0)) + 1e-300, weights / weights.sum()
    found = optimize.minimize(
        lambda mix: (-np.log(mix @ densities) @ shares, -densities @ (shares / (mix @ densities))),
        np.full(len(elpds), 1 / len(elpds)),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(elpds),
        constraints={"type": "eq", "fun": lambda mix: mix.sum() - 1},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    return np.where(found.x < 1e-9, 0.0, found.x)
