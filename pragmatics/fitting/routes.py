"""The routes from a log posterior to draws from it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyro
import pyro.distributions as dist
import torch
from pyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from pyro.infer.autoguide import AutoMultivariateNormal, init_to_value
from pyro.optim import ClippedAdam
from rich.console import Console
from torch import Tensor
from torch.distributions import biject_to

from pragmatics.fitting import modes
from pragmatics.fitting.problem import Problem
from pragmatics.inference.draws import pick
from pragmatics.tables import logspace

GRID_POINTS = {1: 200, 2: 48, 3: 24, 4: 16}
_NEGLIGIBLE = 14.0  # Grid points this many nats below the peak have no say in the grid's extent.
_WORTH_SAMPLING = 1e-4  # The least share of the posterior for which a mode gets a proposal of its own.


@dataclass(frozen=True)
class Budget:
    """How many draws are wanted, and how many steps of adaptation if the user has said so."""

    chains: int
    draws: int
    warmup: int | None = None

    @property
    def count(self) -> int:
        """The draws of all the chains."""
        return self.chains * self.draws


@dataclass
class Draws:
    """Vectors ``(chain x draw, dimension)``, and what the route found out on its way."""

    vectors: Tensor
    log_evidence: float | None = None
    diverging: Tensor | None = None
    complaints: list[str] = field(default_factory=list)


def _resample(log_weights: Tensor, count: int) -> Tensor:
    """Systematic resampling, in random order."""
    points = (torch.rand((), dtype=torch.float64) + torch.randperm(count)) / count
    return pick(logspace.normalise(log_weights, (-1,)).unsqueeze(0), torch.zeros(count, dtype=torch.long), points)


def _too_few(log_weights: Tensor, count: int, advice: str) -> list[str]:
    effective = logspace.effective_sample_size(log_weights).item()
    return [] if effective >= count / 2 else [f"The draws are worth only {effective:.0f} independent ones. {advice}"]


def limits_within(problem: Problem, ranges: Mapping[str, tuple[float, float]]) -> Tensor:
    """The lowest and the highest vector that the user's ranges allow."""
    limits = problem.limits.clone()
    for name, (low, high) in ranges.items():
        site, ends = problem.sites[name], torch.tensor([low, high], dtype=torch.float64)
        lowest = -math.inf if site.lower_bound is None else site.lower_bound
        if site.shape or not (lowest <= low < high and site.support.check(ends[1:]).all()):
            raise ValueError(
                f"The range of '{name}' must be (low, high), within the support of its prior, for a single number."
            )
        free = biject_to(site.support).inv(ends).unsqueeze(1)
        limits[:, site.place] = free.clamp(*problem.limits[:, site.place])
    return limits


def grid(problem: Problem, budget: Budget, ranges: Mapping[str, tuple[float, float]]) -> Draws:
    """Quadrature on a grid that first covers the prior, and then widens or closes in until it fits the posterior."""
    if problem.dimensions not in GRID_POINTS:
        raise ValueError(
            f"A grid is for up to {max(GRID_POINTS)} numbers, and this model has {problem.dimensions}. "
            "Use method='nuts'."
        )
    points, size = GRID_POINTS[problem.dimensions], problem.dimensions
    start, count, limits = problem.prior_draws, budget.count, limits_within(problem, ranges)
    low, high = (
        (start.amin(0) - 1).clamp(limits[0], limits[1] - 1e-3),
        (start.amax(0) + 1).clamp(limits[0] + 1e-3, limits[1]),
    )
    cells = torch.cartesian_prod(*[torch.arange(points)] * size).view(-1, size)
    for _ in range(16):
        step = (high - low) / points
        centres = low + (cells + 0.5) * step
        log_density = problem.log_posterior(centres)
        if not log_density.isfinite().any():
            raise ValueError("The trials are impossible everywhere on the grid. Give the model a lapse rate above 0.")
        kept = cells[log_density > log_density.max() - _NEGLIGIBLE]
        first, last = kept.amin(0), kept.amax(0)
        new_low = torch.where(first == 0, low - (high - low) / 2, low + (first - 1) * step).clamp(min=limits[0])
        new_high = torch.where(last == points - 1, high + (high - low) / 2, low + (last + 2) * step).clamp(
            max=limits[1]
        )
        if (
            (new_low >= low - 1e-9).all()
            and (new_high <= high + 1e-9).all()
            and (new_high - new_low > 0.7 * (high - low)).all()
        ):
            break
        low, high = new_low, new_high
    # Draws are spread within their cells, and reweighted by the density at the points where they fall.
    chosen = _resample(log_density, 2 * count)
    vectors = centres[chosen] + (torch.rand(len(chosen), size, dtype=torch.float64) - 0.5) * step
    log_weights = problem.log_posterior(vectors) - log_density[chosen]
    complaints = _too_few(log_weights, count, "The grid is too coarse for this posterior: use method='nuts'.")
    mass = logspace.normalise(log_density, (0,)).exp()
    for name, site in problem.sites.items():
        edges = (cells[:, site.place] == 0).any(1) | (cells[:, site.place] == points - 1).any(1)
        if mass[edges].sum() > 0.2 / points:
            complaints.append(
                f"The posterior of '{name}' reaches the edge of its grid, which cuts it off. Widen its range."
            )
    return Draws(
        vectors[_resample(log_weights, count)],
        (log_density.logsumexp(0) + step.log().sum()).item(),
        complaints=complaints,
    )


def importance(problem: Problem, budget: Budget) -> Draws:
    """Importance sampling from a Student t that is adapted to the posterior, or from one for each of its modes."""
    heavy = [
        mode for mode, share in zip(problem.modes, modes.shares(problem.modes), strict=True) if share > _WORTH_SAMPLING
    ]
    prior = problem.prior_draws
    starts = (
        [(mode.centre, mode.covariance) for mode in heavy] if len(heavy) > 1 else [(prior.mean(0), prior.var(0).diag())]
    )
    parts = [_around(problem, *start, heavy, number, 10 * budget.count) for number, start in enumerate(starts)]
    vectors, log_weights = (torch.cat(part) for part in zip(*parts, strict=True))
    advice = "Importance sampling suits this posterior badly: use method='nuts'."
    return Draws(
        vectors[_resample(log_weights, budget.count)],
        log_weights.logsumexp(0).item() - math.log(10 * budget.count),
        complaints=_too_few(log_weights, budget.count, advice),
    )


def _around(
    problem: Problem, mean: Tensor, covariance: Tensor, heavy: Sequence[modes.Mode], number: int, count: int
) -> tuple[Tensor, Tensor]:
    """Weighted draws from the slopes of one mode. The proposal moves towards them in tempered steps."""
    ridge, (lowest, highest) = torch.diag(1e-10 * problem.scale.clamp(max=1.0) ** 2), problem.limits

    def weighted(size: int) -> tuple[Tensor, Tensor]:
        proposal = dist.MultivariateStudentT(mean.new_tensor(5.0), mean, torch.linalg.cholesky(covariance + ridge))
        vectors = proposal.sample((size,))
        counted = ((vectors > lowest) & (vectors < highest)).all(1)
        if len(heavy) > 1:
            counted &= modes.nearest(heavy, vectors) == number
        log_weights = problem.log_posterior(vectors.clamp(lowest, highest)) - proposal.log_prob(vectors)
        return vectors, log_weights.masked_fill(~counted, logspace.IMPOSSIBLE)

    powers, settled = 0.5 ** torch.arange(30.0, dtype=torch.float64).unsqueeze(1), 0
    for _ in range(40):
        vectors, log_weights = weighted(2000)
        if not log_weights.isfinite().any():
            break
        enough = logspace.effective_sample_size(powers * log_weights) >= 200
        weights = (powers[enough.int().argmax()] * log_weights).softmax(0)
        mean, covariance = weights @ vectors, torch.atleast_2d(torch.cov(vectors.T, correction=0, aweights=weights))
        settled += int(enough[0])
        if settled == 2:
            break
    return weighted(count)


def nuts(problem: Problem, budget: Budget) -> Draws:
    """Pyro's NUTS. The chains run in turn, from different draws of the prior."""
    centre, reach = problem.limits.mean(0), problem.limits.diff(dim=0)[0] / 2

    def potential(parameters: dict[str, Tensor]) -> Tensor:
        vector = parameters["vector"]
        distance = ((vector - centre).abs() / reach).max()
        if not distance < 3:  # A diverging trajectory, whose parameters would overflow.
            return vector.nan_to_num(0.0, 0.0, 0.0).sum() * 0 + math.inf
        try:
            return -problem.log_posterior(vector.unsqueeze(0))[0]
        except ValueError:
            if distance < 0.5:
                raise
            return vector.sum() * 0 + math.inf

    starts = problem.prior_draws[: 8 * budget.chains]
    starts = starts[problem.log_posterior(starts).argsort(descending=True)[: budget.chains]]
    vectors, diverging = [], torch.zeros(budget.chains, budget.draws, dtype=torch.bool)
    for chain, first in enumerate(starts):
        kernel = NUTS(potential_fn=potential, full_mass=problem.dimensions <= 10, target_accept_prob=0.85)
        sampler = MCMC(
            kernel,
            budget.draws,
            budget.warmup or 300,
            initial_params={"vector": first},
            disable_progbar=not Console(stderr=True).is_terminal,
        )
        sampler.run()
        vectors.append(sampler.get_samples()["vector"])
        diverging[chain, sampler._diagnostics[0]["divergences"]] = True
    return Draws(torch.cat(vectors), diverging=diverging)


def point(problem: Problem, budget: Budget) -> Draws:
    """The mode of the posterior, by L-BFGS from its known peaks and from the best draws of the prior."""
    return Draws(_highest(problem, jacobian=False).unsqueeze(0))


def _highest(problem: Problem, jacobian: bool) -> Tensor:
    def climb(first: Tensor) -> Tensor:
        steps = torch.zeros_like(first, requires_grad=True)
        optimiser = torch.optim.LBFGS([steps], max_iter=300, tolerance_change=1e-11, line_search_fn="strong_wolfe")

        def reached() -> Tensor:
            return (first + steps * problem.scale).clamp(*problem.limits)

        def loss() -> Tensor:
            optimiser.zero_grad()
            value = -problem.log_posterior(reached().unsqueeze(0), jacobian)[0] / problem.trials.counts.sum()
            value.backward()
            return value

        optimiser.step(loss)
        return reached().detach()

    starts = [*(mode.centre for mode in problem.modes), *problem.likeliest(3)][:4]
    found = torch.stack([climb(first) for first in starts])
    return found[problem.log_posterior(found, jacobian).argmax()]


def svi(problem: Problem, budget: Budget) -> Draws:
    """Pyro's SVI, with a multivariate normal guide over the unconstrained parameters."""
    if problem.modes:
        centre, root, width = problem.modes[0].centre, torch.linalg.cholesky(problem.modes[0].covariance), 1.0
    else:
        centre = problem.likeliest(1)[0] if problem.pooled else _highest(problem, jacobian=True)
        root, width = problem.scale.diag(), 0.1

    def model() -> None:
        # The guide sees the parameters in units of their spread, so that one learning rate suits every model.
        offset = pyro.sample("offset", dist.Normal(torch.zeros_like(centre), 1.0).to_event(1).mask(False))
        with pyro.poutine.block():
            log_density = problem.log_posterior((centre + offset @ root.T).view(-1, len(centre)))
        pyro.factor("posterior", log_density.view(offset.shape[:-1]))

    steps = budget.warmup or 600
    with pyro.get_param_store().scope():
        start = init_to_value(values={"offset": torch.zeros_like(centre)})
        guide = AutoMultivariateNormal(model, init_loc_fn=start, init_scale=width)
        guide()
        loss = Trace_ELBO(num_particles=16, vectorize_particles=True, max_plate_nesting=0)
        engine = SVI(model, guide, ClippedAdam({"lr": 0.05, "lrd": 0.05 ** (1 / steps), "clip_norm": 1e6}), loss)
        for _ in range(steps):
            engine.step()
        with torch.no_grad():
            fitted = guide.get_posterior()
            offsets = fitted.sample((budget.count,))
            vectors = centre + offsets @ root.T
            log_weights = problem.log_posterior(vectors) - fitted.log_prob(offsets)
    found = Draws(vectors)
    if logspace.effective_sample_size(log_weights) < budget.count / 20:
        found.complaints.append(
            "The normal guide fits this posterior badly, so its intervals may be off. Use method='nuts'."
        )
    return found
