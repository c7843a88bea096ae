"""A model's Pyro sample sites as one unconstrained vector, for a whole batch of values at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyro
import pyro.distributions as dist
import torch
from pyro.distributions.torch_distribution import TorchDistributionMixin
from pyro.distributions.util import scale_and_mask
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import biject_to, constraints

from pragmatics.fitting.placement import on_cpu, parameter_device
from pragmatics.fitting.trials import PARTICIPANT
from pragmatics.tables.labels import Labels
from pragmatics.tables.values import Values

Prior: TypeAlias = "TorchDistributionMixin | Pooled | object"
"""A Pyro distribution, :class:`Pooled`, a :class:`Regression`, or a fixed value of any kind."""

_FAR = 100.0  # A sampler may try a log this large, whose exponential must stay finite.


@dataclass(frozen=True)
class Pooled:
    """A prior for a positive parameter that differs by participant, partially pooled.

    For ``alpha``, each participant has ``alpha_median * exp(alpha_spread * alpha_offset)``, with a standard normal
    offset. The model receives it as values over the axis ``participant``.

    Args:
        median: the prior of the population's median.
        spread: the prior of the standard deviation of the parameter's logarithm.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> model = lambda alpha: rsa.recurse(lexicon, 1, alpha=alpha)
        >>> design = pd.DataFrame({"participant": range(5), "given": "some", "count": 10})
        >>> trials = rsa.simulate(model, design, {"alpha": rsa.Pooled()})
        >>> sorted(trials.attrs["parameters"])
        ['alpha', 'alpha_median', 'alpha_offset', 'alpha_spread']
    """

    median: Prior = field(default_factory=lambda: dist.LogNormal(0.0, 1.0))
    spread: Prior = field(default_factory=lambda: dist.HalfNormal(1.0))

    def sample(self, name: str, people: Labels) -> Values:
        """Draw the parameter ``name`` for each of the ``people``, at its Pyro sites."""
        median = torch.as_tensor(drawn(f"{name}_median", self.median)).cpu()
        spread = torch.as_tensor(drawn(f"{name}_spread", self.spread)).cpu()
        offset = pyro.sample(f"{name}_offset", dist.Normal(0.0, 1.0).expand([len(people)]).to_event(1))
        own = median.unsqueeze(-1) * (spread.unsqueeze(-1) * offset).clamp(-_FAR, _FAR).exp()
        return Values(pyro.deterministic(name, own, event_dim=1), {PARTICIPANT: people})


def is_drawn(prior: Prior) -> bool:
    """Whether it is a distribution."""
    return isinstance(prior, TorchDistributionMixin)


def drawn(name: str, prior: Prior) -> Any:
    """A sample from a prior. A fixed value is itself."""
    if isinstance(prior, torch.distributions.Distribution) and not callable(prior):
        raise TypeError(f"The prior of '{name}' is from torch.distributions. Take it from pyro.distributions.")
    return pyro.sample(name, prior) if isinstance(prior, TorchDistributionMixin) else prior


@dataclass(frozen=True)
class Site:
    """Where a site lies in the vector, its shape there, and its support."""

    place: slice
    shape: torch.Size
    support: Any

    @property
    def lower_bound(self) -> Tensor | float | None:
        """That of the support, if it has one."""
        return getattr(_of_one_number(self.support), "lower_bound", None)

    @property
    def upper_bound(self) -> Tensor | float | None:
        """That of the support, if it has one."""
        return getattr(_of_one_number(self.support), "upper_bound", None)

    @property
    def is_elementwise(self) -> bool:
        """Whether each of its numbers has a range of its own, as those of a simplex do not."""
        return _of_one_number(self.support).event_dim == 0

    @property
    def is_unbounded(self) -> bool:
        """Whether its values are the vector's own, and not their exponentials or the like."""
        return _of_one_number(self.support) is constraints.real


def _support(name: str, prior: Any) -> Any:
    """That of a mixture is its components', which must not differ."""
    if not isinstance(prior, torch.distributions.MixtureSameFamily):
        return prior.support
    support = prior.component_distribution.support
    if any(isinstance(bound, Tensor) for bound in vars(_of_one_number(support)).values()):
        raise ValueError(f"The components of the prior of '{name}' have bounds of their own. Mix Normals or Betas.")
    return support


def _of_one_number(support: Any) -> Any:
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    return support


class Sites(Messenger):
    """Runs a model on a vector ``(draw, dimension)`` or ``(dimension,)``, or without one draws it from the prior.

    Attributes:
        sites: the layout of the vector.
        values: each sampled and deterministic site's value, as the model has it. All else is on the CPU.
        log_prior, log_jacobian: for each draw. Factors in the model count towards the prior.
        drawn: the parts of the vector, if it was drawn.
    """

    def __init__(self, sites: dict[str, Site], vector: Tensor | None) -> None:
        self.sites = sites
        self.vector = vector
        self.batch: tuple[int, ...] = () if vector is None else vector.shape[:-1]
        self.values: dict[str, Tensor] = {}
        self.log_prior = self.log_jacobian = torch.zeros(self.batch, dtype=torch.float64)
        self.drawn: list[Tensor] = []

    @property
    def drawn_vector(self) -> Tensor:
        """The vector that was drawn."""
        return torch.cat([torch.zeros(0, dtype=torch.float64), *self.drawn])

    def _per_draw(self, terms: Tensor) -> Tensor:
        return terms.reshape(*self.batch, -1).sum(-1) if terms.dim() else terms

    def _add_to_prior(self, message: Any, distribution: Any, value: Tensor) -> None:
        log_density = on_cpu(distribution).log_prob(on_cpu(value))
        terms = scale_and_mask(log_density, on_cpu(message["scale"]), on_cpu(message["mask"]))
        self.log_prior = self.log_prior + self._per_draw(terms)

    def _hand_over(self, message: Any, value: Tensor) -> None:
        message["value"] = self.values[message["name"]] = value.to(parameter_device(message["fn"]))

    def _pyro_sample(self, message: Any) -> None:
        name = message["name"]
        if site_is_subsample(message):
            return
        if name in self.values:
            raise ValueError(f"The model samples '{name}' twice. Sample it once, and give the value to each agent.")
        if message["is_observed"]:
            if message["infer"].get("_deterministic"):
                self.values[name] = message["value"]
            else:
                self._add_to_prior(message, message["fn"], message["value"])
            return
        prior = on_cpu(message["fn"])
        if prior.support.is_discrete:
            raise ValueError(
                f"The parameter '{name}' is discrete. For types of participant use Mixture, "
                "and for rival models use compare."
            )
        support = _support(name, prior)
        transform = biject_to(support)
        if self.vector is None:
            free = transform.inv(prior.sample().double())
            if _of_one_number(support) is not constraints.real:
                free = free.clamp(-30, 30)  # A draw may be a bound itself, which is infinitely far.
            start = sum(part.numel() for part in self.drawn)
            self.sites.setdefault(name, Site(slice(start, start + free.numel()), free.shape, support))
            self.drawn.append(free.flatten())
        elif name in self.sites:
            free = self.vector[..., self.sites[name].place].reshape((*self.batch, *self.sites[name].shape))
        else:
            raise ValueError(
                f"The model samples '{name}' only sometimes. It must have the same parameters in every run."
            )
        value = transform(free)
        self._hand_over(message, value)
        self._add_to_prior(message, prior, value)
        self.log_jacobian = self.log_jacobian + self._per_draw(transform.log_abs_det_jacobian(free, value))


class Given(Sites):
    """Runs a model on values of its sites, each with the dimensions ``batch`` in front."""

    def __init__(self, given: Mapping[str, Tensor], batch: tuple[int, ...]) -> None:
        super().__init__({}, None)
        self.given = given
        self.batch = batch

    def _pyro_sample(self, message: Any) -> None:
        if message["name"] in self.given:
            self._hand_over(message, self.given[message["name"]])
        elif message["infer"].get("_deterministic"):
            self.values[message["name"]] = message["value"]
