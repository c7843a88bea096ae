"""What all agents share, and the agent that a table stands for."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import pandas as pd
import pyro
from torch import Tensor

from pragmatics.agents import printing
from pragmatics.agents.arguments import log_prior, table_for
from pragmatics.agents.printing import Line, Names
from pragmatics.agents.rsa_step import step
from pragmatics.agents.sites import Place, given_positions, observed_positions, utterance_site
from pragmatics.errors import listing, plural
from pragmatics.games import Games, game_among
from pragmatics.inference import descriptions, language, likelihood, utterance_sets
from pragmatics.inference.descriptions import Description, Descriptions
from pragmatics.inference.enumeration import Choice, Program, enumerate_program, for_outer_model
from pragmatics.inference.level import CHOOSES, GIVEN, Level, depths, table_of, tables
from pragmatics.inference.method import Method
from pragmatics.inference.networks import Referent
from pragmatics.inference.sampled import Sampled, utterance_model
from pragmatics.inference.scope import Gain, Node, Result, Scope, bottom_up
from pragmatics.inference.semantics import Neural
from pragmatics.inference.stepwise import trace
from pragmatics.inference.stepwise.methods import SMC, Stepwise, stepwise_model
from pragmatics.tables.indexing import index_at
from pragmatics.tables.labels import GAME
from pragmatics.tables.selection import require_whole
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values, presence


class Agent(Level):
    """The base class of every listener and speaker, with the methods that they share.

    Over a :class:`Lexicon`, use :meth:`table`. Over networks, whose utterances are too many to list, a speaker has
    :meth:`describe` and a listener has :meth:`listen`.

    ``agent.model`` is its definition: an unnormalised Pyro model. ``agent.table()`` is that model's exact posterior,
    and ``agent(...)`` is one sample site over that posterior, to be used in any other Pyro model. Printing it
    shows its recursion.

    Attributes:
        role: ``"listener"`` or ``"speaker"``.
        method: how a speaker with neural semantics searches for its utterance. See :meth:`using`.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> listener = rsa.Listener(rsa.Speaker(rsa.LiteralListener(lexicon), alpha=2))
        >>> listener
        Listener         L1(w | u) ∝ S1(u | w)
        Speaker          S1(u | w) ∝ exp(alpha * log L0(w | u))
                             alpha = 2
        LiteralListener  L0(w | u) ∝ meaning(u, w)
                             meaning = a lexicon of 2 utterances, 2 worlds
    """

    role: str
    method: Method | None = None

    def _program(self, scope: Scope) -> Program:
        raise NotImplementedError

    def _evaluate(self, scope: Scope) -> Result:
        return self._by_pyro(scope)

    def _by_pyro(self, scope: Scope) -> Table:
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
        return printing.term_of(self, names)

    def _latents(self, names: Names) -> printing.Latents:
        """``names`` has the levels below."""
        below = [names[each].latents.given if each in names else printing.latents_of(each) for each in self._inputs()]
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
        """The exact distribution of this agent's choice, for everything that it can be given, as a :class:`Table`.

        Args:
            kernel: with False, every level goes through Pyro, also where the faster recursion kernel would apply.
                The numbers are the same.

        Example:
            >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
            >>> rsa.Speaker(rsa.LiteralListener(lexicon)).table()
            P(utterance | world)
            utterance   some    all
            world
            1         1.0000      0
            2         0.3333 0.6667
        """
        return tables([self], Scope.current(kernel))[0]

    def __call__(
        self,
        given: Place | None = None,
        /,
        *,
        obs: Place | None = None,
        name: str | None = None,
        over: str | None = None,
        **at: Place,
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
        table, scope = self.table(), Scope.current()
        if axis == "utterance":
            log = utterance_site(table, name or axis, obs is not None, scope.frame, self._carried(scope))
        else:
            log = table.marginal(axis).log
        device, frame = log.tensor.device, scope.frame
        others = {other: labels for other, labels in log.axes.items() if other != axis}
        if GAME in at:
            require_whole(others, "be given a game. In a PyroAgent, list the agent in uses=[...]")
        if frame is not None and frame.game is not None and GAME in others:
            at = {GAME: frame.game} | at
        if frame is not None and GIVEN[self.role] not in others:
            given = None  # A language model is the same in every world.
        indices = given_positions(self.role, others, given, at, device)
        if obs is not None:
            obs = observed_positions(obs, axis, log.axes[axis], indices.get(GAME)).to(device)
        logits = for_outer_model(index_at(log, indices, keep=[axis]))
        return pyro.sample(name or axis, Choice(logits, axis, normalised=True), obs=obs)

    def model(self, given: Place | None = None, /, **at: Place) -> Any:
        """The unnormalised Pyro model, for Pyro's own inference (``Importance``, ``TraceEnum_ELBO``).

        Do not condition on it, or pass it to ``Predictive``: its normaliser depends on its parameters. Call the agent.
        """
        with Scope.current().active() as scope:
            program = self._program(scope)
            return program.model(**given_positions(self.role, program.given, given, at, program.device))

    # What follows is for agents with neural semantics, whose utterances and worlds come with each game.

    def using(self, method: Method) -> Self:
        """The same speaker, with ``method`` as its way to search, such as :class:`Sampled` or :class:`Beam`.

        Example:
            >>> rsa.load("runs/scenes").speaker.using(rsa.Sampled(20)).method
            Sampled(samples=20)
        """
        if not any(isinstance(node, Neural) for node in bottom_up([self])):
            raise ValueError("This agent has a lexicon, so .table() is exact, and there is nothing to search.")
        if self.role != "speaker":
            raise ValueError("A search is for a speaker. A listener takes the number of alternatives in .listen().")
        twin = copy.copy(self)
        twin.method = _checked(method)
        return twin

    def describe(
        self,
        target: Referent,
        distractors: Sequence[Referent] = (),
        *,
        samples: int | None = None,
        method: Method | None = None,
        seed: int = 0,
    ) -> Description:
        """Have a neural speaker say which referent is the target, and return its :class:`Description`.

        Args:
            target: a referent, of the kind that the speaker's networks take.
            distractors: the referents from which the target is to be told apart.
            samples: ``samples=n`` is short for ``method=Sampled(n)``.
            method: the way to search. By default the speaker's own (see :meth:`using`), or else ``Sampled(100)``.
            seed: the same seed gives the same draws.

        Example:
            >>> run = rsa.load("runs/scenes")
            >>> target, distractor = {"red circle:large", "blue square:small"}, {"red circle:large"}
            >>> speaker = rsa.Speaker(run.listener, prior=run.speaker, alpha=5)
            >>> "blue" in speaker.describe(target, [distractor]).utterance
            True
        """
        return self.describe_all(Games.of(target, distractors), samples=samples, method=method, seed=seed)[0]

    def describe_all(
        self, games: Games, *, samples: int | None = None, method: Method | None = None, seed: int = 0
    ) -> Descriptions:
        """Have a neural speaker describe the target of each of some :class:`Games`, as :class:`Descriptions`.

        The games are played in batches of bounded size. The other arguments are those of :meth:`describe`.

        Example:
            >>> run = rsa.load("runs/scenes")
            >>> said = run.speakers["pragmatic"].describe_all(run.games[:5], samples=20)
            >>> len(said.utterances)
            5
        """
        if samples is not None and method is not None:
            raise ValueError("Give either samples or a method, not both.")
        chosen = Sampled(samples) if samples is not None else method or self.method or Sampled()
        return descriptions.describe(require(self, "speaker"), games, _checked(chosen), seed)

    def listen(self, utterance: str, worlds: Sequence[Referent], *, samples: int = 8, seed: int = 0) -> Table:
        """What a neural listener believes after an utterance, as a :class:`Table` over the places of ``worlds``.

        Args:
            utterance: the text that is heard.
            worlds: the referents that it may mean. The first is world 0.
            samples: how many alternative utterances a pragmatic listener draws for each referent.
            seed: the same seed gives the same draws.

        Example:
            >>> listener = rsa.load("runs/scenes").listener
            >>> belief = listener.listen("a blue square", [{"red circle:large"}, {"blue square:small"}])
            >>> belief.prob(world=1) > 0.8
            True
        """
        return self.listen_all(game_among(worlds), [utterance], samples=samples, seed=seed).given(game=0)

    def listen_all(self, games: Games, utterances: Sequence[str], *, samples: int = 8, seed: int = 0) -> Table:
        """P(world | game), after hearing one utterance in each game. World 0 is the target.

        Example:
            >>> run = rsa.load("runs/scenes")
            >>> games = run.games[:3]
            >>> run.listener.listen_all(games, games.utterances).to_pandas().columns.tolist()
            ['game', 'world', 'probability']
        """
        return utterance_sets.listen(require(self, "listener"), games, utterances, samples, seed)

    def score(self, utterances: Sequence[str], worlds: Sequence[Referent] | Mapping[Hashable, Referent]) -> Values:
        """Log-probabilities over a fixed list of utterances and some worlds, which a dict may label.

        A literal speaker's are normalised over its whole language, a pragmatic speaker's over this list alone, and a
        listener's over the worlds. For a pragmatic speaker's over the language, see :meth:`log_likelihood`.

        From a literal speaker, they make a lexicon (with ``scale="log"``), a cost or a prior for tabular agents.

        Example:
            >>> speaker = rsa.load("runs/scenes").speaker
            >>> worlds = {"circle": {"red circle:large"}, "square": {"blue square:small"}}
            >>> scores = speaker.score(["a red circle", "a blue square"], worlds)
            >>> listener = rsa.LiteralListener(rsa.Lexicon(scores, scale="log"))
            >>> listener.table().prob(utterance="a red circle", world="circle") > 0.8
            True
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

    def follow(self, utterance: str, worlds: Sequence[Referent], *, belief: str = "speaker") -> pd.DataFrame:
        """A step-by-step listener's belief after each symbol: the columns ``symbol``, ``belief_0``, ``belief_1``..."""
        if (speaker := require(self, "listener")._heard()) is None:
            raise ValueError("Only a listener that inverts an autoregressive speaker can follow symbol by symbol.")
        return trace.follow(self, speaker, utterance, game_among(worlds), belief)

    def utterance_model(self, target: Referent, distractors: Sequence[Referent] = ()) -> Callable[[], str]:
        """S1 as an unnormalised Pyro model: one site draws a whole utterance from S0, and the listener weighs it."""
        return utterance_model(require(self, "speaker"), Games.of(target, distractors))

    def stepwise_model(
        self, target: Referent, distractors: Sequence[Referent] = (), *, belief: str = "literal"
    ) -> Callable[[], str]:
        """The step-by-step speaker as a Pyro model, with one normalised site ``symbol_0``, ``symbol_1``... a step."""
        return stepwise_model(require(self, "speaker"), Games.of(target, distractors), belief)


def _checked(method: Method) -> Method:
    if not isinstance(method, Method):
        raise TypeError(
            "The method must be Sampled(), Importance(), Greedy(), Beam(), Ancestral(), SMC(), Phrases() or another "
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


def require(source: object, role: str) -> Agent:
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

    def __init__(self, table: Table, gain: Gain = 1.0) -> None:
        self.fixed = table
        self.role = role_of(table.over)
        self.gain = gain

    def _program(self, scope: Scope) -> Program:
        flat = {axis: log_prior(None, axis, self.fixed.log, scope) for axis in self.fixed.over}
        return step(flat, self.fixed.log, "table")

    def _evaluate(self, scope: Scope) -> Table:
        return self.fixed

    def _gain(self, incoming: Gain) -> Gain:
        return self.gain

    def _latents(self, names: Names) -> printing.Latents:
        given = (axis for axis in self.fixed.axes if axis not in self.fixed.over)
        return printing.Latents(printing.latents_among(self.fixed.over), printing.latents_among(given))

    def _formula(self, names: Names) -> str:
        sizes = ", ".join(f"{len(labels.names):,} {plural(axis)}" for axis, labels in self.fixed.axes.items())
        return f"{self._term(names)}, a table of {sizes}"
