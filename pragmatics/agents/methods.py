"""The ways in which a neural speaker can cover its utterances."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pragmatics.errors import unknown

if TYPE_CHECKING:
    from pragmatics.agents.agent import Agent

BELIEFS = ("literal", "speaker", "printed", "flat")


def _at_least_one(name: str, value: int) -> None:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value}.")


@dataclass(frozen=True)
class Sampled:
    """Enumeration over the distinct utterances among ``samples`` draws from S0 (Andreas and Klein 2016)."""

    samples: int = 100

    def __post_init__(self) -> None:
        _at_least_one("samples", self.samples)


@dataclass(frozen=True)
class Importance(Sampled):
    """Self-normalised importance sampling, with S0 as the proposal. It converges to the exact speaker."""


@dataclass(frozen=True, kw_only=True)
class Stepwise:
    """RSA one symbol at a time (Cohn-Gordon, Goodman and Potts 2018).

    Attributes:
        belief: how the belief b over worlds is carried past the symbol u. ``"literal"``: b(w) S0(u | w), the
            posterior of L0. ``"speaker"``: b(w) S(u | w), as in the authors' code. ``"printed"``: b(w) S0(u | w)^2,
            their equation 5. ``"flat"``: it is not carried.
        trust: the power to which that evidence is raised. Below 1, the belief moves more slowly, so the speaker stays
            informative after its own listener is convinced, which helps with other listeners.
        candidates: consider only this many symbols, those likeliest under S0 for the target.
        plausibility: and only those with at least this share of the likeliest one's probability.
    """

    belief: str = "literal"
    trust: float = 1.0
    candidates: int | None = None
    plausibility: float = 0.0

    def __post_init__(self) -> None:
        if self.belief not in BELIEFS:
            raise unknown("belief update", self.belief, BELIEFS)
        if not 0 < self.trust <= 1 or (self.belief == "flat" and self.trust != 1):
            raise ValueError(
                f"trust must be above 0 and at most 1, and has no effect on a flat belief. It is {self.trust}."
            )
        if not 0 <= self.plausibility <= 1:
            raise ValueError(f"plausibility must be from 0 to 1, not {self.plausibility}.")
        for name in ("candidates", "width", "samples", "particles"):
            if getattr(self, name, None) is not None:
                _at_least_one(name, getattr(self, name))


@dataclass(frozen=True)
class Beam(Stepwise):
    """Beam search, ranked by ``log probability / length ** length_penalty``.

    ``rerank=True`` picks from the finished beam by the whole-utterance listener. Any speaker may pick instead.

    With ``normalise=False``, a symbol scores its log prior plus alpha times what it adds to the utility, and is not
    normalised against the other symbols. At depth 1 with the literal belief, those scores add up to the log weight
    of the whole-utterance S1, so the beam searches for that speaker's best utterance.
    """

    width: int = 10
    length_penalty: float = 0.0
    rerank: bool | Agent = False
    normalise: bool = True


@dataclass(frozen=True)
class Greedy(Stepwise):
    """The likeliest symbol at each step."""


@dataclass(frozen=True)
class Ancestral(Stepwise):
    """Draws from the step-by-step speaker. ``rerank`` is as for :class:`Beam`."""

    samples: int = 1
    rerank: bool | Agent = False


@dataclass(frozen=True)
class SMC(Stepwise):
    """Sequential Monte Carlo towards the whole-utterance S1, with the step-by-step speaker as the proposal.

    The particles estimate a distribution. Where they all differ, the heaviest is no more than a draw from it, so
    for the best utterance pass the speaker itself as ``rerank``, which is as for :class:`Beam`.
    """

    particles: int = 32
    rerank: bool | Agent = False


Method = Sampled | Stepwise
