"""What all agents share, and the agent that a table stands for."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyro
import torch
from torch import Tensor

from pragmatics.agents import printing
from pragmatics.agents.arguments import Prior, log_prior, table_for
from pragmatics.agents.printing import Line, Names
from pragmatics.agents.rsa_step import step
from pragmatics.errors import listing, unknown
from pragmatics.games import Games
from pragmatics.inference import descriptions, language, likelihood, utterance_sets
from pragmatics.inference.descriptions import Description, Descriptions
from pragmatics.inference.enumeration import Choice, Program, enumerate_program, for_outer_model
from pragmatics.inference.level import CHOOSES, GIVEN, Level, depths, table_of, tables
from pragmatics.inference.method import Method
from pragmatics.inference.sampled import Sampled, utterance_model
from pragmatics.inference.scope import Node, Result, Scope, bottom_up
from pragmatics.inference.semantics import Meaning, Neural
from pragmatics.inference.stepwise import trace
from pragmatics.inference.stepwise.methods import SMC, Stepwise, stepwise_model
from pragmatics.tables.indexing import index_at
from pragmatics.tables.labels import GAME, Axes, Labels
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, presence


class Agent(Level):
    """A listener or a speaker.

    ``agent.model`` is its definition: an unnormalised Pyro model. ``agent.table()`` is that model's exact posterior,
    and ``agent(...)`` is one sample site over that posterior, to be used in any other Pyro model. Printing it
    shows its recursion.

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
        if "world" in table.axes:
            return table
        below = (worlds_by_game(table_of(each, scope)) for each in self._inputs() if isinstance(each, Agent))
        worlds = next((each for each in below if each is not None), None)
        return table if worlds is None else _WorldlessTable(table, worlds)

    def _over_the_language(self, table: Table, builds_on: Sequence[Agent | Table], scope: Scope) -> Table:
        """A speaker's table, reweighed if its utterances were drawn to stand for the language."""
        if self.role != "speaker":
            return table
        below = [table_for(each, scope) for each in builds_on]
        measure = scope.measure if scope.weighs_all else language.measure_of(*below)
        return language.reweighed(table, measure, language.literal_of(*below))

    def _carried(self, scope: Scope) -> Values | None:
        """In a step-by-step search, what a listener of this speaker has learnt before the step."""
        return carried_from(self, scope)

    def _heard(self) -> Level | None:
        """The speaker whom this listener hears."""
        return None

    def _term(self, names: Names) -> str:
        """This agent within a formula."""
        return names[self].of("w", "u") if self.role == "listener" else names[self].of("u", "w")

    def _latents(self, names: Names) -> printing.Latents:
        """``names`` has the levels below."""
        below = [names[each].latents.given if each in names else latents_of(each) for each in self._inputs()]
        return printing.Latents(given=printing.latents_among(axis for own in below for axis in own))

    def _formula(self, names: Names) -> str:
        return self._term(names)

    def _arguments(self) -> dict[str, object]:
        """What it was given. An argument that has its default is None."""
        return {}

    def _lines(self) -> list[Line]:
        """Each level of the recursion, from this one down."""
        names: dict[Node, printing.Term] = {}
        taken: Counter[str] = Counter()
        lines = []
        for agent, depth in depths(self).items():
            if isinstance(agent, Agent):
                names[agent] = printing.Term(printing.name_of(agent, depth, taken), agent._latents(names))
                is_by_symbol = isinstance(agent.method, Stepwise) and not isinstance(agent.method, SMC)
                formula = agent._formula(names) + (", with u the next symbol at every level" if is_by_symbol else "")
                arguments = printing.listed(agent._arguments() | {"search": agent.method}, names)
                lines.append(Line(type(agent).__name__.lstrip("_"), formula, arguments))
        return lines[::-1]

    def __repr__(self) -> str:
        return printing.as_text(self._lines())

    def _repr_html_(self) -> str:
        return printing.as_html(self._lines())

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
        log = self._site(axis, name or axis, is_observed=obs is not None)
        device, frame = log.tensor.device, Scope.current().frame
        others = {other: labels for other, labels in log.axes.items() if other != axis}
        if frame is not None and frame.game is not None and GAME in others:
            at = {GAME: frame.game} | at
        if frame is not None and GIVEN[self.role] not in others:
            given = None  # A language model is the same in every world.
        indices = self._positions(others, given, at, device)
        if obs is not None:
            obs = positions(obs, axis, log.axes[axis], indices.get(GAME)).to(device)
        logits = for_outer_model(index_at(log, indices, keep=[axis]))
        return pyro.sample(name or axis, Choice(logits, axis, normalised=True), obs=obs)

    def _site(self, axis: str, name: str, is_observed: bool) -> Values:
        """The log-probabilities of a site over ``axis``."""
        table, scope = self.table(), Scope.current()
        if axis != "utterance" or self.role != "speaker":
            return table.marginal(axis).log
        if scope.frame is None:
            return (table if is_observed else language.among_draws(table)).marginal(axis).log
        is_summed_out = not is_observed and name not in scope.frame.over
        log = language.log_mass(table) if is_summed_out else language.log_density(table)
        log = log.logsumexp(*(other for other in table.over if other != axis))
        carried = self._carried(scope)
        return log if carried is None or not (is_observed or is_summed_out) else log + carried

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
        twin.method = _checked(method)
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
        return self.describe_all(Games.of(target, distractors), samples=samples, method=method, seed=seed)[0]

    def describe_all(
        self, games: Games, *, samples: int | None = None, method: Method | None = None, seed: int = 0
    ) -> Descriptions:
        """Describe the target of each game, in batches of bounded size."""
        if samples is not None and method is not None:
            raise ValueError("Give either samples or a method, not both.")
        chosen = Sampled(samples) if samples is not None else method or self.method or Sampled()
        return descriptions.describe(require(self, "speaker"), games, _checked(chosen), seed)

    def listen(self, utterance: str, worlds: Sequence[Any], *, samples: int = 8, seed: int = 0) -> Table:
        """The distribution over the places of ``worlds``.

        A pragmatic listener draws ``samples`` alternatives for each.
        """
        return self.listen_all(Games.of(worlds[0], worlds[1:]), [utterance], samples=samples, seed=seed).given(game=0)

    def listen_all(self, games: Games, utterances: Sequence[str], *, samples: int = 8, seed: int = 0) -> Table:
        """P(world | game), after hearing one utterance in each game. World 0 is the target."""
        return utterance_sets.listen(require(self, "listener"), games, utterances, samples, seed)

    def score(self, utterances: Sequence[str], worlds: Sequence[Any] | Mapping[Hashable, Any]) -> Values:
        """Log-probabilities over a fixed list of utterances and some worlds, which a dict may label.

        A literal speaker's are normalised over its whole language, a pragmatic speaker's over this list alone, and a
        listener's over the worlds. For a pragmatic speaker's over the language, see :meth:`log_likelihood`.

        From a literal speaker, they make a lexicon (with ``scale="log"``), a cost or a prior for tabular agents.
        """
        return utterance_sets.score(self, utterances, worlds)

    def log_likelihood(
        self, games: Games, utterances: Sequence[str], *, samples: int = 64, seed: int = 0
    ) -> pd.DataFrame:
        """log S(u | target, context) over the whole language, for one utterance in each game.

        A pragmatic speaker's normaliser is estimated from ``samples`` draws of S0 for each referent. Its bias shrinks
        with their number, and is larger beyond depth 1, so check that the result settles.

        Returns:
            a row for each ``game``, with the ``utterance``, its ``log_likelihood``, and the Monte Carlo standard
            ``error`` of that, by the jackknife.
        """
        return likelihood.of_utterances(require(self, "speaker"), games, utterances, samples, seed)

    def follow(self, utterance: str, worlds: Sequence[Any], *, belief: str = "speaker") -> pd.DataFrame:
        """A step-by-step listener's belief after each symbol: the columns ``symbol``, ``belief_0``, ``belief_1``..."""
        if (speaker := require(self, "listener")._heard()) is None:
            raise ValueError("Only a listener that inverts an autoregressive speaker can follow symbol by symbol.")
        return trace.follow(self, speaker, utterance, Games.of(worlds[0], worlds[1:]), belief)

    def utterance_model(self, target: Any, distractors: Sequence[Any] = ()) -> Callable[[], str]:
        """S1 as an unnormalised Pyro model: one site that draws a whole utterance from S0, and the listener's
        factor.
        """
        return utterance_model(require(self, "speaker"), Games.of(target, distractors))

    def stepwise_model(
        self, target: Any, distractors: Sequence[Any] = (), *, belief: str = "literal"
    ) -> Callable[[], str]:
        """The step-by-step speaker as a Pyro model, with one normalised site ``symbol_0``, ``symbol_1``... a step."""
        return stepwise_model(require(self, "speaker"), Games.of(target, distractors), belief)


def _checked(method: Method) -> Method:
    if not isinstance(method, Method):
        raise TypeError(
            "The method must be Sampled(), Importance(), Greedy(), Beam(), Ancestral(), SMC() or another "
            f"pragmatics.inference.Method, not {method!r}."
        )
    return method


class _WorldlessTable(Table):
    """The table of a speaker who is not given the world. It remembers which worlds each game has."""

    def __init__(self, table: Table, worlds: Values) -> None:
        super().__init__(table.log, table.over)
        self._worlds = worlds


def worlds_by_game(table: Table) -> Values | None:
    """Values over the worlds of each game, if the games differ in them."""
    if isinstance(table, _WorldlessTable):
        return table._worlds
    return presence({"world": table.axes["world"]}, table.log) if "world" in table.axes else None


def carried_from(source: Node, scope: Scope) -> Values | None:
    """The log-likelihood of the prefix in each world, for a listener whose speaker or meaning is ``source``."""
    if scope.prefix is None:
        return None
    return source._evidence(scope) if scope.prefix.belief is None else scope.prefix.belief


def latents_of(semantics: Node) -> tuple[str, ...]:
    """Those on which a meaning depends."""
    return printing.latents_among(semantics.lexicon.meaning.axes) if isinstance(semantics, Meaning) else ()


def meaning_term(semantics: Node) -> str:
    """A lexicon or a listener's network within a formula."""
    scale = semantics.lexicon.scale if isinstance(semantics, Meaning) else getattr(semantics, "scale", None)
    term = f"meaning({', '.join(['u', 'w', *latents_of(semantics)])})"
    return f"exp({term})" if scale == "log" else term


def prior_term(prior: Prior, variable: str, names: Names) -> str:
    """A prior within a formula. A flat one is left out."""
    if isinstance(prior, Agent):
        return prior._term(names)
    return "" if prior is None else f"P({variable})"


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


def role_of(over: Iterable[str]) -> str:
    """That of an agent who is uncertain of these axes."""
    roles = [role for role, axis in CHOOSES.items() if axis in over]
    if len(roles) != 1:
        raise ValueError(f"An agent is uncertain of either 'world' or 'utterance', but this one of {listing(over)}.")
    return roles[0]


class FixedAgent(Agent):
    """The agent whose table is given."""

    def __init__(self, table: Table, gain: float = 1.0) -> None:
        self.fixed = table
        self.role = role_of(table.over)
        self.gain = gain

    def _program(self, scope: Scope) -> Program:
        flat = {axis: log_prior(None, axis, self.fixed.log, scope) for axis in self.fixed.over}
        return step(flat, self.fixed.log, "table")

    def _evaluate(self, scope: Scope) -> Table:
        return self.fixed

    def _gain(self, incoming: float) -> float:
        return self.gain

    def _latents(self, names: Names) -> printing.Latents:
        given = (axis for axis in self.fixed.axes if axis not in self.fixed.over)
        return printing.Latents(printing.latents_among(self.fixed.over), printing.latents_among(given))

    def _formula(self, names: Names) -> str:
        sizes = ", ".join(f"{len(labels.names):,} {axis}s" for axis, labels in self.fixed.axes.items())
        return f"{self._term(names)}, a table of {sizes}"
