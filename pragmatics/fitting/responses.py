"""The built-in response models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from torch.distributions import Distribution, constraints

from pragmatics.agents.agent import Agent
from pragmatics.agents.arguments import Parameter
from pragmatics.fitting.distributions import CensoredNormal, Chips, NumpyDrawn, OneOf, YesOrNo
from pragmatics.fitting.response import Prediction, Response
from pragmatics.tables.table import Table


def _from_generator(distribution: Distribution, generator: np.random.Generator) -> np.ndarray:
    """A draw by the generator itself, unless a subclass has put another distribution in the place of ours."""
    if isinstance(distribution, NumpyDrawn):
        return distribution.draw(generator)
    return Response.sample(distribution, generator)


class Choices(Response):
    """People pick one option, in proportion to the agent's probabilities. See :class:`Response` for the arguments."""

    rated = False
    outcome = "choice"
    sample = staticmethod(_from_generator)

    @staticmethod
    def distribution(prediction: Prediction) -> Distribution:
        return OneOf(prediction)


class Endorsements(Response):
    """People say yes (``response`` 1) or no (0) to the option ``choice``, with the agent's probability of it."""

    allowed = "0 or 1"
    outcome = "yes or no"
    sample = staticmethod(_from_generator)

    @staticmethod
    def valid(responses: np.ndarray) -> np.ndarray:
        return np.isin(responses, (0, 1))

    @staticmethod
    def distribution(prediction: Prediction) -> Distribution:
        return YesOrNo(prediction.with_guesses())


class Sliders(Response):
    """People rate the option ``choice`` from 0 to 1: the agent's probability plus normal ``noise``, stopped
    at the ends.
    """

    allowed = "from 0 to 1"
    outcome = "rating"
    arg_constraints: ClassVar[Mapping[str, constraints.Constraint]] = {"noise": constraints.nonnegative}
    sample = staticmethod(_from_generator)

    def __init__(
        self, agent: Agent | Table, noise: Parameter, *, over: str | None = None, lapse: Parameter | None = None
    ) -> None:
        super().__init__(agent, over=over, lapse=lapse)
        self.spread = noise

    @property
    def noise(self) -> Parameter:
        """The standard deviation, which is this model's ``spread``."""
        return self.spread

    @staticmethod
    def valid(responses: np.ndarray) -> np.ndarray:
        return (responses >= 0) & (responses <= 1)

    @staticmethod
    def distribution(prediction: Prediction) -> Distribution:
        probability = prediction.log_probs[..., 1].exp()
        return CensoredNormal(probability, prediction.parameters["noise"], prediction.lapse)


class Bets(Response):
    """People divide whole chips between the options: a Dirichlet-multinomial around the agent's probabilities.

    The rows with the same ``trial`` (and ``participant``) are one bet, and each has the ``response`` chips on its
    ``choice``. The greater the ``concentration``, the nearer the bets are to the probabilities.
    """

    divided = True
    allowed = "a whole number of chips"
    outcome = "bet"
    arg_constraints: ClassVar[Mapping[str, constraints.Constraint]] = {"concentration": constraints.nonnegative}
    sample = staticmethod(_from_generator)

    def __init__(
        self, agent: Agent | Table, concentration: Parameter, *, over: str | None = None, lapse: Parameter | None = None
    ) -> None:
        super().__init__(agent, over=over, lapse=lapse)
        self.spread = concentration

    @property
    def concentration(self) -> Parameter:
        """That of the Dirichlet, which is this model's ``spread``."""
        return self.spread

    @staticmethod
    def valid(responses: np.ndarray) -> np.ndarray:
        return (responses >= 0) & (responses % 1 == 0)

    @staticmethod
    def distribution(prediction: Prediction) -> Distribution:
        concentration = prediction.parameters["concentration"].unsqueeze(-1)
        return Chips(prediction.with_guesses().exp() * concentration, prediction.total)
