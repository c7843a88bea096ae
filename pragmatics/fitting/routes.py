"""The routes from a log posterior to draws from it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyro
import pyro.distributions as dist
import torch
from pyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from pyro.optim import ClippedAdam
from rich.console import Console
from torch import Tensor
from torch.distributions import biject_to, constraints

from pragmatics.fitting.problem import Problem
from pragmatics.inference import logspace
from pragmatics.inference.labels import unknown
from pragmatics.inference.sequences import pick

GRID_POINTS = {1: 200, 2: 48, 3: 24, 4: 16}
_NEGLIGIBLE = 14.0  # Grid points this many nats below the peak have no say in the grid's extent.
_FAR = 35.0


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


def grid(problem: Problem, start: Tensor, count: int, ranges: Mapping[str, tuple[float, float]]) -> Draws:
    """Quadrature on a grid that first covers the prior, and then widens or closes in until it fits the posterior."""
    if problem.dimensions not in GRID_POINTS:
        raise ValueError(
            f"A grid is for up to {max(GRID_POINTS)} numbers, and this model has {problem.dimensions}. "
            "Use method='nuts'."
        )
    points, size = GRID_POINTS[problem.dimensions], problem.dimensions
    limits = torch.tensor([[-_FAR], [_FAR]], dtype=torch.float64).repeat(1, size)
    for name, bounds in ranges.items():
        if name not in problem.sites:
            raise unknown("parameter", name, problem.sites)
        site, ends = problem.sites[name], torch.tensor(bounds, dtype=torch.float64)
        if site.shape or not (
            bounds[0] < bounds[1]
            and site.support.check(ends[1:]).all()
            and ends[0] >= getattr(site.support, "lower_bound", -math.inf)
        ):
            raise ValueError(
                f"The range of '{name}' must be (low, high), within the support of its prior, for a single number."
            )
        limits[:, site.place] = biject_to(site.support).inv(ends).clamp(-_FAR, _FAR).unsqueeze(1)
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


def importance(problem: Problem, start: Tensor, count: int) -> Draws:
    """Importance sampling from a Student t that is moved from the prior to the posterior in tempered steps."""
    ridge = 1e-10 * torch.eye(problem.dimensions, dtype=torch.float64)

    def weighted(mean: Tensor, covariance: Tensor, size: int) -> tuple[Tensor, Tensor]:
        proposal = dist.MultivariateStudentT(mean.new_tensor(5.0), mean, torch.linalg.cholesky(covariance + ridge))
        vectors = proposal.sample((size,))
        near = (vectors.abs() < _FAR).all(1)
        log_weights = problem.log_posterior(vectors.clamp(-_FAR, _FAR)) - proposal.log_prob(vectors)
        return vectors, log_weights.masked_fill(~near, logspace.IMPOSSIBLE)

    mean, covariance, settled = start.mean(0), torch.diag(start.var(0)), 0
    for _ in range(40):
        vectors, log_weights = weighted(mean, covariance, 2000)
        powers = 0.5 ** torch.arange(30.0, dtype=torch.float64).unsqueeze(1)
        enough = logspace.effective_sample_size(powers * log_weights) >= 200
        weights = (powers[enough.int().argmax()] * log_weights).softmax(0)
        mean, covariance = weights @ vectors, torch.atleast_2d(torch.cov(vectors.T, correction=0, aweights=weights))
        if (settled := settled + int(enough[0])) == 2:
            break
    vectors, log_weights = weighted(mean, covariance, 10 * count)
    complaints = _too_few(log_weights, count, "Importance sampling suits this posterior badly: use method='nuts'.")
    return Draws(
        vectors[_resample(log_weights, count)],
        log_weights.logsumexp(0).item() - math.log(len(vectors)),
        complaints=complaints,
    )


def _best(problem: Problem, start: Tensor, count: int) -> Tensor:
    return start[problem.log_posterior(start).argsort(descending=True)[:count]]


def nuts(problem: Problem, start: Tensor, chains: int, draws: int, warmup: int) -> Draws:
    """Pyro's NUTS. The chains run in turn, from different draws of the prior."""

    def potential(parameters: dict[str, Tensor]) -> Tensor:
        vector = parameters["vector"]
        if not (vector.abs() < 3 * _FAR).all():  # A diverging trajectory, whose parameters would overflow.
            return vector.nan_to_num(0.0, 0.0, 0.0).sum() * 0 + math.inf
        try:
            return -problem.log_posterior(vector.unsqueeze(0))[0]
        except ValueError:
            if (vector.abs() < _FAR / 2).all():
                raise
            return vector.sum() * 0 + math.inf

    vectors, diverging = [], torch.zeros(chains, draws, dtype=torch.bool)
    for chain, first in enumerate(_best(problem, start[: 8 * chains], chains)):
        kernel = NUTS(potential_fn=potential, full_mass=problem.dimensions <= 10, target_accept_prob=0.85)
        sampler = MCMC(
            kernel,
            draws,
            warmup,
            initial_params={"vector": first},
            disable_progbar=not Console(stderr=True).is_terminal,
        )
        sampler.run()
        vectors.append(sampler.get_samples()["vector"])
        diverging[chain, sampler._diagnostics[0]["divergences"]] = True
    return Draws(torch.cat(vectors), diverging=diverging)


def point(problem: Problem, start: Tensor, jacobian: bool = False) -> Draws:
    """The mode of the posterior, by L-BFGS from the three best draws of the prior."""

    def climb(first: Tensor) -> Tensor:
        vector = first.clone().requires_grad_()
        optimiser = torch.optim.LBFGS([vector], max_iter=300, tolerance_change=1e-11, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            value = (
                -problem.log_posterior(vector.clamp(-_FAR, _FAR).unsqueeze(0), jacobian)[0]
                / problem.trials.counts.sum()
            )
            value.backward()
            return value

        optimiser.step(loss)
        return vector.detach().clamp(-_FAR, _FAR)

    found = torch.stack([climb(first) for first in _best(problem, start, 3)])
    return Draws(found[problem.log_posterior(found, jacobian).argmax()].unsqueeze(0))


def svi(problem: Problem, start: Tensor, count: int, steps: int) -> Draws:
    """Pyro's SVI, with a multivariate normal guide over the unconstrained parameters."""
    first = _best(problem, start, 1)[0] if problem.pooled else point(problem, start, jacobian=True).vectors[0]

    def family() -> dist.MultivariateNormal:
        scale = pyro.param("scale", torch.full_like(first, 0.1), constraints.positive)
        lower = pyro.param("lower", torch.eye(len(first), dtype=first.dtype), dist.constraints.unit_lower_cholesky)
        return dist.MultivariateNormal(pyro.param("mean", first.clone()), scale_tril=scale.unsqueeze(1) * lower)

    def guide() -> None:
        pyro.sample("vector", family())

    def model() -> None:
        vector = pyro.sample("vector", dist.ImproperUniform(constraints.real_vector, (), (problem.dimensions,)))
        with pyro.poutine.block():
            log_density = problem.log_posterior(vector)
        pyro.factor("posterior", log_density)

    with pyro.get_param_store().scope():
        loss = Trace_ELBO(num_particles=16, vectorize_particles=True, max_plate_nesting=0)
        engine = SVI(model, guide, ClippedAdam({"lr": 0.05, "lrd": 0.05 ** (1 / steps), "clip_norm": 1e6}), loss)
        for _ in range(steps):
            engine.step()
        fitted = family()
        vectors = fitted.sample((count,))
        log_weights = problem.log_posterior(vectors) - fitted.log_prob(vectors).detach()
    poor = logspace.effective_sample_size(log_weights) < count / 20
    return Draws(
        vectors,
        complaints=["The normal guide fits this posterior badly, so its intervals may be off. Use method='nuts'."]
        * bool(poor),
    )
