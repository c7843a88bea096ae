"""Which trials depend on a regression, and so need its covariates."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from pragmatics.errors import PrecisionWarning
from pragmatics.fitting.alignment import scalars_of, tables_of
from pragmatics.fitting.building import Builder
from pragmatics.fitting.covariates import Covariates
from pragmatics.fitting.effects import Basis, Effects
from pragmatics.fitting.formula import Formula
from pragmatics.fitting.mixture import TYPE
from pragmatics.fitting.parameters import Sites
from pragmatics.fitting.regression import axes_of
from pragmatics.fitting.trials import Trials
from pragmatics.tables.labels import GAME, Axes, Labels
from pragmatics.tables.selection import Selection, selection_in
from pragmatics.tables.values import Values


def effects_of(
    builder: Builder, trials: Trials, bases: Mapping[str, Basis]
) -> tuple[dict[str, Effects], dict[str, Effects]]:
    """The regressions on the trials: those on the responses, and those on the shares of a mixture."""
    on_responses: dict[str, Effects] = {}
    on_shares: dict[str, Effects] = {}
    for name, regression in builder.regressions.items():
        roles, types = _reach(builder, name)
        if roles and types:
            raise ValueError(f"'{name}' acts on the shares and on the responses. Give each a Regression of its own.")
        over = axes_of(regression)
        if regression.link == "softmax" and not over:
            if types is None:
                raise ValueError(
                    f"'{name}' has link='softmax', so give it to a Mixture as it is, or name its axis with over=."
                )
            over = {TYPE: types}
        rows = trials.rows[trials.rows["role"].isin(roles)]
        if name in bases and types is None and rows.empty:
            continue  # None of the trials to be predicted depends on it.
        covariates = Covariates(name, Formula(regression.formula), trials, rows if len(rows) else trials.rows)
        (on_responses if types is None else on_shares)[name] = Effects(regression, covariates, over, bases.get(name))
    return on_responses, on_shares


def _reach(builder: Builder, name: str) -> tuple[list[str], Labels | None]:
    """The roles that a regression acts on, and the types if it acts on their shares. Its axis shows where it went."""
    two_rows: Axes = {GAME: Selection((None, None))}
    with Sites({}, None):
        built = builder.build(lambda each: builder.stand_in(each, two_rows if each == name else None))
    with warnings.catch_warnings(action="ignore", category=PrecisionWarning):
        found = tables_of(built.types)
    roles = []
    for responses, tables in zip(built.types, found, strict=True):
        for role, response in responses.items():
            parts = [tables[role].log, built.lapse_of(response), *scalars_of(response).values()]
            if any(_varies(name, part) for part in parts):
                roles.append(role)
    shares = None if built.mixture is None else built.mixture.shares
    return roles, shares.axes[TYPE] if shares is not None and _varies(name, shares) else None


def _varies(name: str, part: Any) -> bool:
    if isinstance(part, Mapping):
        return any(_varies(name, each) for each in part.values())
    if not isinstance(part, Values):
        return False
    if part.batch_shape.numel() > 1:
        raise ValueError(f"The model takes the bare .tensor of '{name}', which then cannot be matched to the trials.")
    return selection_in(part.axes) is not None
