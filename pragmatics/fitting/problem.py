"""A model, its priors and some trials, as a log posterior over a batch of parameter vectors."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyro
import torch
from torch import Tensor

from pragmatics.agents.agent import Agent
from pragmatics.errors import FitWarning, PrecisionWarning, listing
from pragmatics.fitting.alignment import asked, layout_of, predict, scalars_of, tables_of
from pragmatics.fitting.mixture import Mixture, Model, by_role
from pragmatics.fitting.modes import Mode, find_modes
from pragmatics.fitting.parameters import Pooled, Prior, Site, Sites, drawn
from pragmatics.fitting.response import Response
from pragmatics.fitting.trials import PARTICIPANT, Trials, participants
from pragmatics.tables import logspace

_NUMBERS_AT_ONCE = 1_000_000
_PRIOR_DRAWS = 200
_FEWEST_STARTS = 6
_FAR = 35.0  # As a logarithm or a logit, this is as far as a float can tell from a bound.


@dataclass(frozen=True)
class Evaluation:
    """A model at some draws of its parameters.

    Attributes:
        sites: their values and prior.
        predicted: by role, what the response model is given ``(type, cell, draw, k)``.
        by_type: the log-likelihood ``(type, cell, draw)`` of one trial of each cell.
        log_weights: ``(type, draw)``, the shares of the types.
    """

    sites: Sites
    predicted: dict[str, Tensor]
    by_type: Tensor
    log_weights: Tensor


class Problem:
    """A log posterior over vectors of unconstrained numbers, which :func:`fit` makes and hands to a sampler.

    A sampler may use ``dimensions`` (the length of a vector), :meth:`log_posterior`, :meth:`draw_from_prior`,
    :meth:`likeliest`, :attr:`prior_draws`, :attr:`scale` and :attr:`limits`. The other members may change.
    Without ``observed``, the trials are only a design.
    """

    def __init__(
        self, model: Model, frame: pd.DataFrame, priors: Mapping[str, Prior], lapse: Prior, observed: bool = True
    ) -> None:
        self.model = _as_function(model)
        self.priors = dict(priors)
        self.lapse = lapse
        if "lapse" in self.priors and "lapse" not in inspect.signature(self.model).parameters:
            self.lapse = self.priors.pop("lapse")
        try:
            inspect.signature(self.model).bind(**self.priors)
        except TypeError as error:
            raise ValueError(
                f"The model's arguments do not match the parameters ({listing(self.priors) or 'none'}): {error}."
            ) from None
        self.pooled = [name for name, prior in self.priors.items() if isinstance(prior, Pooled)]
        self.pooled_parts = {f"{name}_{part}" for name in self.pooled for part in ("median", "spread", "offset")}
        self.people = participants(frame) if self.pooled else None
        self.sites: dict[str, Site] = {}
        self.first = Sites(self.sites, None)
        with self.first:
            mixture, types, shared_lapse = self._run()
        responses = [response for each in types for response in each.values()]
        lapses = [shared_lapse, *(response.lapse for response in responses)]
        self.shares_lapse = shared_lapse is not None
        self.rates = {name for name, value in self.first.values.items() if any(value is each for each in lapses)}
        self.types: list[Hashable] | None = None if mixture is None else list(mixture.types)
        self.mixing = [
            name for name, value in self.first.values.items() if mixture is not None and value is mixture.weights
        ]
        self.dimensions = sum(part.numel() for part in self.first.drawn)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PrecisionWarning)
            found = tables_of(types)
        all_tables = [table for each in found for table in each.values()]
        scalars = [value for response in responses for value in scalars_of(response).values()]
        self._require_named_dimensions([*lapses, *scalars, *(each.log for each in all_tables)])
        self.precision = max(torch.finfo(table.log.tensor.dtype).eps for table in all_tables)
        self.asked = {role: asked(response, found[0][role]) for role, response in types[0].items()}
        layouts = {
            role: layout_of(role, [each[role] for each in types], [each[role] for each in found]) for role in types[0]
        }
        individual = mixture is not None or any(PARTICIPANT in layout.given for layout in layouts.values())
        self.trials = Trials(frame, layouts, individual, observed)
        size = sum(table.log.tensor.numel() for table in all_tables) + 4 * len(types) * len(self.trials.counts)
        self.at_once = max(1, _NUMBERS_AT_ONCE // size)

    def _require_named_dimensions(self, results: list[Any]) -> None:
        """At one value of the parameters, a dimension without a name could not be matched to the trials."""
        shapes = [each.shape if isinstance(each, Tensor) else getattr(each, "batch_shape", ()) for each in results]
        if all(math.prod(shape) == 1 for shape in shapes):
            return
        given = self.priors | self.first.values
        name = next((name for name, value in given.items() if isinstance(value, Tensor) and value.numel() > 1), "alpha")
        raise ValueError(
            f"A parameter, such as '{name}', is a vector whose dimension has no name, so it cannot be matched to the "
            f"trials. In the model, label it with tabulate({name}, game=[...]), or with any column of the trials. "
            "dims= names only the axes of the result."
        )

    @cached_property
    def prior_draws(self) -> Tensor:
        """Vectors ``(draw, dimension)`` from the prior."""
        return self.draw_from_prior(_PRIOR_DRAWS if self.dimensions else 1)

    @cached_property
    def _by_density(self) -> Tensor:
        return self.log_posterior(self.prior_draws).argsort(descending=True)

    def likeliest(self, count: int) -> Tensor:
        """The draws of the prior that have the highest posterior density."""
        return self.prior_draws[self._by_density[:count]]

    @cached_property
    def scale(self) -> Tensor:
        """The prior's width in each dimension: for a normal prior, its standard deviation."""
        return (self.prior_draws.quantile(0.84, 0) - self.prior_draws.quantile(0.16, 0)).clamp(min=1e-12) / 2

    @cached_property
    def limits(self) -> Tensor:
        """The lowest and the highest vector that a route should try."""
        centre = torch.zeros_like(self.scale)
        reach = torch.full_like(self.scale, _FAR)
        for site in self.sites.values():
            if site.is_unbounded:
                centre[site.place] = self.prior_draws[:, site.place].median(0).values
                reach[site.place] *= self.scale[site.place].clamp(min=1.0)
        return torch.stack([centre - reach, centre + reach])

    @cached_property
    def modes(self) -> list[Mode]:
        """The peaks of the posterior, the heaviest first. They are sought only where there are few parameters."""
        if not self.dimensions:
            return []
        starts = max(_FEWEST_STARTS, self.at_once // 8)  # Large tables can afford only some.
        return find_modes(self.log_posterior, self.prior_draws, self.scale, self.precision, starts)

    def _run(self) -> tuple[Mixture | None, list[dict[str, Response]], Any]:
        """The Pyro model: sample the parameters, and build the agents."""
        returned = self.model(**{name: self._draw(name, prior) for name, prior in self.priors.items()})
        mixture = returned if isinstance(returned, Mixture) else None
        types = [by_role(each) for each in (mixture.types.values() if mixture else [returned])]
        if any(each.keys() != types[0].keys() for each in types):
            raise ValueError("Every type of a mixture must have the same roles.")
        shared = any(response.lapse is None for each in types for response in each.values())
        return mixture, types, self._draw("lapse", self.lapse) if shared else None

    def _draw(self, name: str, prior: Prior) -> Any:
        if isinstance(prior, Pooled):
            if self.people is None or name == "lapse":
                raise ValueError("Pooled is for positive parameters such as alpha, and not for the lapse rate.")
            return prior.sample(name, self.people)
        return drawn(name, prior)

    def draw_from_prior(self, count: int) -> Tensor:
        """Vectors ``(count, dimension)``."""
        vectors = []
        for _ in range(count):
            with Sites(self.sites, None) as sites:
                self._run()
            vectors.append(torch.cat([torch.zeros(0, dtype=torch.float64), *sites.drawn]))
        return torch.stack(vectors)

    def check_batching(self) -> None:
        """Fall back to one draw at a time if the model's own code does not broadcast over a batch of draws."""
        if not self.dimensions or self.at_once == 1:
            return
        vectors = self.draw_from_prior(5)
        alone = torch.cat([self._log_posterior(self.evaluate(vector)) for vector in vectors])
        try:
            same = all(
                torch.allclose(self._log_posterior(self.evaluate(vectors[:count])), alone[:count], 1e-4, 1e-4)
                for count in (2, 3, 5)
            )
        except (RuntimeError, ValueError, TypeError, IndexError):
            same = False
        if not same:
            self.at_once = 1
            warnings.warn(
                (
                    "The model's code does not broadcast over a batch of parameters, so it is run "
                    "for one at a time, which is slow."
                ),
                FitWarning,
                stacklevel=3,
            )

    def evaluate(self, vector: Tensor) -> Evaluation:
        """At one vector, or a batch of them."""
        draws = vector.shape[:-1].numel()
        with pyro.validation_enabled(False):
            with Sites(self.sites, vector) as sites:
                mixture, types, lapse = self._run()
            found = tables_of(types)
        predicted = {}
        by_type = []
        for role, block in self.trials.blocks.items():
            each = []
            for responses, tables in zip(types, found, strict=True):
                response = responses[role]
                rate = lapse if response.lapse is None else response.lapse
                each.append(predict(response, tables[role], block, rate, draws))
            predicted[role] = torch.stack(each)
            by_type.append(block.log_likelihood(predicted[role]))
        weights = mixture.weights if mixture else torch.ones(1, dtype=torch.float64)
        log_weights = logspace.normalise(logspace.log(weights), (-1,)).expand(draws, -1).T
        return Evaluation(sites, predicted, torch.cat(by_type, 1), log_weights)

    def evaluations(self, vectors: Tensor) -> Iterator[Evaluation]:
        """At many vectors, in batches of bounded size."""
        for part in vectors.split(self.at_once):
            with torch.no_grad():
                evaluation = self.evaluate(part[0] if self.at_once == 1 else part)
            yield evaluation

    def joint(self, evaluation: Evaluation) -> Tensor:
        """log P(type, a participant's trials), as ``(type, participant, draw)``. Without participants there is one."""
        weighted = evaluation.by_type * self.trials.counts.unsqueeze(1)
        people = self.trials.people
        if people is None or self.trials.participants is None:
            return weighted.sum(1, keepdim=True)
        totals = weighted.new_zeros(len(weighted), len(self.trials.participants), weighted.shape[2]).index_add(
            1, people, weighted
        )
        return totals + evaluation.log_weights.unsqueeze(1)

    def _log_posterior(self, evaluation: Evaluation, jacobian: bool = True) -> Tensor:
        likelihood = logspace.logsumexp(self.joint(evaluation), (0,)).sum((0, 1))
        return likelihood + evaluation.sites.log_prior + (evaluation.sites.log_jacobian if jacobian else 0.0)

    def log_posterior(self, vectors: Tensor, jacobian: bool = True) -> Tensor:
        """The unnormalised log density of each vector, differentiably. Without ``jacobian``, that of its values."""
        if vectors.requires_grad:
            parts = vectors if self.at_once == 1 else vectors.split(self.at_once)
            return torch.cat([self._log_posterior(self.evaluate(part), jacobian) for part in parts])
        return torch.cat([self._log_posterior(each, jacobian) for each in self.evaluations(vectors)]).nan_to_num(
            -math.inf, -math.inf, -math.inf
        )

    def check_means(self) -> None:
        """Refuse a response model whose distribution has no mean, which a fit needs at its end."""
        evaluation = next(self.evaluations(self.prior_draws[:8]))
        for role, block in self.trials.blocks.items():
            try:
                has_mean = not block.expected(evaluation.predicted[role]).isnan().all()
            except NotImplementedError:
                has_mean = False
            if not has_mean:
                raise ValueError(
                    f"The distribution of {block.layout.kind.__name__} has no mean. Subclass it, and give it one."
                )
        self.check_padding(evaluation)

    def check_padding(self, evaluation: Evaluation) -> None:
        """Refuse a response model that expects people to pick an option which their game does not have."""
        for role, block in self.trials.blocks.items():
            is_padding = block.log_guess.isneginf() & ~block.present.all(1).view(-1, 1, 1)
            if is_padding.any() and (block.expected(evaluation.predicted[role]) * is_padding > 1e-9).any():
                raise ValueError(
                    f"The games differ in size, and {block.layout.kind.__name__} gives probability to options that a "
                    "game does not have. Rule out those at which prediction.log_guess is -inf."
                )

    def check_possible(self, vectors: Tensor) -> None:
        """Name a trial that is impossible at all of these vectors."""
        best = torch.stack([each.by_type.amax((0, 2)) for each in self.evaluations(vectors)]).amax(0)
        rows = self.trials.rows
        if (bad := rows[~best.isfinite().numpy()[rows["cell"]]]).size:
            advice = "Give it a lapse rate above 0, or check that the response is within its distribution's range."
            raise self.trials.error(bad, f"the model rules this response out. {advice}")


def _as_function(model: Model) -> Callable[..., Any]:
    if callable(model) and not isinstance(model, Agent):
        return model
    return lambda: model
