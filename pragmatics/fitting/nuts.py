"""Draws by the No-U-Turn sampler of nutpie, with the chains' gradients in one batch.

Each chain runs in a thread of its own, and waits whenever it needs a gradient. The calling thread takes one request
from each, and answers them together. So no chain waits for the end of another's trajectory.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import lazy_loader
import numpy as np
import torch
from torch import Tensor

from pragmatics.fitting import evidence
from pragmatics.fitting.climbing import climbed
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.sampler import Budget, Draws
from pragmatics.runtime.progress import track
from pragmatics.runtime.tape import Replayed

nutpie = lazy_loader.load("nutpie")

WARMUP = 300
_TARGET_ACCEPTANCE = 0.85
_DEEPEST = 8  # At most 255 steps a draw. The first draws of warm-up take as many as they may.
_FEW = 64
_SMALL = 10_000
_SAME_HEIGHT, _NEGLIGIBLE = 0.1, 10.0  # In log density.
_JITTER = 0.2  # In units of the prior's width.
_FARTHEST = 3.0  # In units of the problem's limits. A trajectory that gets there has diverged.
_SURELY_VALID = 0.5


def nuts(problem: Problem, budget: Budget) -> Draws:
    """Draws, and from them the marginal likelihood."""
    starts = _starts(problem, budget.chains)
    density = _Density(problem)
    chains = [_Chain(density.offsets(start), seed=int(torch.randint(2**62, ()))) for start in starts]
    warmup = budget.warmup or WARMUP
    with ThreadPoolExecutor(len(chains)) as pool, _one_thread_if(problem.size < _SMALL):
        runs = [pool.submit(chain.run, _sampler(problem.dimensions), warmup, budget.draws) for chain in chains]
        try:
            _serve(chains, density, warmup + budget.draws)
        finally:
            for chain in chains:
                chain.answers.put(None)
    diverging = np.stack([run.result() for run in runs])
    offsets = np.concatenate([chain.visited[-budget.draws :] for chain in chains])
    found = Draws(density.vectors(offsets), diverging=torch.from_numpy(diverging))
    if budget.draws >= evidence.FEWEST_DRAWS:
        found.log_evidence, found.evidence_error = evidence.bridged(problem, found.vectors, budget.chains)
    return found


@contextmanager
def _one_thread_if(is_small: bool) -> Iterator[None]:
    """On small tensors torch's threads gain nothing, and while they wait they take the cores from the chains."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if is_small else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _starts(problem: Problem, chains: int) -> Tensor:
    """The best of some draws of the prior.

    A chain can stay for good on a peak that holds next to nothing. So where there are few parameters, the draws climb
    first, and the chains start near the peaks that are not far below the highest.
    """
    candidates = problem.prior_draws[: 8 * chains]
    starts = candidates[problem.log_posterior(candidates).argsort(descending=True)]
    if problem.dimensions > _FEW:
        return _repeated(starts, chains)
    try:
        peaks = climbed(problem, starts[: 2 * chains], jacobian=True, steps=150)
        heights = problem.log_posterior(peaks)
    except ValueError:  # The model refuses values that a climb tried, and that a chain may never try.
        return _repeated(starts, chains)
    if heights.max() - heights.min() < _SAME_HEIGHT:  # There is one peak, and warm-up is quicker from afar.
        return _repeated(starts, chains)
    near = _repeated(peaks[heights >= heights.max() - _NEGLIGIBLE], chains)
    moved = near + _JITTER * problem.scale * torch.randn_like(near)
    return torch.where(problem.log_posterior(moved).isfinite().unsqueeze(1), moved, near)


def _repeated(vectors: Tensor, count: int) -> Tensor:
    return vectors[torch.arange(count) % len(vectors)]


def _sampler(dimensions: int) -> Callable[..., Any]:
    """For few parameters, with the mass matrix that also adapts to correlations, whose option has been renamed."""
    if dimensions > _FEW:  # With hundreds, warm-up has too few draws to tell correlations from noise.
        return nutpie.sample
    is_renamed = "adaptation" in inspect.signature(nutpie.sample).parameters
    low_rank = {"adaptation": "low_rank"} if is_renamed else {"low_rank_modified_mass_matrix": True}
    return functools.partial(nutpie.sample, **low_rank)


def _serve(chains: list[_Chain], density: _Density, length: int) -> None:
    """Answer the chains until all have ended."""
    running = chains
    for step in track(range(1, length + 2), "Sampling"):
        while running and min(len(chain.visited) for chain in running) < step:
            asked = {chain: offsets for chain in running if (offsets := chain.requests.get()) is not None}
            running = list(asked)
            if running:
                heights, slopes = density(np.stack(list(asked.values())))
                for chain, height, slope in zip(running, heights.tolist(), slopes, strict=True):
                    chain.answers.put((height, slope))


class _Chain:
    """One run of nutpie. A request of None says that it has ended, and an answer of None that it must."""

    def __init__(self, start: np.ndarray, seed: int) -> None:
        self.start = start
        self.seed = seed
        self.requests: SimpleQueue[np.ndarray | None] = SimpleQueue()
        self.answers: SimpleQueue[tuple[float, np.ndarray] | None] = SimpleQueue()
        self.visited: list[np.ndarray] = []

    def run(self, sample: Callable[..., Any], warmup: int, draws: int) -> np.ndarray:
        """Whether each draw diverged."""
        try:
            model = nutpie.compiled_pyfunc.from_pyfunc(
                len(self.start),
                make_logp_fn=lambda: self._ask,
                make_expand_fn=lambda *seeds: self._visit,
                expanded_dtypes=[np.dtype(float)],
                expanded_shapes=[self.start.shape],
                expanded_names=["offsets"],
                make_initial_point_fn=lambda seed: self.start,
            )
            options = {"chains": 1, "cores": 1, "progress_bar": False, "target_accept": _TARGET_ACCEPTANCE}
            trace = sample(model, draws=draws, tune=warmup, seed=self.seed, maxdepth=_DEEPEST, **options)
            return trace["sample_stats"]["diverging"].to_numpy()[0].astype(bool)
        finally:
            self.requests.put(None)

    def _ask(self, offsets: np.ndarray) -> tuple[float, np.ndarray]:
        self.requests.put(offsets)
        if (answer := self.answers.get()) is None:
            self.answers.put(None)  # nutpie may try again.
            raise InterruptedError
        return answer

    def _visit(self, offsets: np.ndarray) -> dict[str, np.ndarray]:
        self.visited.append(offsets.copy())
        return {"offsets": offsets}


class _Density:
    """The log posterior and its gradient, over offsets in units of the prior's width."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.centre = problem.limits.mean(0).numpy()
        self.scale = problem.scale.numpy()
        self.reach = problem.limits.diff(dim=0)[0].numpy() / 2 / self.scale
        self.harmless = self.offsets(problem.likeliest(1)[0])
        self.gradient = Replayed(self._gradient)

    def offsets(self, vector: Tensor) -> np.ndarray:
        return (vector.numpy() - self.centre) / self.scale

    def vectors(self, offsets: np.ndarray) -> Tensor:
        return torch.from_numpy(self.centre + self.scale * offsets)

    def _gradient(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        vectors = vectors.detach().requires_grad_()
        heights = self.problem.log_posterior(vectors)
        return heights.detach(), torch.autograd.grad(heights.sum(), vectors)[0]

    def __call__(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row. It is impossible where a diverging trajectory would overflow, or the model would refuse it."""
        distance = np.abs(offsets / self.reach).max(1)
        is_near = distance < _FARTHEST
        try:
            heights, slopes = self.gradient(self.vectors(np.where(is_near[:, None], offsets, self.harmless)))
        except ValueError:
            if len(offsets) > 1:
                each_height, each_slope = zip(*(self(row[None]) for row in offsets), strict=True)
                return np.concatenate(each_height), np.concatenate(each_slope)
            if distance[0] < _SURELY_VALID:
                raise
            return np.array([-math.inf]), np.zeros_like(offsets)
        return np.where(is_near, heights.numpy(), -math.inf), slopes.numpy() * self.scale
