"""Checking agents' arguments, and turning them into values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pragmatics.agents.scope import Node, Scope
from pragmatics.inference import logspace
from pragmatics.inference.labels import Labels, unknown
from pragmatics.inference.table import Table, distribution, log_weights
from pragmatics.inference.tabulate import grid, over_axis
from pragmatics.inference.values import Values, merge_axes

Parameter = float | Sequence[float] | Tensor | Values
"""A number, a list of numbers (which adds an axis), a tensor (such as a Pyro sample), or values over named axes."""

Latents = str | Sequence[str] | Mapping[str, Any] | None
"""The names of latents with flat priors, or a dict from each name to its prior (None for flat)."""


def parameter(
    value: Parameter, name: str, like: Values | None = None, *, least: float = 0.0, infinite: bool = False
) -> Values | float:
    """A checked parameter, on the device and with the dtype of ``like``."""
    if isinstance(value, torch.distributions.Distribution):
        raise TypeError(
            f"{name} is a distribution. Draw it with pyro.sample, or give it to fit(..., priors={{'{name}': ...}})."
        )
    if isinstance(value, int | float | np.number):
        if not (least <= value < math.inf or (infinite and value == math.inf)) or value == -math.inf:
            raise ValueError(f"{name} must be a number{_at_least(least)}, not {value}.")
        return float(value)
    if isinstance(value, str) or not isinstance(value, Tensor | Values | Iterable):
        raise TypeError(f"{name} must be a number, a list of numbers or a tensor, not {value!r}.")
    values = (
        Values(value) if isinstance(value, Tensor) else value if isinstance(value, Values) else grid(**{name: value})
    )
    tensor = values.tensor
    if not tensor.is_meta and not (good := tensor.isfinite() & (tensor >= least)).all():
        raise ValueError(
            f"{name} must be finite{_at_least(least, ' and')}, but one value is {tensor[~good][0].item()}."
        )
    return values if like is None else values.to(like.tensor.device, like.tensor.dtype)


def _at_least(least: float, joiner: str = " that is") -> str:
    return "" if least == -math.inf else f"{joiner} at least {least:g}"


def amplified(gain: float, alpha: Parameter) -> float:
    """``gain`` after a soft-max with ``alpha``. An argmax rounds its ties, and so starts afresh."""
    value = parameter(alpha, "alpha", infinite=True)
    if isinstance(value, Values):
        value = 1.0 if value.tensor.is_meta else value.tensor.max().item()
    return 1.0 if value == math.inf else gain * max(value, 1.0)


def log_prior(prior: Any, axis: str, like: Values, scope: Scope) -> Values:
    """A prior over ``axis``: flat, another agent, a table, or weights that are normalised here."""
    what = f"prior over {axis}s" if axis in ("world", "utterance") else f"prior over '{axis}'"
    if axis not in like.axes:
        raise unknown("axis", axis, like.axes)
    if prior is None:
        labels = like.axes[axis]
        flat = like.tensor.new_full([len(labels)], -math.log(len(labels)))
        if labels.games is None:
            return Values(flat, {axis: labels})
        return Values(flat.expand(len(labels.games), -1), {"game": labels.games, axis: labels})
    if isinstance(prior, Node | Table):
        log = over_axis(scope.log(prior) if isinstance(prior, Node) else prior.log, axis, like, what)
        if axis not in log.axes:
            raise ValueError(f"The {what} must have the axis '{axis}', but has only {list(log.axes)}.")
        return log
    weights = log_weights(over_axis(prior, axis, like, what), what)
    if axis not in weights.axes:
        raise ValueError(f"The {what} must have a value for each {axis}.")
    log = Table.from_scores(weights, axis).log
    if not log.tensor.is_meta and log.tensor.isneginf().all():
        raise ValueError(f"The {what} is zero everywhere.")
    return log


def named_latents(latents: Latents) -> dict[str, Any]:
    """Each latent's prior."""
    if isinstance(latents, Mapping):
        return dict(latents)
    return dict.fromkeys([latents] if isinstance(latents, str) else latents or ())


def with_axes_of(values: Values, others: Iterable[Any]) -> Values:
    """A stand-in that has the axes of ``values`` and of those ``others`` that are tables or values."""
    labelled = [each.log if isinstance(each, Table) else each for each in others if isinstance(each, Table | Values)]
    if all(each.axes.keys() <= values.axes.keys() for each in labelled):
        return values
    axes = merge_axes(values, *labelled)
    return Values(values.tensor.new_zeros(()).expand([len(labels) for labels in axes.values()]), axes)


def log_cost(cost: Any, like: Values) -> Values:
    """Each utterance's cost. One that a dict leaves out is free, and an infinite one is never said."""
    values = over_axis(cost, "utterance", like, "cost", default=0.0)
    if "utterance" not in values.axes:
        raise ValueError("A cost that is the same for every utterance has no effect. Give a dict or a function.")
    if not values.tensor.is_meta and not (values.tensor > logspace.IMPOSSIBLE).all():
        raise ValueError("Each cost must be a number, but one is NaN or -inf.")
    return values


def noise(channel: Any, utterances: Labels) -> Table:
    """P(heard | utterance), from a table, a dict of dicts, or a function of both."""
    if isinstance(channel, Table):
        if channel.over != ("heard",) or "utterance" not in channel.axes:
            raise ValueError("A channel must be a table over the axis 'heard', given 'utterance'.")
        return channel
    names = Labels(utterances.names)
    if isinstance(channel, Mapping):
        channel = {said: dict.fromkeys(names, 0.0) | dict(row) for said, row in channel.items()}
    return distribution(channel, "heard", utterance=names, heard=names)
