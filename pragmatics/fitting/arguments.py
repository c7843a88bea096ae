"""What a fit notes of its model's arguments, so that the model can be run again from the fit alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch

from pragmatics.fitting.building import LAPSE
from pragmatics.fitting.effects import Basis, Effects
from pragmatics.fitting.on_trials import ModelOnTrials
from pragmatics.fitting.parameters import Pooled, Prior, is_drawn
from pragmatics.fitting.placement import parameter_device
from pragmatics.fitting.regression import Regression
from pragmatics.runtime.devices import CPU, choose_device
from pragmatics.runtime.native import native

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
        device = parameter_device(prior)
        return {"kind": "drawn"} if device == CPU else {"kind": "drawn", "device": str(device)}
    if isinstance(prior, Pooled):
        return {"kind": "pooled", "median": _of_prior(prior.median), "spread": _of_prior(prior.spread)}
    value = native(prior)
    if not _is_plain(value):
        return {"kind": "unsaved"}
    return {"kind": "fixed", "value": _encoded(value)}


def _is_plain(value: Any) -> bool:
    if type(value) in (dict, list, tuple):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, bool | int | float | str)


def _encoded(value: Any) -> Any:
    """A container is stored with its kind, since JSON has no tuples, and only text as keys."""
    if not isinstance(value, dict | list | tuple):
        return value
    return {type(value).__name__: list(map(_encoded, value.items() if isinstance(value, dict) else value))}


def _decoded(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((kind, items),) = stored.items()
    return {"dict": dict, "list": list, "tuple": tuple}[kind](map(_decoded, items))


def value_of(note: Note) -> Any:
    """A fixed value, from its note."""
    return _decoded(note["value"])


def device_of_note(note: Note) -> torch.device:
    """Where the model received a drawn parameter, or the CPU on a machine that lacks that device."""
    try:
        return choose_device(note.get("device", CPU))
    except ValueError:
        return CPU


def _of_regression(effects: Effects) -> Note:
    covariates = effects.basis.covariates
    over = {axis: [each if _is_plain(each) else str(each) for each in labels] for axis, labels in effects.over.items()}
    return {
        "kind": "regression",
        "formula": effects.regression.formula,
        "link": effects.regression.link,
        "over": _encoded(over if effects.regression.over else None),
        "covariates": covariates.to_dict("list"),
        "levels": {name: list(column.cat.categories) for name, column in covariates.select_dtypes("category").items()},
        "counts": effects.basis.counts.tolist(),
    }


def regression_of(note: Note) -> tuple[Regression, Basis]:
    """From its note. Its priors are left out, since the fit has a value for every coefficient."""
    covariates = pd.DataFrame(note["covariates"], index=range(len(note["counts"])))
    kinds = {name: pd.CategoricalDtype(levels, ordered=True) for name, levels in note["levels"].items()}
    basis = Basis(covariates.astype(kinds), np.array(note["counts"]))
    return Regression(note["formula"], note["link"], over=_decoded(note["over"])), basis
