"""Arrays ``(chain, draw, trial)`` that are built from the distinct trials only when somebody reads them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from pragmatics.fitting.blocks import Block
from pragmatics.fitting.likelihood import Likelihood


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
    """From the log-likelihood ``(chain, draw, unit)``, and the unit and weight of each trial."""

    def __init__(self, by_unit: np.ndarray, units: np.ndarray, weights: np.ndarray) -> None:
        self.by_unit = by_unit
        self.units = units
        self.weights = weights
        self.shape = (by_unit.shape[0], by_unit.shape[1], len(units))

    def row(self, chain: int, draw: int) -> np.ndarray:
        return self.by_unit[chain, draw, self.units] * self.weights


class Predictive(_PerTrial):
    """A new response to each trial, as one number.

    Each draw has its own seed, so any part of the array is the same at every reading.

    Args:
        units: that of each trial.
        type_probability, predicted: as a fit keeps them.
    """

    def __init__(
        self,
        blocks: Mapping[str, Block],
        likelihood: Likelihood,
        units: np.ndarray,
        type_probability: np.ndarray,
        predicted: Mapping[str, np.ndarray],
        seed: int,
    ) -> None:
        self.blocks = blocks
        self.likelihood = likelihood
        self.units = units
        self.type_probability = type_probability
        self.predicted = predicted
        self.seed = seed
        self.shape = (type_probability.shape[0], type_probability.shape[1], len(units))

    def row(self, chain: int, draw: int) -> np.ndarray:
        generator = np.random.default_rng([self.seed, chain, draw, 1])  # Without the 1, it may be simulate's stream.
        types = self.likelihood.draw_types(self.type_probability[chain, draw], self.units, generator)
        result = np.empty(self.shape[2])
        for role, block in self.blocks.items():
            trials, cells = block.own(self.likelihood.cells.numpy()[self.units])
            predicted = torch.from_numpy(self.predicted[role][chain, draw, types[trials], cells])
            result[trials] = block.as_numbers(block.sample(predicted, cells, generator), cells)
        return result
