"""Arrays ``(chain, draw, trial)`` that are built from the distinct trials only when somebody reads them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from pragmatics.fitting.responses import Response


class _PerTrial(BackendArray):
    dtype = np.dtype(float)
    shape: tuple[int, int, int]

    def variable(self) -> xr.Variable:
        """As an xarray variable, which is not loaded."""
        return xr.Variable(("chain", "draw", "trial"), indexing.LazilyIndexedArray(self))

    def __getitem__(self, key: Any) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._outer)

    def _outer(self, key: tuple[Any, ...]) -> np.ndarray:
        chains, draws, trials = (np.arange(size)[part] for size, part in zip(self.shape, key, strict=True))
        result = np.empty((chains.size, draws.size, trials.size))
        for (first, second), _ in np.ndenumerate(result[..., 0] if trials.size else np.empty((0, 0))):
            result[first, second] = self.row(int(chains.flat[first]), int(draws.flat[second]))[trials]
        return result.reshape(chains.shape + draws.shape + trials.shape)

    def row(self, chain: int, draw: int) -> np.ndarray:
        """All the trials, at one draw."""
        raise NotImplementedError


class LogLikelihood(_PerTrial):
    """From the log-likelihood ``(chain, draw, cell)``, and the cell and weight of each trial."""

    def __init__(self, by_cell: np.ndarray, cells: np.ndarray, weights: np.ndarray) -> None:
        self.by_cell, self.cells, self.weights = by_cell, cells, weights
        self.shape = (by_cell.shape[0], by_cell.shape[1], len(cells))

    def row(self, chain: int, draw: int) -> np.ndarray:
        return self.by_cell[chain, draw, self.cells] * self.weights


@dataclass(frozen=True)
class Predictions:
    """One role's response parameters ``(chain, draw, cell, k)``, and which trials have which of its cells."""

    kind: type[Response]
    parameters: np.ndarray
    observed: np.ndarray
    choice: np.ndarray
    trials: np.ndarray
    cells: np.ndarray

    def number(self, responses: np.ndarray) -> np.ndarray:
        """Responses ``(trial, k)`` as one number each: the option's position, the rating, or the chips on
        ``choice``.
        """
        if not self.kind.rated:
            return responses.argmax(-1)
        return np.take_along_axis(responses, np.minimum(self.choice[self.cells], responses.shape[1] - 1)[:, None], 1)[
            :, 0
        ]


class Predictive(_PerTrial):
    """A new response to each trial.

    Each draw has its own seed, so any part of the array is the same at every reading.
    """

    def __init__(self, roles: list[Predictions], seed: int) -> None:
        self.roles, self.seed = roles, seed
        self.shape = (
            roles[0].parameters.shape[0],
            roles[0].parameters.shape[1],
            sum(len(each.trials) for each in roles),
        )

    def row(self, chain: int, draw: int) -> np.ndarray:
        generator, result = np.random.default_rng([self.seed, chain, draw]), np.empty(self.shape[2])
        for each in self.roles:
            result[each.trials] = each.number(
                each.kind._sample(each.parameters[chain, draw, each.cells], each.observed[each.cells], generator)
            )
        return result
