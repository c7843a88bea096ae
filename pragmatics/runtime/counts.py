"""Whole-number arguments, which may come from ``np.arange`` or from a DataFrame."""

from __future__ import annotations

from numbers import Integral
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def native(value: T) -> T:
    """A NumPy scalar as Python's own, which JSON and the seeding of generators need. Anything else is unchanged."""
    return value.item() if isinstance(value, np.generic) else value


def require_count(name: str, value: int) -> None:
    """Refuse a number of samples or the like that is not 1 or more."""
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
