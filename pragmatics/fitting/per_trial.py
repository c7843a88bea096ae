"""Arrays ``(chain, draw, trial)`` that are built from the distinct trials only when somebody reads them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from pragmatics.fitting.blocks import Block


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
        self.by_cell = by_cell
        self.cells = cells
        self.weights = weights
        self.shape = (by_cell.shape[0], by_cell.shape[1], len(cells))

    def row(self, chain: int, draw: int) -> np.ndarray:
        return self.by_cell[chain, draw, self.cells] * self.weights


@dataclass(frozen=True)
class RoleDraws:
    """One role's ``predicted (chain, draw, cell, k)``, and which trials have which of its cells."""

    block: Block
    predicted: np.ndarray
    trials: np.ndarray
    cells: np.ndarray

    def sample(self, chain: int, draw: int, generator: np.random.Generator) -> np.ndarray:
        """A new response to each of the trials, as one number."""
        predicted = torch.from_numpy(self.predicted[chain, draw, self.cells])
        return self.block.as_numbers(self.block.sample(predicted, self.cells, generator), self.cells)


class Predictive(_PerTrial):
    """A new response to each trial.

    Each draw has its own seed, so any part of the array is the same at every reading.
    """

    def __init__(self, roles: list[RoleDraws], seed: int) -> None:
        self.roles = roles
        self.seed = seed
        chains, draws = roles[0].predicted.shape[:2]
        self.shape = (chains, draws, sum(len(role.trials) for role in roles))

    def row(self, chain: int, draw: int) -> np.ndarray:
        generator = np.random.default_rng([self.seed, chain, draw])
        result = np.empty(self.shape[2])
        for role in self.roles:
            result[role.trials] = role.sample(chain, draw, generator)
        return result
