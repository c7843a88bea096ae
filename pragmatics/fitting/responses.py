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
    """The response model in which people pick one option, in proportion to the agent's probabilities.

    A model that returns a plain agent gets this one. The arguments are those of :class:`Response`.

    Example:
        >>> listener = rsa.recurse(rsa.Lexicon({"some": [1, 2], "all": [2]}), 1)
        >>> design = pd.DataFrame({"given": ["all"], "count": [1000]})
        >>> trials = rsa.simulate(rsa.Choices(listener, lapse=0.2), design)  # Half of the guesses are wrong.
        >>> trials["choice"].value_counts(normalize=True).round(1).to_dict()
        {2: 0.9, 1: 0.1}
    """

    rated = False
    outcome = "choice"
    sample = staticmethod(_from_generator)

    @staticmethod
    def distribution(prediction: Prediction) -> Distribution:
        return OneOf(prediction)


class Endorsements(Response):
    """The response model in which people say yes or no to one option, with the agent's probability of it.

    A trial names the option in ``choice``, and its ``response`` is 1 for yes and 0 for no. The arguments are those of
    :class:`Response`.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> model = lambda alpha: rsa.Endorsements(rsa.recurse(lexicon, 1, agent="speaker", alpha=alpha))
        >>> trials = pd.DataFrame({"given": 2, "choice": "some", "response": [1, 0], "count": [20, 80]})  # made up
        >>> fit = rsa.fit(model, trials, {"alpha": dist.LogNormal(0.0, 1.0)}, lapse=0.0)
        >>> round(float(fit.posterior["alpha"].median()))
        2
    """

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
    """The response model in which people rate one option from 0 to 1: the agent's probability plus normal noise.

    A trial names the option in ``choice``, and has the rating in ``response``. A rating stops at the ends of the scale.

    Args:
        noise: the standard deviation of the noise.
        agent, over, lapse: as for :class:`Response`.

    Example:
        >>> listener = rsa.recurse(rsa.Lexicon({"some": [1, 2], "all": [2]}), 1)  # P(1 | "some") is 0.75.
        >>> trials = pd.DataFrame({"given": "some", "choice": 1, "response": [0.65, 0.85] * 10})  # made up
        >>> fit = rsa.fit(lambda noise: rsa.Sliders(listener, noise), trials, {"noise": dist.HalfNormal(0.5)}, lapse=0)
        >>> round(float(fit.posterior["noise"].median()), 1)
        0.1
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
        """The standard deviation of the noise."""
        return self.spread

    @staticmethod
    def valid(responses: np.ndarray) -> np.ndarray:
        return (responses >= 0) & (responses <= 1)

    @staticmethod
    def distribution(prediction: Prediction) -> Distribution:
        probability = prediction.log_probs[..., 1].exp()
        return CensoredNormal(probability, prediction.parameters["noise"], prediction.lapse)


class Bets(Response):
    """The response model in which people divide whole chips between the options.

    A bet is a Dirichlet-multinomial around the agent's probabilities. The rows with the same ``trial`` (and
    ``participant``) are one bet, and each has the ``response`` chips on its ``choice``.

    Args:
        concentration: the greater it is, the nearer the bets are to the probabilities.
        agent, over, lapse: as for :class:`Response`.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> model = lambda alpha: rsa.Bets(rsa.recurse(lexicon, 1, alpha=alpha), concentration=50.0)
        >>> trials = pd.DataFrame({"trial": [1, 1, 2, 2], "given": "some", "choice": [1, 2, 1, 2]})
        >>> trials["response"] = [80, 20, 86, 14]  # two made-up bets of 100 chips
        >>> fit = rsa.fit(model, trials, {"alpha": dist.LogNormal(0.0, 1.0)}, lapse=0.0)
        >>> round(float(fit.posterior["alpha"].median()))
        2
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
        """The concentration of the Dirichlet."""
        return self.spread

    @staticmethod
    def valid(responses: np.ndarray) -> np.ndarray:
        return (responses >= 0) & (responses % 1 == 0)

    @staticmethod
    def distribution(prediction: Prediction) -> Distribution:
        concentration = prediction.parameters["concentration"].unsqueeze(-1)
        return Chips(prediction.with_guesses().exp() * concentration, prediction.total)
