"""Where a fit's numbers are. Its samplers, priors and likelihood work on the CPU, wherever its model does."""

from __future__ import annotations

import copy
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.distributions import Distribution, Transform
from torch.distributions.constraints import Constraint

from pragmatics.runtime.devices import CPU, float64_device

Whole = TypeVar("Whole")
_HOLDS_TENSORS = (Distribution, Transform, Constraint)


def on_cpu_in_float64(value: Any) -> Tensor:
    """A number, a list or a tensor, as a fit holds its parameters."""
    return torch.as_tensor(value.cpu() if isinstance(value, Tensor) else value, dtype=torch.float64)


def parameter_device(prior: object) -> torch.device:
    """Where the model receives a parameter: as in Pyro, where its prior is, unless that device has no float64."""
    return float64_device(next((each.device for each in _tensors_in(prior) if not each.is_cpu), CPU))


def on_cpu(whole: Whole) -> Whole:
    """A distribution, a tensor or a number, with all its tensors on the CPU. Gradients pass through."""
    tensors = _tensors_in(whole)
    if all(each.is_cpu for each in tensors):
        return whole
    return copy.deepcopy(whole, memo={id(each): each.cpu() for each in tensors})


def _tensors_in(whole: object) -> list[Tensor]:
    tensors, parts, seen = [], [whole], set()  # A transform and its inverse hold each other.
    while parts:
        part = parts.pop()
        if isinstance(part, Tensor):
            tensors.append(part)
        elif isinstance(part, list | tuple):
            parts += part
        elif isinstance(part, _HOLDS_TENSORS) and id(part) not in seen:
            seen.add(id(part))
            parts += vars(part).values()
    return tensors
