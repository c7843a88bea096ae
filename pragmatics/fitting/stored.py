"""Reading a finished fit, which does not need ArviZ to be loaded."""

from __future__ import annotations

from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

Fit: TypeAlias = Any
"""What :func:`fit` returns: an ``InferenceData`` under ArviZ 0.23, and a ``DataTree`` under 1.x."""

FORMAT = 1


def is_fit(thing: object) -> bool:
    """Whether it is an ArviZ object. Those are mappings too."""
    return hasattr(thing, "add_groups") or isinstance(thing, xr.DataTree)


def group(fit: Fit, name: str) -> xr.Dataset:
    """One group of an ArviZ object that :func:`fit` made."""
    names = fit.groups() if hasattr(fit, "add_groups") else getattr(fit, "children", ())
    if name not in names:
        raise ValueError(f"This is not a whole result of pragmatics.fit: it has no group '{name}'.")
    return fit[name] if isinstance(fit[name], xr.Dataset) else fit[name].to_dataset()


def agreement(fit: Fit) -> pd.DataFrame:
    """A fit's mean prediction (``model``) beside the mean response (``people``), by ``role``, ``condition``
    and ``option``.
    """
    return (
        group(fit, "agreement")
        .to_dataframe()
        .reset_index(drop=True)[["role", "condition", "option", "n", "people", "model"]]
    )
