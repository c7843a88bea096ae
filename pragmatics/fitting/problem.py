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
from pragmatics.agents.arguments import Parameter, parameter
from pragmatics.errors import FitWarning, PrecisionWarning, listing
from pragmatics.fitting.modes import Mode, find_modes
from pragmatics.fitting.parameters import Pooled, Site, Sites, drawn
from pragmatics.fitting.responses import Mixture, Response, by_role
from pragmatics.fitting.trials import PARTICIPANT, Block, Layout, Trials, participants
from pragmatics.inference.level import CHOOSES, tables
from pragmatics.inference.scope import Scope
from pragmatics.tables import logspace
from pragmatics.tables.indexing import index_at
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, labelled_like, merge_axes

_NUMBERS_AT_ONCE = 1_000_000
_PRIOR_DRAWS = 200
_FAR = 35.0  # As a logarithm or a logit, this is as far as a float can tell from a bound.


@dataclass(frozen=True)
class Evaluation:
    """A model at some draws of its parameters.

    Attributes:
        sites: their values and prior.
        predicted: by role, the response's parameters ``(type, cell, draw, k)``.
        by_type: the log-likelihood ``(type, cell, draw)`` of one trial of each cell.
        log_weights: ``(type, draw)``, the shares of the types.
    """

    sites: Sites
    predicted: dict[str, Tensor]
    by_type: Tensor
    log_weights: Tensor


class Problem:
    """See :func:`fit` for the arguments. Without ``observed``, the trials are only a design."""

    def __init__(
        self, model: Any, frame: pd.DataFrame, priors: Mapping[str, Any], lapse: Any, observed: bool = True
    ) -> None:
        self.model: Callable[..., Any] = model if callable(model) and not isinstance(model, Agent) else lambda: model
        self.priors, self.lapse = dict(priors), lapse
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
            found = _tables(types)
        all_tables = [table for each in found for table in each.values()]
        self._require_named_dimensions(
            [*lapses, *(each.spread for each in responses), *(each.log for each in all_tables)]
        )
        self.precision = max(torch.finfo(table.log.tensor.dtype).eps for table in all_tables)
        self.asked = {role: _asked(response, found[0][role]) for role, response in types[0].items()}
        layouts = {
            role: _layout(role, [each[role] for each in types], [each[role] for each in found]) for role in types[0]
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
        centre, reach = torch.zeros_like(self.scale), torch.full_like(self.scale, _FAR)
        for site in self.sites.values():
            if site.is_unbounded:
                centre[site.place] = self.prior_draws[:, site.place].median(0).values
                reach[site.place] *= self.scale[site.place].clamp(min=1.0)
        return torch.stack([centre - reach, centre + reach])

    @cached_property
    def modes(self) -> list[Mode]:
        """The peaks of the posterior, the heaviest first. They are sought only where there are few parameters."""
        return find_modes(self.log_posterior, self.prior_draws, self.scale, self.precision) if self.dimensions else []

    def _run(self) -> tuple[Mixture | None, list[dict[str, Response]], Any]:
        """The Pyro model: sample the parameters, and build the agents."""
        returned = self.model(**{name: self._draw(name, prior) for name, prior in self.priors.items()})
        mixture = returned if isinstance(returned, Mixture) else None
        types = [by_role(each) for each in (mixture.types.values() if mixture else [returned])]
        if any(each.keys() != types[0].keys() for each in types):
            raise ValueError("Every type of a mixture must have the same roles.")
        shared = any(response.lapse is None for each in types for response in each.values())
        return mixture, types, self._draw("lapse", self.lapse) if shared else None

    def _draw(self, name: str, prior: Any) -> Any:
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
            found = _tables(types)
        predicted, by_type = {}, []
        for role, block in self.trials.blocks.items():
            each = [
                _predict(own[role], table[role], block, lapse).expand(-1, draws, -1)
                for own, table in zip(types, found, strict=True)
            ]
            predicted[role] = torch.stack(each)
            by_type.append(torch.stack([block.layout.kind._log_prob(one, block.observed.unsqueeze(1)) for one in each]))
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
        weighted, people = evaluation.by_type * self.trials.counts.unsqueeze(1), self.trials.people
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

    def check_possible(self, vectors: Tensor) -> None:
        """Name a trial that is impossible at all of these vectors."""
        best = torch.stack([each.by_type.amax((0, 2)) for each in self.evaluations(vectors)]).amax(0)
        rows = self.trials.rows
        if (bad := rows[best.isneginf().numpy()[rows["cell"]]]).size:
            raise self.trials.error(bad, "the model rules this response out. Give it a lapse rate above 0.")


def _tables(types: list[dict[str, Response]]) -> list[dict[str, Table]]:
    agents = list(
        {response.agent: None for each in types for response in each.values() if isinstance(response.agent, Agent)}
    )
    found: dict[Any, Any] = dict(zip(agents, tables(agents, Scope()), strict=True))
    return [{role: found.get(response.agent, response.agent) for role, response in each.items()} for each in types]


def _axis(response: Response, table: Table) -> str:
    return response.over or next((axis for axis in CHOOSES.values() if axis in table.over), table.over[-1])


def _asked(response: Response, table: Table) -> str:
    """What the options of a response are. A part of the world counts as the world."""
    axis = _axis(response, table)
    if axis == "utterance":
        return axis
    is_latent = axis != "world" and axis in table.over and len(table.over) > 1
    return "latent" if is_latent else "world"


def _layout(role: str, responses: list[Response], found: list[Table]) -> Layout:
    axis, kind = _axis(responses[0], found[0]), type(responses[0])
    if any(type(each) is not kind for each in responses):
        raise ValueError(f"Every type of a mixture must have the same response model for the role '{role}'.")
    extras = [each for response in responses for each in (response.lapse, response.spread) if isinstance(each, Values)]
    axes = merge_axes(*(table.marginal(axis).log for table in found), *extras)
    return Layout({name: labels for name, labels in axes.items() if name != axis}, axis, axes[axis], kind)


def _predict(response: Response, table: Table, block: Block, shared_lapse: Any) -> Tensor:
    layout = block.layout
    axes = layout.given | {layout.axis: layout.options}
    at = {axis: position.unsqueeze(1) for axis, position in block.positions.items()}

    def for_cells(values: Values, keep: list[str]) -> Tensor:
        if len(values.batch_shape) > 1:
            raise ValueError(
                "A parameter has dimensions without names. Label them, as in tabulate(tensor, participant=[...])."
            )
        tensor = index_at(labelled_like(values, axes), at, keep).to("cpu", torch.float64)
        tensor = tensor if keep else tensor.unsqueeze(-1)
        return tensor[(None,) * (3 - tensor.dim())].expand(len(block.choice), -1, -1)

    def setting(value: Parameter, name: str) -> Tensor:
        checked = parameter(value, name, table.log if isinstance(value, Mapping) else None)
        if isinstance(checked, Values) and (unmatched := checked.axes.keys() - axes.keys()):
            raise ValueError(f"The {name} must be a number or a prior. It has the axis {listing(unmatched)}.")
        return for_cells(
            checked if isinstance(checked, Values) else Values(torch.tensor(checked, dtype=torch.float64)), []
        )

    log_probs = for_cells(table.marginal(layout.axis).log, [layout.axis])
    uniform = (block.present / block.present.sum(1, keepdim=True).double()).log().unsqueeze(1)
    log_probs = torch.where(log_probs.isneginf().all(-1, keepdim=True), uniform, logspace.normalise(log_probs, (-1,)))
    lapse = setting(shared_lapse if response.lapse is None else response.lapse, "lapse")
    if (lapse > 1).any():
        raise ValueError(f"A lapse rate must be from 0 to 1, not {lapse.max().item():g}.")
    return response._predict(
        log_probs, uniform, block.choice, lapse, setting(response.spread, "noise or concentration")
    )
