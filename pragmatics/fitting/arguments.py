"""What a fit notes of its model's arguments, so that the model can be run again from the fit alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pragmatics.fitting.building import LAPSE
from pragmatics.fitting.effects import Basis, Effects
from pragmatics.fitting.on_trials import ModelOnTrials
from pragmatics.fitting.parameters import Pooled, Prior, is_drawn
from pragmatics.fitting.regression import Regression

Note = Mapping[str, Any]
"""A ``kind``, which is ``"drawn"``, ``"fixed"``, ``"pooled"``, ``"regression"`` or ``"unsaved"``, and its details."""


def noted(model: ModelOnTrials) -> str:
    """A note on each argument, and on the lapse rate if it is used, as JSON."""
    priors = ({LAPSE: model.builder.lapse} if model.shares_lapse else {}) | model.builder.priors
    notes = {
        name: _of_regression(model.effects[name]) if name in model.effects else _of_prior(prior)
        for name, prior in priors.items()
    }
    return json.dumps(notes)


def _of_prior(prior: Prior) -> Note:
    if is_drawn(prior):
        return {"kind": "drawn"}
    if isinstance(prior, Pooled):
        return {"kind": "pooled", "median": _of_prior(prior.median), "spread": _of_prior(prior.spread)}
    value = prior.item() if isinstance(prior, np.generic) else prior
    return {"kind": "fixed", "value": value} if _is_json(value) else {"kind": "unsaved"}


def _is_json(value: Any) -> bool:
    """Whether it would come back as it is, as a tuple or a dict with numbers as keys would not."""
    if type(value) is dict:
        return all(type(key) is str and _is_json(each) for key, each in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (bool, int, float, str)


def _of_regression(effects: Effects) -> Note:
    covariates = effects.basis.covariates
    over = {axis: list(labels) for axis, labels in effects.over.items()} if effects.regression.over else None
    return {
        "kind": "regression",
        "formula": effects.regression.formula,
        "link": effects.regression.link,
        "over": over if _is_json(over) else {axis: list(map(str, labels)) for axis, labels in effects.over.items()},
        "covariates": covariates.to_dict("list"),
        "levels": {name: list(column.cat.categories) for name, column in covariates.select_dtypes("category").items()},
        "counts": effects.basis.counts.tolist(),
    }


def regression_of(note: Note) -> tuple[Regression, Basis]:
    """From its note. Its priors are left out, since the fit has a value for every coefficient."""
    covariates = pd.DataFrame(note["covariates"], index=range(len(note["counts"])))
    kinds = {name: pd.CategoricalDtype(levels, ordered=True) for name, levels in note["levels"].items()}
    basis = Basis(covariates.astype(kinds), np.array(note["counts"]))
    return Regression(note["formula"], note["link"], over=note["over"]), basis
