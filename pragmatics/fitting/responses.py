"""How people's responses arise from an agent's probabilities.

Shapes are ``(cell, draw, ...)``, where a cell stands for identical trials and a draw for one value of the parameters.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor

from pragmatics.agents.agent import Agent
from pragmatics.agents.arguments import Parameter
from pragmatics.tables import logspace
from pragmatics.tables.table import Table
from pragmatics.tables.tabulate import tabulate


class Response:
    """What the response models share.

    Args:
        agent: an agent or a table. Where it rules out every option, people are taken to guess.
        over: the axis, latent or part of the world that is asked about. By default the agent's own choice.
        lapse: how often people guess uniformly. By default the rate that :func:`fit` is given or infers.
    """

    rated = True
    """Whether a trial has a ``response`` about its ``choice``."""
    allowed = "a number"
    outcome = "choice"
    """What people give. Fits are comparable only if they predict the same."""

    def __init__(self, agent: Agent | Table, *, over: str | None = None, lapse: Parameter | None = None) -> None:
        if not isinstance(agent, Agent | Table):
            raise TypeError(
                f"A model must return agents, tables or responses such as Choices(agent), not {type(agent).__name__}."
            )
        self.agent, self.over, self.lapse = agent, over, lapse
        self.spread: Parameter = 1.0

    def _predict(self, log_probs: Tensor, uniform: Tensor, choice: Tensor, lapse: Tensor, spread: Tensor) -> Tensor:
        """The parameters ``(cell, draw, k)`` of the distribution of the response."""
        raise NotImplementedError

    @staticmethod
    def _valid(response: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @staticmethod
    def _log_prob(predicted: Tensor, observed: Tensor) -> Tensor:
        """For ``observed (cell, 1, k)``."""
        raise NotImplementedError

    @staticmethod
    def _mean(predicted: Tensor) -> Tensor:
        """The expected response, on the scale of the observed one."""
        raise NotImplementedError

    @staticmethod
    def _sample(predicted: np.ndarray, observed: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """A response ``(..., k)`` for each row of parameters."""
        raise NotImplementedError


def _with_guesses(log_probs: Tensor, log_guess: Tensor, lapse: Tensor) -> Tensor:
    parts = torch.broadcast_tensors(log_probs + logspace.log(1 - lapse), log_guess + logspace.log(lapse))
    return logspace.logsumexp(torch.stack(parts), (0,))[0]


def _of(log_probs: Tensor, choice: Tensor) -> Tensor:
    return log_probs.take_along_dim(choice.view(-1, 1, 1), 2)


class Choices(Response):
    """People pick one option, in proportion to the agent's probabilities. See :class:`Response` for the arguments."""

    rated = False

    def _predict(self, log_probs: Tensor, uniform: Tensor, choice: Tensor, lapse: Tensor, spread: Tensor) -> Tensor:
        return _with_guesses(log_probs, uniform, lapse)

    @staticmethod
    def _log_prob(predicted: Tensor, observed: Tensor) -> Tensor:
        return predicted.take_along_dim(observed.argmax(-1, keepdim=True), 2).squeeze(-1)

    @staticmethod
    def _mean(predicted: Tensor) -> Tensor:
        return predicted.exp()

    @staticmethod
    def _sample(predicted: np.ndarray, observed: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        chosen = (predicted + generator.gumbel(size=predicted.shape)).argmax(-1)
        return chosen[..., None] == np.arange(predicted.shape[-1])


class Endorsements(Response):
    """People say yes (``response`` 1) or no (0) to the option ``choice``, with the agent's probability of it."""

    allowed = "0 or 1"
    outcome = "yes or no"

    def _predict(self, log_probs: Tensor, uniform: Tensor, choice: Tensor, lapse: Tensor, spread: Tensor) -> Tensor:
        this = torch.arange(log_probs.shape[-1], device=choice.device) == choice.view(-1, 1, 1)
        others = logspace.logsumexp(log_probs.masked_fill(this, logspace.IMPOSSIBLE), (-1,))
        return _with_guesses(torch.cat([others, _of(log_probs, choice)], -1), lapse.new_tensor(-math.log(2)), lapse)

    @staticmethod
    def _valid(response: np.ndarray) -> np.ndarray:
        return np.isin(response, (0, 1))

    @staticmethod
    def _log_prob(predicted: Tensor, observed: Tensor) -> Tensor:
        return predicted.take_along_dim(observed.long(), 2).squeeze(-1)

    @staticmethod
    def _mean(predicted: Tensor) -> Tensor:
        return predicted[..., 1:].exp()

    @staticmethod
    def _sample(predicted: np.ndarray, observed: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        return generator.random(predicted[..., 1:].shape) < np.exp(predicted[..., 1:])


class Sliders(Response):
    """People rate the option ``choice`` from 0 to 1: the agent's probability plus normal ``noise``, stopped
    at the ends.
    """

    allowed = "from 0 to 1"
    outcome = "rating"

    def __init__(
        self, agent: Agent | Table, noise: Parameter, *, over: str | None = None, lapse: Parameter | None = None
    ) -> None:
        super().__init__(agent, over=over, lapse=lapse)
        self.spread = noise

    def _predict(self, log_probs: Tensor, uniform: Tensor, choice: Tensor, lapse: Tensor, spread: Tensor) -> Tensor:
        return torch.cat(torch.broadcast_tensors(_of(log_probs, choice).exp(), spread, lapse), -1)

    @staticmethod
    def _valid(response: np.ndarray) -> np.ndarray:
        return (response >= 0) & (response <= 1)

    @staticmethod
    def _log_prob(predicted: Tensor, observed: Tensor) -> Tensor:
        mean, noise, lapse = predicted.unbind(-1)
        rating = observed[..., 0]
        inside, z = (rating > 0) & (rating < 1), (rating - mean) / noise
        density = -(z**2) / 2 - noise.log() - math.log(2 * math.pi) / 2
        own = torch.where(inside, density, torch.special.log_ndtr(torch.where(rating == 0, z, -z)))
        return _with_guesses(own, inside.to(own).log(), lapse)

    @staticmethod
    def _mean(predicted: Tensor) -> Tensor:
        mean, noise, lapse = predicted.split(1, -1)

        def above(edge: float) -> Tensor:
            z = (mean - edge) / noise
            return noise * (z * torch.special.ndtr(z) + (-(z**2) / 2).exp() / math.sqrt(2 * math.pi))

        return (1 - lapse) * (above(0) - above(1)) + lapse / 2

    @staticmethod
    def _sample(predicted: np.ndarray, observed: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        mean, noise, lapse = np.split(predicted, 3, -1)
        return np.where(
            generator.random(mean.shape) < lapse, generator.random(mean.shape), generator.normal(mean, noise).clip(0, 1)
        )


class Bets(Response):
    """People divide whole chips between the options: a Dirichlet-multinomial around the agent's probabilities.

    The rows with the same ``trial`` (and ``participant``) are one bet, and each has the ``response`` chips on its
    ``choice``. The greater the ``concentration``, the nearer the bets are to the probabilities.
    """

    allowed = "a whole number of chips"
    outcome = "bet"

    def __init__(
        self, agent: Agent | Table, concentration: Parameter, *, over: str | None = None, lapse: Parameter | None = None
    ) -> None:
        super().__init__(agent, over=over, lapse=lapse)
        self.spread = concentration

    def _predict(self, log_probs: Tensor, uniform: Tensor, choice: Tensor, lapse: Tensor, spread: Tensor) -> Tensor:
        return _with_guesses(log_probs, uniform, lapse).exp() * spread

    @staticmethod
    def _valid(response: np.ndarray) -> np.ndarray:
        return (response >= 0) & (response % 1 == 0)

    @staticmethod
    def _log_prob(predicted: Tensor, observed: Tensor) -> Tensor:
        def ways(concentration: Tensor, chips: Tensor) -> Tensor:
            safe = concentration.masked_fill(concentration == 0, 1.0)
            count = (safe + chips).lgamma() - safe.lgamma() - (chips + 1).lgamma()
            return count.masked_fill((concentration == 0) & (chips > 0), logspace.IMPOSSIBLE)

        return ways(predicted, observed).sum(-1) - ways(predicted.sum(-1), observed.sum(-1))

    @staticmethod
    def _mean(predicted: Tensor) -> Tensor:
        return predicted / predicted.sum(-1, keepdim=True)

    @staticmethod
    def _sample(predicted: np.ndarray, observed: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        concentration = predicted.astype(float)
        with np.errstate(divide="ignore"):  # Gamma draws in log space, which do not underflow at a small concentration.
            log_gamma = (
                np.log(generator.gamma(concentration + 1)) + np.log(generator.random(predicted.shape)) / concentration
            )
        return generator.multinomial(
            np.broadcast_to(observed.sum(-1), predicted.shape[:-1]).astype(int), special.softmax(log_gamma, -1)
        )


class Mixture:
    """Each participant is of one type throughout. The type is summed out in fitting, and recovered afterwards.

    Args:
        types: for each type, what a model without types would return.
        weights: the share of each type, in order or as a dict, such as a Dirichlet sample. By default they are equal.
    """

    def __init__(self, types: Mapping[Hashable, Any], weights: Any = None) -> None:
        self.types = dict(types)
        try:
            self.weights = tabulate(
                [1.0] * len(types) if weights is None else weights, type=list(types)
            ).tensor.double()
        except ValueError as error:
            raise ValueError(f"A mixture of {len(types)} types needs {len(types)} weights. {error}") from error
        if not ((self.weights >= 0).all() and (self.weights.sum(-1) > 0).all()):
            raise ValueError("The weights of a mixture must not be negative, and not all 0.")


def by_role(returned: Any) -> dict[str, Response]:
    """What a model returned, as a response model for each role."""
    if isinstance(returned, Mapping):
        return {str(role): each if isinstance(each, Response) else Choices(each) for role, each in returned.items()}
    responses = [
        each if isinstance(each, Response) else Choices(each)
        for each in (returned if isinstance(returned, list | tuple) else [returned])
    ]
    roles = {
        each.agent.role
        if isinstance(each.agent, Agent)
        else "speaker"
        if "utterance" in each.agent.over
        else "listener": each
        for each in responses
    }
    if len(roles) < len(responses):
        raise ValueError(
            "The model returned two agents of one role. Return a dict, with a key for each value of the trials' role."
        )
    return roles
