"""What a sampler is asked for, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from pragmatics.fitting.problem import Problem

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Budget:
    """What :func:`fit` asks of a :data:`Sampler`: how many draws, and with what warm-up.

    Attributes:
        chains: the number of chains.
        draws: the number of draws in each.
        warmup: the steps of adaptation, or None if the user gave none.
        ranges: the ``(low, high)`` limits that the user gave for a grid, by parameter.

    Example:
        >>> rsa.Budget(chains=4, draws=500).count
        2000
    """

    chains: int
    draws: int
    warmup: int | None = None
    ranges: Ranges = field(default_factory=dict)

    @property
    def count(self) -> int:
        """The draws of all the chains."""
        return self.chains * self.draws


@dataclass
class Draws:
    """What a :data:`Sampler` returns: equally weighted draws from a posterior, and what it found out on its way.

    Attributes:
        vectors: ``(chain x draw, dimension)``, one chain after another. A point estimate is one row.
        log_evidence: the log marginal likelihood.
        diverging: ``(chain, draw)``, whether each transition diverged.
        complaints: each becomes a :class:`FitWarning`.
        evidence_error: the standard error of ``log_evidence``.

    Example:
        >>> draws = rsa.Draws(torch.zeros(4 * 500, 2), complaints=["The chains did not move."])
        >>> draws.vectors.shape, draws.log_evidence
        (torch.Size([2000, 2]), None)
    """

    vectors: Tensor
    log_evidence: float | None = None
    diverging: Tensor | None = None
    complaints: list[str] = field(default_factory=list)
    evidence_error: float | None = None


Sampler = Callable[[Problem, Budget], Draws]
"""A sampler of your own, for ``fit(method=...)``, is a function from a log posterior to draws from it.

It takes a :class:`Problem` and a :class:`Budget`, and returns :class:`Draws`. One that needs no gradient has the
attribute ``follows_gradient = False``.

Example:
    >>> def resampling(problem, budget):  # Importance resampling, from a normal as wide as the prior.
    ...     proposal = dist.Normal(problem.likeliest(1)[0], problem.scale).to_event(1)
    ...     vectors = proposal.sample((5 * budget.count,))
    ...     weights = (problem.log_posterior(vectors) - proposal.log_prob(vectors)).softmax(0)
    ...     return rsa.Draws(vectors[torch.multinomial(weights, budget.count, replacement=True)])
    >>> listener = rsa.recurse(rsa.Lexicon({"some": [1, 2], "all": [2]}), 1)
    >>> trials = pd.DataFrame({"given": "all", "choice": [1, 2], "count": [100, 900]})  # made up
    >>> round(float(rsa.fit(listener, trials, method=resampling).posterior["lapse"].median()), 1)
    0.2
"""
