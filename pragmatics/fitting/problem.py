"""A model, its priors and some trials, as a log posterior over a batch of parameter vectors."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property

import pandas as pd
import torch
from torch import Tensor

from pragmatics.errors import FitWarning, PrecisionWarning
from pragmatics.fitting.mixture import Model
from pragmatics.fitting.modes import Mode, find_modes
from pragmatics.fitting.on_trials import (
    BATCH_TRIED,
    NUMBERS_ON_CPU,
    Evaluation,
    ModelOnTrials,
    broadcasts,
    check_padding,
)
from pragmatics.fitting.parameters import Prior, Site, Sites
from pragmatics.fitting.workload import Workload
from pragmatics.runtime.batches import in_batches

_PRIOR_DRAWS = 200
_FEWEST_STARTS = 6
_FAR = 35.0  # As a logarithm or a logit, this is as far as a float can tell from a bound.


class Problem:
    """A log posterior over vectors of unconstrained numbers, which :func:`fit` makes and hands to a sampler.

    A sampler may use ``dimensions`` (the length of a vector), :meth:`log_posterior`, :meth:`draw_from_prior`,
    :meth:`likeliest`, :attr:`prior_draws`, :attr:`scale` and :attr:`limits`. The other members may change.
    Without ``observed``, the trials are only a design.

    Example:
        >>> def sampler(problem, budget):  # the best of the prior's draws
        ...     vectors = problem.draw_from_prior(100)
        ...     print(problem.dimensions, vectors.shape, problem.log_posterior(vectors).shape)
        ...     return rsa.Draws(problem.likeliest(1))
        >>> listener = rsa.recurse(rsa.Lexicon({"some": [1, 2], "all": [2]}), 1)
        >>> fit = rsa.fit(listener, pd.DataFrame({"given": "some", "choice": [1, 1, 2]}), method=sampler)
        1 torch.Size([100, 1]) torch.Size([100])
    """

    def __init__(
        self, model: Model, frame: pd.DataFrame, priors: Mapping[str, Prior], lapse: Prior, observed: bool = True
    ) -> None:
        self.model = ModelOnTrials(model, frame, priors, lapse, observed)
        self.trials = self.model.trials
        self.precision = self.model.precision
        self.first = self.model.probe
        if self.model.effects:
            self.first = Sites({}, None)
            with self.first:
                self.model.builder.build(self.model.regressed)
        self.sites: dict[str, Site] = self.first.sites
        self.dimensions = len(self.first.drawn_vector)
        self.broadcasts = True
        self._measure()

    def _measure(self) -> None:
        """Find about how many numbers one draw takes, and so how many draws the device should take at once."""
        with torch.no_grad(), warnings.catch_warnings(action="ignore", category=PrecisionWarning):
            self.size = self.evaluate(self.first.drawn_vector).size
        self._fitting_draws = self.model.draws_at_once(self.size)

    @property
    def at_once(self) -> int:
        """How many draws make a batch."""
        return self._fitting_draws if self.broadcasts else 1

    @cached_property
    def group_sites(self) -> set[str]:
        """The sites of pooled parameters and of group effects, which trade against each other by design."""
        names = {f"{name}_{part}" for name in self.model.builder.pooled for part in ("median", "spread", "offset")}
        for effects in self.model.effects.values():
            grouped = [term for term in effects.terms if term.factor is not None]
            names |= {effects.site(term, part) for term in grouped for part in ("_sigma", "_offset")}
        return names

    def reported(self, site: str) -> str:
        """The name in the posterior that stands for a site. A regression's own are left out, as in Bambi."""
        for effects in self.model.effects.values():
            for term in effects.terms:
                if site in (effects.site(term, "_offset"), effects.site(term, "_centred")):
                    return effects.site(term)
        return site

    def with_workload(self, workload: Workload) -> Problem:
        """The same problem, computed in another way."""
        other = copy.copy(self)
        other.model = self.model.with_workload(workload)
        other._measure()
        return other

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
        """The prior's width in each dimension. For a normal prior, it is the standard deviation."""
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
        # Large tables can afford only some starts. The number is the same on any device, and so are the modes.
        affordable = NUMBERS_ON_CPU // (8 * self.size) if self.broadcasts else 0
        starts = max(_FEWEST_STARTS, affordable)
        return find_modes(self.log_posterior, self.prior_draws, self.scale, self.precision, starts)

    def draw_from_prior(self, count: int) -> Tensor:
        """New draws from the prior, as vectors ``(count, dimension)``."""
        vectors = []
        for _ in range(count):
            with Sites(self.sites, None) as sites:
                self.model.builder.sample(self.model.regressed, like=self.model.built)
            vectors.append(sites.drawn_vector)
        return torch.stack(vectors)

    def check_batching(self) -> None:
        """Fall back to one draw at a time if the model's own code does not broadcast over a batch of draws."""
        if not self.dimensions:
            return
        vectors = self.draw_from_prior(BATCH_TRIED)
        self.broadcasts = broadcasts(lambda draws: self._log_posterior(self.evaluate(vectors[draws])))
        if not self.broadcasts:
            warnings.warn(
                (
                    "The model's code does not broadcast over a batch of parameters, so it is run "
                    "for one at a time, which is slow."
                ),
                FitWarning,
                stacklevel=3,
            )

    def evaluate(self, vector: Tensor) -> Evaluation:
        """Run the model at one vector, or at a batch of them."""
        return self.model.evaluate(Sites(self.sites, vector))

    def evaluations(self, vectors: Tensor) -> Iterator[Evaluation]:
        """Run the model at many vectors, in batches of bounded size."""

        @torch.no_grad()
        def evaluate(part: Tensor) -> Evaluation:
            return self.evaluate(part[0] if self.at_once == 1 else part)

        return in_batches(evaluate, vectors, self.at_once, "Evaluating")

    def _log_posterior(self, evaluation: Evaluation, jacobian: bool = True) -> Tensor:
        likelihood = self.model.likelihood.total(evaluation.by_type, evaluation.log_weights)
        return likelihood + evaluation.sites.log_prior + (evaluation.sites.log_jacobian if jacobian else 0.0)

    def log_posterior(self, vectors: Tensor, jacobian: bool = True) -> Tensor:
        """The unnormalised log density of each vector, differentiably. Without ``jacobian``, that of its values."""
        if vectors.requires_grad:
            parts = vectors if self.at_once == 1 else vectors.split(self.at_once)
            return torch.cat([self._log_posterior(self.evaluate(part), jacobian) for part in parts])
        return torch.cat([self._log_posterior(each, jacobian) for each in self.evaluations(vectors)]).nan_to_num(
            -math.inf, -math.inf, -math.inf
        )

    def log_posterior_within_limits(self, vectors: Tensor) -> Tensor:
        """For draws of a proposal. One beyond the :attr:`limits` is impossible, and the model is not run there."""
        lowest, highest = self.limits
        is_inside = ((vectors > lowest) & (vectors < highest)).all(1)
        return self.log_posterior(vectors.clamp(lowest, highest)).masked_fill(~is_inside, -math.inf)

    def check_means(self) -> None:
        """Refuse a response model whose distribution has no mean, which a fit needs at its end."""
        evaluation = next(self.evaluations(self.prior_draws[:8]))
        for role, block in evaluation.blocks.items():
            try:
                has_mean = not evaluation.expected(role).isnan().all()
            except NotImplementedError:
                has_mean = False
            if not has_mean:
                raise ValueError(
                    f"The distribution of {block.layout.kind.__name__} has no mean. Subclass it, and give it one."
                )
        check_padding(evaluation)

    def check_possible(self, vectors: Tensor) -> None:
        """Name a trial that is impossible at all of these vectors."""
        best = torch.stack([each.by_type.amax((0, 2)) for each in self.evaluations(vectors)]).amax(0)
        rows = self.trials.rows
        if (bad := rows[~best.isfinite().numpy()[self.model.workload.cell]]).size:
            advice = "Give it a lapse rate above 0, or check that the response is within its distribution's range."
            raise self.trials.error(bad, f"the model rules this response out. {advice}")
