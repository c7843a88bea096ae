"""What a sampler is asked for, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from pragmatics.fitting.problem import Problem

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Budget:
    """How many draws are wanted, with the steps of adaptation and the grid's ranges if the user has given them."""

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
    """Equally weighted draws from a posterior, and what the sampler found out on its way.

    Attributes:
        vectors: ``(chain x draw, dimension)``, one chain after another. A point estimate is one row.
        log_evidence: the log marginal likelihood.
        diverging: ``(chain, draw)``, whether each transition diverged.
        complaints: each becomes a :class:`FitWarning`.
        evidence_error: the standard error of ``log_evidence``.
    """

    vectors: Tensor
    log_evidence: float | None = None
    diverging: Tensor | None = None
    complaints: list[str] = field(default_factory=list)
    evidence_error: float | None = None


Sampler = Callable[[Problem, Budget], Draws]
"""From a log posterior to draws from it. One that needs no gradient has the attribute ``follows_gradient = False``."""
