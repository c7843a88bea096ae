"""What all agents share, and the agents that wrap a table, a blend or a hand-written Pyro model."""

from __future__ import annotations

import copy
import functools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyro
import torch
from torch import Tensor

from pragmatics.agents.arguments import Parameter, log_prior, parameter
from pragmatics.agents.rsa_step import step
from pragmatics.agents.semantics import Neural
from pragmatics.errors import listing, unknown
from pragmatics.inference.enumeration import Choice, Program, enumerate_program, for_outer_model
from pragmatics.inference.kernel import Scaled, ScaledTable
from pragmatics.inference.scope import Node, Result, Scope, bottom_up
from pragmatics.tables import logspace
from pragmatics.tables.indexing import index_at
from pragmatics.tables.labels import GAME, Axes, Labels
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, combine, presence

if TYPE_CHECKING:
    import pandas as pd

    from pragmatics.agents.descriptions import Description, Descriptions
    from pragmatics.agents.methods import Method
    from pragmatics.games import Games

CHOOSES = {"listener": "world", "speaker": "utterance"}
GIVEN = {"listener": "utterance", "speaker": "world"}


class Agent(Node):
    """A listener or a speaker.

    ``agent.model`` is its definition: an unnormalised Pyro model. ``agent.table()`` is that model's exact posterior,
    and ``agent(...)`` is one sample site over that posterior, to be used in any other Pyro model.

    Attributes:
        role: ``"listener"`` or ``"speaker"``.
        method: how a speaker with neural semantics searches for its utterance. See :meth:`using`.
    """

    role: str
    method: Method | None = None

    def _program(self, scope: Scope) -> Program:
        raise NotImplementedError

    def _evaluate(self, scope: Scope) -> Result:
        table = enumerate_program(self._program(scope))
        if "world" not in table.axes:
            below = (_worlds_by_game(each._table(scope)) for each in self._inputs() if isinstance(each, Agent))
            table._worlds = next((worlds for worlds in below if worlds is not None), None)
        return table

    def _table(self, scope: Scope) -> Table:
        result = scope.result(self)
        if isinstance(result, Scaled):
            return ScaledTable(result, CHOOSES[self.role])
        return result if isinstance(result, Table) else Table(scope.log(self), [CHOOSES[self.role]])

    def table(self, *, kernel: bool = True) -> Table:
        """The exact distribution of this agent's choice, for everything that it can be given.

        With ``kernel=False``, every level goes through Pyro, also where the recursion kernel would apply.
        """
        return tables([self], Scope.current(kernel))[0]

    def __call__(
        self, given: Any = None, /, *, obs: Any = None, name: str | None = None, over: str | None = None, **at: Any
    ) -> Tensor:
        """Sample or observe this agent's choice at one normalised Pyro site, and return its position.

        Args:
            given: the utterance for a listener, or the world for a speaker.
            obs: the observed choice.
            name: the site's name, by default that of the axis.
            over: the axis to sample, if it is a latent. The agent's other uncertainty is summed out.
            at: the other axes that the agent is given.

        Each of these is a label, a list of labels, or a tensor of positions.
        """
        axis = over or CHOOSES[self.role]
        table = self.table().marginal(axis)
        indices = self._positions(
            {n: each for n, each in table.axes.items() if n != axis}, given, at, table.log.tensor.device
        )
        if obs is not None:
            obs = positions(obs, axis, table.axes[axis], indices.get(GAME)).to(table.log.tensor.device)
        return pyro.sample(
            name or axis,
            Choice(for_outer_model(index_at(table.log, indices, keep=[axis])), axis, normalised=True),
            obs=obs,
        )

    def model(self, given: Any = None, /, **at: Any) -> Any:
        """The unnormalised Pyro model, for Pyro's own inference (``Importance``, ``TraceEnum_ELBO``).

        Do not condition on it, or pass it to ``Predictive``: its normaliser depends on its parameters. Call the agent.
        """
        with Scope.current().active() as scope:
            program = self._program(scope)
            return program.model(**self._positions(program.given, given, at, program.device))

    def _positions(self, axes: Axes, given: Any, at: dict[str, Any], device: torch.device) -> dict[str, Tensor]:
        if given is not None and GIVEN[self.role] in at:
            raise ValueError(f"The {GIVEN[self.role]} is given twice: as the first argument, and as a keyword.")
        at = at if given is None else {GIVEN[self.role]: given} | at
        for name in at:
            if name not in axes:
                raise unknown(f"axis for this {self.role} to be given", name, axes)
        if missing := [name for name, labels in axes.items() if name not in at and len(labels) > 1]:
            raise ValueError(f"This {self.role} must also be given {listing(missing)}, as keywords.")
        indices: dict[str, Tensor] = {}
        for name in sorted(axes, key=lambda name: name != GAME):
            index = positions(at[name], name, axes[name], indices.get(GAME)) if name in at else torch.tensor(0)
            indices[name] = index if index.device == device else index.to(device)
        return indices

    # What follows is for agents with neural semantics, whose utterances and worlds come with each game.

    def using(self, method: Method) -> Self:
        """The same speaker, with ``method`` as its way to search: ``Sampled``, ``Beam``, ``SMC`` and so on."""
        if not any(isinstance(node, Neural) for node in bottom_up([self])):
            raise ValueError("This agent has a lexicon, so .table() is exact, and there is nothing to search.")
        if self.role != "speaker":
            raise ValueError("A search is for a speaker. A listener takes the number of alternatives in .listen().")
        twin = copy.copy(self)
        twin.method = method
        return twin

    def describe(
        self,
        target: Any,
        distractors: Sequence[Any] = (),
        *,
        samples: int | None = None,
        method: Method | None = None,
        seed: int = 0,
    ) -> Description:
        """Say which referent is the target. ``samples=n`` is short for ``method=Sampled(n)``."""
        from pragmatics.games import Games

        return self.describe_all(Games.of(target, distractors), samples=samples, method=method, seed=seed)[0]

    def describe_all(
        self, games: Games, *, samples: int | None = None, method: Method | None = None, seed: int = 0
    ) -> Descriptions:
        """Describe the target of each game, in batches of bounded size."""
        from pragmatics.agents.describing import describe

        return describe(require(self, "speaker"), games, samples, method, seed)

    def listen(self, utterance: str, worlds: Sequence[Any], *, samples: int = 8, seed: int = 0) -> Table:
        """The distribution over the places of ``worlds``.

        A pragmatic listener draws ``samples`` alternatives for each.
        """
        from pragmatics.games import Games

        return self.listen_all(Games.of(worlds[0], worlds[1:]), [utterance], samples=samples, seed=seed).given(game=0)

    def listen_all(self, games: Games, utterances: Sequence[str], *, samples: int = 8, seed: int = 0) -> Table:
        """P(world | game), after hearing one utterance in each game. World 0 is the target."""
        from pragmatics.agents.alternatives import listen

        return listen(require(self, "listener"), games, utterances, samples, seed)

    def score(self, utterances: Sequence[str], worlds: Sequence[Any] | Mapping[Hashable, Any]) -> Values:
        """Log-probabilities over a fixed list of utterances and some worlds, which a dict may label.

        From a literal speaker, they make a lexicon (with ``scale="log"``), a cost or a prior for tabular agents.
        """
        from pragmatics.agents.alternatives import score

        return score(self, utterances, worlds)

    def follow(self, utterance: str, worlds: Sequence[Any], *, belief: str = "speaker") -> pd.DataFrame:
        """A step-by-step listener's belief after each symbol: the columns ``symbol``, ``belief_0``, ``belief_1``..."""
        from pragmatics.agents.tracing import follow

        return follow(require(self, "listener"), utterance, worlds, belief)

    def utterance_model(self, target: Any, distractors: Sequence[Any] = ()) -> Callable[[], str]:
        """S1 as an unnormalised Pyro model: one site that draws a whole utterance from S0, and the listener's
        factor.
        """
        from pragmatics.agents.sampling import utterance_model

        return utterance_model(require(self, "speaker"), target, distractors)

    def stepwise_model(
        self, target: Any, distractors: Sequence[Any] = (), *, belief: str = "literal"
    ) -> Callable[[], str]:
        """The step-by-step speaker as a Pyro model, with one normalised site ``symbol_0``, ``symbol_1``... a step."""
        from pragmatics.agents.stepwise import stepwise_model

        return stepwise_model(require(self, "speaker"), target, distractors, belief)


def _worlds_by_game(table: Table) -> Values | None:
    """Values over the worlds of each game, if the games differ in them."""
    if "world" not in table.axes:
        return table._worlds
    return presence({"world": table.axes["world"]}, table.log)


def tables(agents: Sequence[Agent], scope: Scope) -> list[Table]:
    """The tables of several agents, which share the levels that they have in common."""
    scope.evaluate(agents)
    results = [agent._table(scope) for agent in agents]
    for agent, table in zip(agents, results, strict=True):
        scope.warn_if_imprecise(agent, table._dtype)
    return results


def positions(value: Any, axis: str, labels: Labels, games: Tensor | None) -> Tensor:
    """A label or a list of labels as positions. A tensor already holds positions."""
    if isinstance(value, Tensor):
        if value.is_floating_point():
            raise ValueError(f"A tensor for '{axis}' must hold whole positions. Give labels as Python values.")
        return value
    many = isinstance(value, list | range | np.ndarray) or hasattr(value, "to_list")
    numbers = torch.tensor([labels.number(each, axis) for each in value] if many else labels.number(value, axis))
    found = labels.positions(numbers, games)
    if (found < 0).any():
        raise ValueError(
            f"The {axis} {labels.names[int(numbers.expand_as(found)[found < 0][0])]!r} is not in that game."
        )
    return found


def require(source: Any, role: str) -> Agent:
    """``source`` as an agent with this role. A table stands for the agent that has it."""
    agent = FixedAgent(source) if isinstance(source, Table) else source
    if not isinstance(agent, Agent) or agent.role != role:
        found = f"a {agent.role}" if isinstance(agent, Agent) else f"a {type(source).__name__}"
        raise TypeError(
            f"A {role} is needed here, not {found}. A recursion starts with Literal{role.title()}(lexicon)."
        )
    return agent


def _role(over: Iterable[str]) -> str:
    roles = [role for role, axis in CHOOSES.items() if axis in over]
    if len(roles) != 1:
        raise ValueError(f"An agent is uncertain of either 'world' or 'utterance', but this one of {listing(over)}.")
    return roles[0]


class FixedAgent(Agent):
    """The agent whose table is given."""

    def __init__(self, table: Table, gain: float = 1.0) -> None:
        self.fixed, self.role, self.gain = table, _role(table.over), gain

    def _program(self, scope: Scope) -> Program:
        return step(
            {axis: log_prior(None, axis, self.fixed.log, scope) for axis in self.fixed.over}, self.fixed.log, "table"
        )

    def _evaluate(self, scope: Scope) -> Table:
        return self.fixed

    def _gain(self, incoming: float) -> float:
        return self.gain


class Blend(Agent):
    """A geometric blend: proportional to the product of each agent to the power of its weight.

    Weights may be negative. What any of the agents rules out stays impossible.
    """

    def __init__(self, weights: Mapping[Agent | Table, Parameter]) -> None:
        if not weights:
            raise ValueError("A blend needs at least one agent.")
        first = next(iter(weights))
        self.role = _role(first.over) if isinstance(first, Table) else first.role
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
            log = agent._table(scope).marginal(axis).log
            terms.append(combine(logspace.power, log, parameter(weight, "weight", log, least=-math.inf)))
        factor: Values = functools.reduce(operator.add, terms)
        return step({axis: log_prior(None, axis, factor, scope)}, factor, "blend")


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

    _BATCH_DIMS = 6

    def __init__(
        self,
        model: Callable[..., Any],
        *,
        given: Mapping[str, Iterable[Hashable]],
        over: Mapping[str, Iterable[Hashable]],
        device: str | torch.device = "cpu",
    ) -> None:
        axes = [{name: Labels.of(name, labels) for name, labels in each.items()} for each in (given, over)]
        self.program, self.role = (
            Program(model, axes[0], axes[1], self._BATCH_DIMS, torch.device(device), foreign=True),
            _role(over),
        )

    def _program(self, scope: Scope) -> Program:
        return self.program

    def _evaluate(self, scope: Scope) -> Table:
        table = enumerate_program(self.program)
        return Table(table.log.to(torch.float64), table.over)
