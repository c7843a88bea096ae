"""A model matched to some trials: from values of its parameters to what it predicts for each of them."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyro
import torch
from torch import Tensor

from pragmatics.errors import PrecisionWarning
from pragmatics.fitting.alignment import asked, layout_of, parts_of, scalars_of, tables_of
from pragmatics.fitting.blocks import Block
from pragmatics.fitting.building import Builder
from pragmatics.fitting.effects import Basis
from pragmatics.fitting.formula import Formula
from pragmatics.fitting.likelihood import Likelihood, OneTypeEach, Shares
from pragmatics.fitting.mixture import TYPE, Model
from pragmatics.fitting.parameters import Prior, Sites
from pragmatics.fitting.reach import effects_of
from pragmatics.fitting.response import Prediction
from pragmatics.fitting.trials import PARTICIPANT, Trials
from pragmatics.fitting.workload import Workload
from pragmatics.runtime.devices import CPU
from pragmatics.tables.labels import GAME
from pragmatics.tables.memory import batch_size
from pragmatics.tables.values import Values

NUMBERS_ON_CPU = 1_000_000
_BYTES_A_NUMBER = 64  # With the copies that the levels make of it.
BATCH_TRIED = 5


@dataclass(frozen=True)
class Evaluation:
    """A model at some draws of its parameters.

    Attributes:
        sites: their values and prior.
        predictions: by role, what the response model is given for the cells of ``blocks``.
        by_type: the log-likelihood ``(type, cell, draw)`` of one trial of each cell.
        log_weights: ``(type, value, draw)``, the distinct shares of the types.
        size: about how many numbers it took.
    """

    sites: Sites
    blocks: dict[str, Block]
    predictions: dict[str, Prediction]
    by_type: Tensor
    log_weights: Tensor
    size: int

    @cached_property
    def predicted(self) -> dict[str, Tensor]:
        """The predictions as tensors ``(type, cell, draw, k)``."""
        return {role: block.pack(self.predictions[role]) for role, block in self.blocks.items()}

    def expected(self, role: str) -> Tensor:
        """The mean response ``(type, cell, draw, k)``."""
        return self.blocks[role].expected(self.predicted[role])

    def numbers(self) -> Tensor:
        """All that the model predicts, as ``(draw, number)``."""
        means = [self.expected(role).transpose(2, 3).flatten(0, 2) for role in self.blocks]
        return torch.cat([*means, self.by_type.exp().flatten(0, 1), self.log_weights.exp().flatten(0, 1)]).T


class ModelOnTrials:
    """It is run once to learn its axes, by which the trials are then read. Without ``observed`` they are a design.

    Args:
        bases: those of a fit's regressions, if these trials are to be predicted from it.

    Attributes:
        probe, built: the sites and the result of that first run, in which regressions have no effect.
        types: those of a mixture.
        rates, mixing: the parameters that are lapse rates, and those that are the shares of the types.
        precision: the relative rounding error of its tables.
        device: where they are computed. The trials, the parameters and the likelihood are always on the CPU.
    """

    def __init__(
        self,
        model: Model,
        frame: pd.DataFrame,
        priors: Mapping[str, Prior],
        lapse: Prior,
        observed: bool = True,
        bases: Mapping[str, Basis] | None = None,
    ) -> None:
        self.builder = builder = Builder(model, priors, lapse, frame)
        self.probe = Sites({}, None)
        with self.probe:
            self.built = built = builder.build(builder.stand_in)
        with warnings.catch_warnings(action="ignore", category=PrecisionWarning):
            found = tables_of(built.types)
        mixture, values = built.mixture, self.probe.values
        responses = [response for each in built.types for response in each.values()]
        lapses = [built.lapse_of(response) for response in responses]
        logs = [table.log for each in found for table in each.values()]
        scalars = [value for response in responses for value in scalars_of(response).values()]
        _require_named_dimensions([*lapses, *scalars, *logs], builder.priors | values)
        self.shares_lapse = built.lapse is not None
        self.rates = {name for name, value in values.items() if any(value is each for each in lapses)}
        self.types: list[Hashable] | None = None if mixture is None else list(mixture.types)
        self.mixing = [name for name, value in values.items() if mixture is not None and value is mixture.weights]
        self.one_type_each = mixture is not None and mixture.per == PARTICIPANT
        self.precision = max(torch.finfo(log.tensor.dtype).eps for log in logs)
        self.device = next((log.tensor.device for log in logs if not log.tensor.is_cpu), CPU)
        self.asked = {role: asked(response, found[0][role]) for role, response in built.types[0].items()}

        layouts = {
            role: layout_of(role, [each[role] for each in built.types], [each[role] for each in found])
            for role in built.types[0]
        }
        covariates = [column for each in builder.regressions.values() for column in Formula(each.formula).columns]
        covariates += [] if mixture is None else [axis for axis in mixture.shares.axes if axis != TYPE]
        by_participant = self.one_type_each or any(PARTICIPANT in layout.given for layout in layouts.values())
        self.trials = Trials(frame, layouts, by_participant, observed, covariates)
        self.on_responses, on_shares = effects_of(builder, self.trials, bases or {})
        self.effects = self.on_responses | on_shares
        self.trials.split(*(each.pattern for each in self.on_responses.values()))
        self.shares = Shares.of(self.trials, mixture, on_shares)
        self._take_on(Workload.of(self.trials, self.on_responses))

    def _take_on(self, workload: Workload) -> None:
        self.workload = workload
        form = OneTypeEach if self.one_type_each else Likelihood
        self.likelihood = form(self.trials, workload.cell, self.shares.of_rows)

    def with_workload(self, workload: Workload) -> ModelOnTrials:
        """The same model and trials, computed in another way."""
        other = copy.copy(self)
        other._take_on(workload)
        return other

    def draws_at_once(self, size: int) -> int:
        """How many draws make a batch, if each takes ``size`` numbers."""
        return batch_size(self.device, max(1, NUMBERS_ON_CPU // size), _BYTES_A_NUMBER * size)

    def regressed(self, name: str) -> Values:
        """Sample a regression. It comes on the axis of the rows for which it is needed."""
        if (effects := self.effects.get(name)) is None:
            return self.builder.stand_in(name)
        if name in self.on_responses:
            return effects.values(effects.sample(), self.workload.patterns[name], {GAME: self.workload.selection})
        return effects.values(effects.sample(), self.shares.patterns[name], self.shares.axis)

    def evaluate(self, sites: Sites) -> Evaluation:
        """At the values that ``sites`` gives the parameters."""
        draws, workload = math.prod(sites.batch), self.workload
        with pyro.validation_enabled(False):
            with sites:
                built = self.builder.build(self.regressed)
            found = tables_of(built.types, workload.selection if workload.selects_games else None)
        predictions = {}
        for role, block in workload.blocks.items():
            parts = [
                parts_of(responses[role], tables[role], block, built.lapse_of(responses[role]))
                for responses, tables in zip(built.types, found, strict=True)
            ]
            predictions[role] = block.prediction(parts, draws)
        by_type = torch.cat([block.log_likelihood(predictions[role]) for role, block in workload.blocks.items()], 1)
        size = sum(math.prod(map(len, table.axes.values())) for tables in found for table in tables.values())
        size += len(by_type) * (4 * by_type.shape[1] + len(self.likelihood.counts))
        log_weights = self.shares.log_weights(built.mixture, draws)
        return Evaluation(sites, workload.blocks, predictions, by_type, log_weights, size)


def _require_named_dimensions(results: list[Any], parameters: Mapping[str, Any]) -> None:
    """At one value of the parameters, a dimension without a name could not be matched to the trials."""
    shapes = [each.shape if isinstance(each, Tensor) else getattr(each, "batch_shape", ()) for each in results]
    if all(math.prod(shape) == 1 for shape in shapes):
        return
    vectors = (name for name, value in parameters.items() if isinstance(value, Tensor) and value.numel() > 1)
    name = next(vectors, "alpha")
    raise ValueError(
        f"A parameter, such as '{name}', is a vector whose dimension has no name, so it cannot be matched to the "
        f"trials. In the model, label it with tabulate({name}, game=[...]), or with any column of the trials. "
        "dims= names only the axes of the result."
    )


def broadcasts(results: Callable[[int | slice], Tensor]) -> bool:
    """Whether a model's own code gives the same ``(draw, ...)`` for a batch of the first draws as for each alone."""
    alone = torch.cat([results(draw) for draw in range(BATCH_TRIED)])
    try:
        sizes = (2, 3, BATCH_TRIED)
        return all(torch.allclose(results(slice(size)), alone[:size], 1e-4, 1e-4) for size in sizes)
    except (RuntimeError, ValueError, TypeError, IndexError):
        return False


def check_padding(evaluation: Evaluation) -> None:
    """Refuse a response model that expects people to pick an option which their game does not have."""
    for role, block in evaluation.blocks.items():
        is_padding = block.log_guess.isneginf() & ~block.present.all(1).view(-1, 1, 1)
        if is_padding.any() and (evaluation.expected(role) * is_padding > 1e-9).any():
            raise ValueError(
                f"The games differ in size, and {block.layout.kind.__name__} gives probability to options that a "
                "game does not have. Rule out those at which prediction.log_guess is -inf."
            )
