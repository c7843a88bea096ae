"""Drawing a model's parameters, and calling it with them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from pyro import poutine

from pragmatics.agents.agent import Agent
from pragmatics.errors import listing, on_one_device
from pragmatics.fitting.mixture import AnyShares, Mixture, Model, by_role
from pragmatics.fitting.parameters import Pooled, Prior, drawn
from pragmatics.fitting.regression import INVERSE_LINKS, Regression, axes_of
from pragmatics.fitting.response import Response
from pragmatics.fitting.trials import participants
from pragmatics.tables.labels import Axes
from pragmatics.tables.values import Values

LAPSE = "lapse"
_WHERE_PARAMETERS_ARE = (
    "A parameter reaches the model on the device of its prior, or on the CPU if that device has no float64. Keep the "
    "model's own tensors there too. Simplest is to leave both on the CPU: agents move their arguments to their lexicon."
)

Regressed = Callable[[str], Values]
"""From the name of a parameter that has a :class:`Regression` to its values."""


@dataclass(frozen=True)
class Built:
    """What a model returned: the response models by type and role, and the lapse rate of those that have none."""

    mixture: Mixture | None
    types: list[dict[str, Response]]
    lapse: Any
    samples_itself: bool

    def lapse_of(self, response: Response) -> Any:
        return self.lapse if response.lapse is None else response.lapse


class Builder:
    """A model with its priors.

    Attributes:
        priors: those of the model's arguments.
        lapse: that of the lapse rate which response models share.
        regressions, pooled: those of either that vary over the trials.
    """

    def __init__(self, model: Model, priors: Mapping[str, Prior], lapse: Prior, frame: pd.DataFrame) -> None:
        self.function = as_function(model)
        self.priors = dict(priors)
        self.lapse = lapse
        if LAPSE in self.priors and LAPSE not in inspect.signature(self.function).parameters:
            self.lapse = self.priors.pop(LAPSE)
        try:
            inspect.signature(self.function).bind(**self.priors)
        except TypeError as error:
            raise ValueError(
                f"The model's arguments do not match the parameters ({listing(self.priors) or 'none'}): {error}."
            ) from None
        everything = {LAPSE: self.lapse} | self.priors
        if isinstance(everything[LAPSE], Pooled):
            raise ValueError(
                "Pooled is for positive parameters such as alpha, and not for the lapse rate. "
                "Use Regression('~ (1|participant)', link='logit')."
            )
        self.regressions = {name: prior for name, prior in everything.items() if isinstance(prior, Regression)}
        if LAPSE in self.regressions and self.regressions[LAPSE].link != "logit":
            raise ValueError("The lapse rate is from 0 to 1, so its Regression needs link='logit'.")
        self.pooled = [name for name, prior in self.priors.items() if isinstance(prior, Pooled)]
        self.people = participants(frame) if self.pooled else None

    def _draw(self, name: str, prior: Prior, regressed: Regressed) -> Any:
        if isinstance(prior, Regression):
            return regressed(name)
        if isinstance(prior, Pooled) and self.people is not None:
            return prior.sample(name, self.people)
        return drawn(name, prior)

    def build(self, regressed: Regressed) -> Built:
        """The Pyro model: sample the parameters, and build the agents."""
        arguments = {name: self._draw(name, prior, regressed) for name, prior in self.priors.items()}
        with poutine.trace() as own, on_one_device(_WHERE_PARAMETERS_ARE):
            returned = self.function(**arguments)
        mixture = returned if isinstance(returned, Mixture) else None
        types = [by_role(each) for each in (mixture.types.values() if mixture else [returned])]
        if any(each.keys() != types[0].keys() for each in types):
            raise ValueError("Every type of a mixture must have the same roles.")
        is_shared = any(response.lapse is None for each in types for response in each.values())
        lapse = self._draw(LAPSE, self.lapse, regressed) if is_shared else None
        return Built(mixture, types, lapse, samples_itself=bool(own.trace.stochastic_nodes))

    def sample(self, regressed: Regressed, like: Built) -> None:
        """Only sample the parameters. The model is not called, unless it has sites of its own."""
        if like.samples_itself:
            self.build(regressed)
            return
        for name, prior in (self.priors | ({} if like.lapse is None else {LAPSE: self.lapse})).items():
            self._draw(name, prior, regressed)

    def stand_in(self, name: str, axes: Axes | None = None) -> Values:
        """A regression without any effect, for the runs by which we learn which trials depend on it."""
        regression, axes = self.regressions[name], axes or {}
        over = axes_of(regression)
        zeros = torch.zeros([len(labels) for labels in (axes | over).values()], dtype=torch.float64)
        if regression.link != "softmax":
            return Values(INVERSE_LINKS[regression.link](zeros), axes | over)
        return Values(zeros.softmax(-1), axes | over) if over else AnyShares(zeros + 1, axes)


def as_function(model: Model) -> Callable[..., Any]:
    """A model without parameters may be given as what it would return."""
    if callable(model) and not isinstance(model, Agent):
        return model
    return lambda: model
