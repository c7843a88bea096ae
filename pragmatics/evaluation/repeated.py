"""Intervals for judgments in which participants and items repeat, so that the judgments are not independent.

The variance of a mean is the two-way cluster-robust one (Cameron, Gelbach and Miller 2011). Its degrees of freedom are
those of the participants or of the items, whichever are fewer.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from pragmatics.evaluation.statistics import accuracy

FACTORS = ["by_participant", "by_item"]
"""The columns that number each judgment's participant and item."""


class _Spread(NamedTuple):
    """An estimate's variance, and the number of independent groups that it rests on."""

    variance: float
    groups: int

    @property
    def t(self) -> float:
        return float(stats.t.ppf(0.975, self.groups - 1))


def repeating(judgments: pd.DataFrame, factors: list[str] = FACTORS) -> list[str]:
    """Those factors that have several labels, some of them more than once."""
    return [name for name in factors if 1 < judgments[name].nunique() < len(judgments)]


def _spread(judgments: pd.DataFrame, influence: pd.Series) -> _Spread:
    """Of an estimate whose error is the sum of each judgment's ``influence``."""

    def by(groups: list[pd.Series]) -> _Spread:
        totals = influence.groupby(groups).sum()
        return _Spread(len(totals) * totals.var(), len(totals))

    factors = [judgments[name] for name in repeating(judgments)] or [judgments.index.to_series()]
    each = [by([factor]) for factor in factors]
    both = sum(one.variance for one in each) - by(factors).variance  # This can fall below either, or below 0.
    return _Spread(max(both, *(one.variance for one in each)), min(one.groups for one in each))


def _influence(values: pd.Series) -> pd.Series:
    return (values - values.mean()) / len(values)


def share(judgments: pd.DataFrame, column: str) -> dict[str, float]:
    """As ``accuracy``, with Wilson's interval at the effective number of judgments (Korn and Graubard 1998)."""
    plain = accuracy(judgments[column])
    if not repeating(judgments):
        return plain
    mean, spread, z = plain["accuracy"], _spread(judgments, _influence(judgments[column])), stats.norm.ppf(0.975)
    if mean in (0, 1):  # Nothing shows how much the groups differ, so each counts once.
        count = spread.groups
    else:
        variance = max(spread.variance, mean * (1 - mean) / len(judgments))
        count = mean * (1 - mean) / variance * (z / spread.t) ** 2
    centre = (count * mean + z**2 / 2) / (count + z**2)
    margin = z * math.sqrt(count * mean * (1 - mean) + z**2 / 4) / (count + z**2)
    return plain | {"low": max(0.0, centre - margin), "high": min(1.0, centre + margin)}


def _interval(estimate: float, judgments: pd.DataFrame, influence: pd.Series) -> tuple[float, float, float]:
    """The 95% interval, and the p-value against 0. They are NaN where the judgments show no spread."""
    spread = _spread(judgments, influence)
    if not spread.variance > 1e-20:
        return np.nan, np.nan, np.nan
    error = math.sqrt(spread.variance)
    p_value = 2 * stats.t.sf(abs(estimate) / error, spread.groups - 1)
    return estimate - spread.t * error, estimate + spread.t * error, p_value


def mean_interval(judgments: pd.DataFrame, column: str) -> tuple[float, float]:
    """The 95% interval of a column's mean."""
    return _interval(judgments[column].mean(), judgments, _influence(judgments[column]))[:2]


def difference(first: pd.DataFrame, second: pd.DataFrame, column: str) -> tuple[float, float, float, float]:
    """The first mean minus the second, its 95% interval, and its p-value. What the two sets share cancels."""
    estimate = first[column].mean() - second[column].mean()
    influence = pd.concat([_influence(first[column]), -_influence(second[column])])
    return estimate, *_interval(estimate, pd.concat([first, second]), influence)
