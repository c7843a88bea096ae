"""Turning what users write (functions, dicts, lists, tensors) into labelled values."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pragmatics.inference.labels import GAME, Axes, Labels, listing, unknown
from pragmatics.inference.memory import check_fits
from pragmatics.inference.values import Values, align, lift


def tabulate(source: Any, /, **axes: Iterable[Hashable]) -> Values:
    """Values over the given axes, from a function of their labels, from nested dicts, or from an array.

    >>> float(tabulate(lambda world, threshold: world > threshold, world=[1, 2], threshold=[1]).sum("world"))
    1.0
    """
    return from_source(source, {name: Labels.of(name, labels) for name, labels in axes.items()})


def grid(**axis: Iterable[float]) -> Values:
    """An axis whose values are its labels. ``alpha=grid(alpha=[1, 2, 4])`` evaluates three alphas at once."""
    if len(axis) != 1:
        raise ValueError("A grid has one axis, as in grid(alpha=[1, 2, 4]). Make one grid for each parameter.")
    ((name, numbers),) = axis.items()
    labels = Labels.of(name, numbers)
    return Values(torch.tensor(labels.names, dtype=torch.float64), {name: labels})


def from_source(source: Any, axes: Axes, default: float | None = None) -> Values:
    """As :func:`tabulate`. Dicts may omit labels if there is a ``default``."""
    sizes = {name: len(labels) for name, labels in axes.items()}
    check_fits(sizes, torch.device("cpu"))
    if callable(source):
        return _stack(list(itertools.starmap(_by_name(source, list(axes)), itertools.product(*axes.values()))), axes)
    if isinstance(source, Mapping) or hasattr(source, "to_dict"):
        return _stack(_cells(source, list(axes.items()), default), axes)
    tensor = source if isinstance(source, Tensor) else torch.from_numpy(np.array(source, dtype=np.float64))
    if tuple(tensor.shape[-len(axes) :]) != tuple(sizes.values()):
        expected = " x ".join(f"{size} {name}s" for name, size in sizes.items())
        raise ValueError(f"Expected values for {expected}, but their shape is {tuple(tensor.shape)}.")
    return Values(tensor if tensor.is_floating_point() else tensor.double(), axes)


def over_axis(source: Any, axis: str, like: Values, what: str, default: float | None = None) -> Values:
    """An agent's argument as values over ``axis`` of ``like``, on its device and with its dtype.

    A function takes a label of ``axis``, and may name other axes of ``like`` as further arguments. A dict maps labels
    to values, or games to such dicts.
    """
    try:
        if axis not in like.axes:
            raise unknown("axis", axis, like.axes)
        labels = like.axes[axis]
        if isinstance(source, Values):
            values = source
        elif isinstance(source, int | float) or (isinstance(source, Tensor) and source.dim() == 0):
            values = lift(source, like)
        elif isinstance(source, Mapping) and GAME in like.axes and any(isinstance(v, Mapping) for v in source.values()):
            values = _by_game(source, axis, like.axes, default)
        elif callable(source):
            others = [name for name in _required(source)[1:] if name in like.axes and name != axis]
            values = from_source(source, {name: Labels(like.axes[name].names) for name in (axis, *others)})
        else:
            values = from_source(source, {axis: Labels(labels.names) if labels.slots is not None else labels}, default)
        return values._labelled_like(like.axes).to(like.tensor.device, like.tensor.dtype)
    except ValueError as error:
        raise ValueError(f"In the {what}: {error}") from error


def _required(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions, such as float, have no signature.
        return []
    return [each.name for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]


def _by_name(function: Callable[..., Any], axes: list[str]) -> Callable[..., Any]:
    """``function`` with its arguments in the order of ``axes``. Those named after an axis get that axis."""
    parameters = _required(function)
    if len(parameters) != len(axes):
        try:
            inspect.signature(function).bind(*axes)
        except TypeError:
            raise ValueError(
                f"The function takes ({', '.join(parameters)}), but the axes are ({', '.join(axes)})."
            ) from None
        except ValueError:
            pass
        return function
    unnamed = (place for place, name in enumerate(axes) if name not in parameters)
    order = [axes.index(name) if name in axes else next(unnamed) for name in parameters]
    return function if order == sorted(order) else lambda *labels: function(*(labels[place] for place in order))


def _cells(source: Any, axes: Sequence[tuple[str, Labels]], default: float | None) -> list[Any]:
    (name, labels), inner = axes[0], axes[1:]
    if not hasattr(source, "items"):
        if len(source) != len(labels):
            raise ValueError(f"Expected values for {len(labels)} {name}s, but there are {len(source)}.")
        source = dict(zip(labels, source, strict=True))
    if hasattr(source, "columns"):
        source = dict(source.iterrows())
    found: dict[int, Any] = {}
    for label, value in source.items():
        if (number := labels.number(label, name)) in found:
            raise ValueError(f"The {name} {label!r} has two values.")
        found[number] = value
    if default is None and len(found) < len(labels):
        raise ValueError(
            f"There is no value for the {name} {listing(n for i, n in enumerate(labels) if i not in found)}."
        )
    if not inner:
        return [found.get(number, default) for number in range(len(labels))]
    return [cell for number in range(len(labels)) for cell in _cells(found.get(number, {}), inner, default)]


def _by_game(source: Mapping[Hashable, Any], axis: str, axes: Axes, default: float | None) -> Values:
    labels, cells = axes[axis], []
    for game, row in enumerate(_cells(source, [(GAME, axes[GAME])], None if default is None else math.nan)):
        own = labels if labels.slots is None else labels.in_game(game)
        cells += _cells(row if isinstance(row, Mapping) else {}, [(axis, own)], default) + [0.0] * (
            len(labels) - len(own)
        )
    return _stack(cells, {GAME: axes[GAME], axis: labels})


def _stack(cells: list[Any], axes: Axes) -> Values:
    """One table from its cells, which may themselves be tensors (parameters) or values (grids)."""
    shape = [len(labels) for labels in axes.values()]
    if not any(issubclass(kind, Tensor | Values) for kind in set(map(type, cells))):
        for place, cell in enumerate(cells):
            if not isinstance(cell, int | float | np.number | np.bool_):
                where = [
                    labels.names[int(i)]
                    for labels, i in zip(axes.values(), np.unravel_index(place, shape), strict=True)
                ]
                raise ValueError(f"The value at {listing(where)} is {cell!r}, which is not a number.")
        return Values(torch.from_numpy(np.array(cells, dtype=np.float64)).view(shape), axes)
    double = Values(torch.zeros((), dtype=torch.float64))
    outer, tensors = align(*(lift(float(cell) if isinstance(cell, np.bool_) else cell, double) for cell in cells))
    stacked = torch.stack(torch.broadcast_tensors(*(tensor.double() for tensor in tensors)), -1)
    return Values(stacked.unflatten(-1, shape), outer | axes)
