"""Accuracy with its interval, and paired tests between speakers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats


def accuracy(correct: pd.Series | np.ndarray) -> dict[str, float]:
    """``n``, ``accuracy``, and the 95% Wilson interval ``low`` to ``high``."""
    wins, count = int(np.sum(correct)), len(correct)
    interval = stats.binomtest(wins, count).proportion_ci(method="wilson")
    return {"n": count, "accuracy": wins / count, "low": interval.low, "high": interval.high}


def paired_test(first: Sequence[bool] | np.ndarray, second: Sequence[bool] | np.ndarray) -> float:
    """The two-sided p-value of McNemar's exact test, for two speakers' successes in the same games.

    Args:
        first, second: for each game, whether that speaker was understood.

    Example:
        >>> round(rsa.paired_test([True] * 9 + [False], [False] * 9 + [True]), 3)
        0.021
    """
    mine, theirs = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    if mine.shape != theirs.shape:
        raise ValueError(f"A paired test needs the same games, but there are {len(mine)} and {len(theirs)}.")
    differing = int((mine != theirs).sum())
    return float(stats.binomtest(int((mine & ~theirs).sum()), differing).pvalue) if differing else 1.0
