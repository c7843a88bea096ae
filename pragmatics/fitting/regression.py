"""A parameter that varies over the trials, as a formula says."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from pragmatics.errors import unknown
from pragmatics.fitting.formula import Formula
from pragmatics.tables.labels import Axes, Labels

_FAR = 100.0  # A sampler may try a log this large, whose exponential must stay finite.

INVERSE_LINKS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda linear: linear,
    "log": lambda linear: linear.clamp(-_FAR, _FAR).exp(),
    "logit": torch.sigmoid,
    "softmax": lambda linear: functional.pad(linear, (0, 0, 1, 0)).softmax(-2),
}
"""Each takes ``(..., label, row)``."""


@dataclass(frozen=True)
class Regression:
    """A prior for a parameter that depends on columns of the trials, such as the condition or the participant.

    The link of the parameter is linear in the formula's terms.

    The model receives it as :class:`Values`, and uses it as it would a number. For ``alpha``, the posterior has Bambi's
    names: ``alpha_Intercept``, ``alpha_condition``, ``alpha_1|participant`` and ``alpha_1|participant_sigma``.

    Args:
        formula: as in Bambi, such as ``"~ condition + trial + (1|participant) + (1|item)"``. A column of numbers is
            one slope, unless it is written ``C(column)``.
        link: ``"log"`` for a positive parameter, ``"logit"`` for one from 0 to 1, ``"identity"`` for any number, or
            ``"softmax"`` for shares, whose effects are on the log odds against the first.
        priors: a Pyro distribution or a fixed value by term, such as ``"Intercept"``, ``"condition"`` or
            ``"1|participant_sigma"``. They are on the scale of the link.
        over: an axis with effects of its own for each label, as in ``{"utterance": lexicon.utterances}``. The shares of
            a :class:`Mixture` need none.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> trials = pd.DataFrame({"load": ["none", "none", "some", "some"], "given": "some", "choice": [1, 2, 1, 2]})
        >>> trials["count"] = [90, 10, 70, 30]  # made up
        >>> model = lambda alpha: rsa.recurse(lexicon, 1, alpha=alpha)
        >>> fit = rsa.fit(model, trials, {"alpha": rsa.Regression("~ load")}, lapse=0.0)
        >>> float((fit.posterior["alpha_load"] < 0).mean()) > 0.95  # Alpha is lower under load.
        True
    """

    formula: str
    link: str = "log"
    priors: Mapping[str, object] = field(default_factory=dict)
    over: Mapping[str, Iterable[Hashable]] | None = None

    def __post_init__(self) -> None:
        if self.link not in INVERSE_LINKS:
            raise unknown("link", self.link, INVERSE_LINKS)
        if self.over is not None and len(self.over) != 1:
            raise ValueError("over names one axis with its labels, as in {'utterance': lexicon.utterances}.")
        terms = Formula(self.formula).prior_names
        if strangers := [name for name in self.priors if name not in terms]:
            raise unknown(f"term of {self.formula!r}", strangers[0], terms)


def axes_of(regression: Regression) -> Axes:
    """The axis that it is over, if any."""
    return {axis: Labels.of(axis, labels) for axis, labels in (regression.over or {}).items()}
