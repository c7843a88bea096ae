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
    """A fit's mean predictions beside people's mean responses, as a DataFrame.

    Args:
        fit: the result of :func:`fit`.

    Returns:
        A row for each ``role``, ``condition`` and ``option``, with the prediction in ``model`` and the response in
        ``people``.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> trials = pd.DataFrame({"given": "some", "choice": [1, 2], "count": [80, 20]})  # made up
        >>> rsa.agreement(rsa.fit_depths(lexicon, trials, [0], lapse=0.05)[0]).round(2)
               role condition option      n  people  model
        0  listener      some      1  100.0     0.8    0.5
        1  listener      some      2  100.0     0.2    0.5
    """
    return (
        group(fit, "agreement")
        .to_dataframe()
        .reset_index(drop=True)[["role", "condition", "option", "n", "people", "model"]]
    )
