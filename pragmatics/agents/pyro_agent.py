"""A level of the recursion in plain Pyro."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping

import torch

from pragmatics.agents.agent import Agent, role_of
from pragmatics.agents.printing import Names
from pragmatics.inference.enumeration import Program, enumerate_program
from pragmatics.inference.scope import Scope
from pragmatics.tables.labels import Labels
from pragmatics.tables.table import Table

_BATCH_DIMS = 6


class PyroAgent(Agent):
    """A hand-written Pyro model as a level of the recursion.

    Args:
        model: takes a tensor of positions for each ``given`` axis, by keyword. It has a discrete sample site named
            after each axis in ``over``. Its other sample sites are summed out. It runs once, on tensors that
            broadcast, so it must not branch on their values. It may call other agents.
        given: the labels of each axis that the agent is given.
        over: the labels of each axis that it infers or chooses: ``world`` or ``utterance``, and any latents.
        device: where the positions are made.
    """

    def __init__(
        self,
        model: Callable[..., object],
        *,
        given: Mapping[str, Iterable[Hashable]],
        over: Mapping[str, Iterable[Hashable]],
        device: str | torch.device = "cpu",
    ) -> None:
        self.role = role_of(over)
        self.program = Program(
            model,
            given={name: Labels.of(name, labels) for name, labels in given.items()},
            over={name: Labels.of(name, labels) for name, labels in over.items()},
            batch_dims=_BATCH_DIMS,
            device=torch.device(device),
            foreign=True,
        )

    def _program(self, scope: Scope) -> Program:
        return self.program

    def _evaluate(self, scope: Scope) -> Table:
        table = enumerate_program(self.program)
        return Table(table.log.to(torch.float64), table.over)

    def _formula(self, names: Names) -> str:
        return f"{names[self]}({', '.join(self.program.over)} | {', '.join(self.program.given)}), by a Pyro model"

    def _arguments(self) -> dict[str, object]:
        return {"model": self.program.model}
