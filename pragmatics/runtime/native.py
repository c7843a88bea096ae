"""Arguments that come from NumPy or from a DataFrame, as Python's own."""

from __future__ import annotations

from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd


def native(value: Any) -> Any:
    """With Python's scalars in place of NumPy's, which overflow, print otherwise, and fit neither JSON nor a seed."""
    if type(value) is dict:
        return dict(map(native, value.items()))
    if type(value) in (list, tuple):
        return type(value)(map(native, value))
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def make_fields_native(frozen: Any) -> None:
    """The same for each field of a frozen dataclass, while it is being built."""
    for field in fields(frozen):
        if isinstance(value := getattr(frozen, field.name, None), np.generic):
            object.__setattr__(frozen, field.name, native(value))


def by_place(items: Any) -> Any:
    """Something whose ``[0]`` is its first item. In a sorted or filtered Series, that would be another row."""
    return items.tolist() if isinstance(items, pd.Series) else items


def require_count(name: str, value: int) -> None:
    """Refuse a number of samples or the like that is not 1 or more."""
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
