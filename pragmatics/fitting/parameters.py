"""A model's Pyro sample sites as one unconstrained vector, for a whole batch of values at once."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pyro
import pyro.distributions as dist
import torch
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import biject_to

from pragmatics.fitting.trials import PARTICIPANT
from pragmatics.inference.labels import Labels
from pragmatics.inference.values import Values


@dataclass(frozen=True)
class Pooled:
    """A prior for a positive parameter that differs by participant, partially pooled.

    For ``alpha``, each participant has ``alpha_median * exp(alpha_spread * alpha_offset)``, with a standard normal
    offset. The model receives it as values over the axis ``participant``.
    """

    median: Any = field(default_factory=lambda: dist.LogNormal(0.0, 1.0))
    spread: Any = field(default_factory=lambda: dist.HalfNormal(1.0))

    def sample(self, name: str, people: Labels) -> Values:
        """Its Pyro sites."""
        median, spread = pyro.sample(f"{name}_median", self.median), pyro.sample(f"{name}_spread", self.spread)
        offset = pyro.sample(f"{name}_offset", dist.Normal(0.0, 1.0).expand([len(people)]).to_event(1))
        own = median.unsqueeze(-1) * (spread.unsqueeze(-1) * offset).exp()
        return Values(pyro.deterministic(name, own, event_dim=1), {PARTICIPANT: people})


@dataclass(frozen=True)
class Site:
    """Where a site lies in the vector, its shape there, and its support."""

    place: slice
    shape: torch.Size
    support: Any


class Sites(Messenger):
    """Runs a model on a vector ``(draw, dimension)`` or ``(dimension,)``, or without one draws it from the prior.

    Attributes:
        sites: the layout of the vector.
        values: each sampled and deterministic site's value.
        log_prior, log_jacobian: for each draw. Factors in the model count towards the prior.
        drawn: the parts of the vector, if it was drawn.
    """

    def __init__(self, sites: dict[str, Site], vector: Tensor | None) -> None:
        self.sites, self.vector = sites, vector
        self.batch = () if vector is None else vector.shape[:-1]
        self.values: dict[str, Tensor] = {}
        self.log_prior = self.log_jacobian = torch.zeros(self.batch, dtype=torch.float64)
        self.drawn: list[Tensor] = []

    def _per_draw(self, terms: Tensor) -> Tensor:
        return terms.reshape(*self.batch, -1).sum(-1) if terms.dim() else terms

    def _pyro_sample(self, message: Any) -> None:
        name, prior = message["name"], message["fn"]
        if site_is_subsample(message):
            return
        if name in self.values:
            raise ValueError(f"The model samples '{name}' twice. Sample it once, and give the value to each agent.")
        if message["is_observed"]:
            if message["infer"].get("_deterministic"):
                self.values[name] = message["value"]
            else:
                self.log_prior = self.log_prior + self._per_draw(prior.log_prob(message["value"]))
            return
        if prior.support.is_discrete:
            raise ValueError(
                f"The parameter '{name}' is discrete. For types of participant use Mixture, "
                "and for rival models use compare."
            )
        transform = biject_to(prior.support)
        if self.vector is None:
            free = transform.inv(prior.sample().double()).clamp(-30, 30)
            start = sum(part.numel() for part in self.drawn)
            self.sites.setdefault(name, Site(slice(start, start + free.numel()), free.shape, prior.support))
            self.drawn.append(free.flatten())
        elif name in self.sites:
            free = self.vector[..., self.sites[name].place].reshape((*self.batch, *self.sites[name].shape))
        else:
            raise ValueError(
                f"The model samples '{name}' only sometimes. It must have the same parameters in every run."
            )
        message["value"] = self.values[name] = value = transform(free)
        self.log_prior = self.log_prior + self._per_draw(prior.log_prob(value))
        self.log_jacobian = self.log_jacobian + self._per_draw(transform.log_abs_det_jacobian(free, value))
