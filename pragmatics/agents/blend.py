"""A geometric blend of agents."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Mapping, Sequence

from pragmatics.agents.agent import Agent, require, role_of
from pragmatics.agents.arguments import Parameter, log_prior, parameter
from pragmatics.agents.listeners import LiteralListener
from pragmatics.agents.printing import Names
from pragmatics.agents.rsa_step import step
from pragmatics.agents.speakers import Speaker
from pragmatics.inference.enumeration import Program
from pragmatics.inference.level import CHOOSES, table_of
from pragmatics.inference.scope import Node, Scope
from pragmatics.tables import logspace
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, combine


class Blend(Agent):
    """A geometric blend: proportional to the product of each agent to the power of its weight.

    Weights may be negative. What any of the agents rules out stays impossible.
    """

    def __init__(self, weights: Mapping[Agent | Table, Parameter]) -> None:
        if not weights:
            raise ValueError("A blend needs at least one agent.")
        first = next(iter(weights))
        self.role = role_of(first.over) if isinstance(first, Table) else first.role
        self.weights = {require(agent, self.role): weight for agent, weight in weights.items()}
        lists = {tuple(weight) for weight in weights.values() if isinstance(weight, list | tuple | range)}
        if len(lists) > 1:
            raise ValueError(
                "Lists of weights would share one axis, and be matched by their values. Name the axes instead, as in "
                "w = grid(w=[0.3, 0.7]) and Blend({first: w, second: 1 - w})."
            )

    def _inputs(self) -> Sequence[Node]:
        return list(self.weights)

    def _program(self, scope: Scope) -> Program:
        axis, terms = CHOOSES[self.role], []
        for agent, weight in self.weights.items():
            log = table_of(agent, scope).marginal(axis).log
            terms.append(combine(logspace.power, log, parameter(weight, "weight", log, least=-math.inf)))
        factor: Values = functools.reduce(operator.add, terms)
        return step({axis: log_prior(None, axis, factor, scope)}, factor, "blend")

    def _by_success_alone(self) -> Agent:
        return Speaker(LiteralListener(self))

    def _formula(self, names: Names) -> str:
        factors = [f"{agent._term(names)}^b{number}" for number, agent in enumerate(self.weights, 1)]
        return f"{self._term(names)} ∝ {' '.join(factors)}"

    def _arguments(self) -> dict[str, object]:
        return {f"b{number}": weight for number, weight in enumerate(self.weights.values(), 1)}
