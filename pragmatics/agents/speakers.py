"""Speakers: a soft-max over the listener's success."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from pragmatics.agents import printing
from pragmatics.agents.agent import Agent, require
from pragmatics.agents.arguments import (
    Cost,
    Latents,
    Parameter,
    Prior,
    amplified,
    check_alpha,
    is_number,
    log_cost,
    log_prior,
    named_latents,
    parameter,
    table_for,
    with_axes_of,
)
from pragmatics.agents.channel import Channel, named_by, noise, refuse_in_steps
from pragmatics.agents.listeners import LiteralListener
from pragmatics.agents.printing import Names, meaning_term, prior_term
from pragmatics.agents.rsa_step import rational, step
from pragmatics.errors import listing
from pragmatics.inference import language
from pragmatics.inference.bag_of_words import BagOfWords
from pragmatics.inference.enumeration import Program
from pragmatics.inference.kernel.scaled import Scaled
from pragmatics.inference.kernel.tables import ScaledJoint
from pragmatics.inference.level import Level, table_of
from pragmatics.inference.networks import Autoregressive
from pragmatics.inference.scope import Gain, Node, Result, Scope, bottom_up
from pragmatics.inference.semantics import Features, Meaning, SpeakerNetwork, View
from pragmatics.lexicon import Lexicon
from pragmatics.tables.table import Question, Table
from pragmatics.tables.values import Values, with_padding


class Speaker(Agent):
    """The pragmatic speaker, who prefers the utterances that lead a listener to the right world.

    S(u | w) is proportional to ``P(u)^prior_weight * exp(alpha * (U(u, w) - cost(u)))``, where U = log L(w | u).

    The speaker is given every axis that the listener is given. Latents that the listener infers are summed out of U.

    Args:
        listener: the listener that it addresses.
        alpha: its rationality. ``math.inf`` is argmax, with ties shared. A false utterance stays impossible at 0.
        cost: a dict (what it leaves out is free), a list, a tensor, or a function of the utterance.
        cost_inside: whether alpha multiplies the cost too.
        prior: over utterances: weights, a table, or a literal speaker such as a trained S0.
        prior_weight: the power of that prior.
        question: the question under discussion, or a dict of them, which adds the axis ``question``. U is then the
            log-probability of all the worlds that agree with w on it.
        action: U is the listener's probability itself, not its logarithm.
        utility: a function from the listener's table to U, in place of all of the above.
        belief: for a speaker who does not know the world, a table over worlds given what it does know. U is averaged.
        channel: P(heard | utterance). U is averaged over what may be heard.
        chooses: latents that it chooses jointly with the utterance, instead of being given them.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> rsa.Speaker(rsa.LiteralListener(lexicon), alpha=2, cost={"all": 0.1}).table()
        P(utterance | world)
        utterance   some    all
        world
        1         1.0000      0
        2         0.2339 0.7661
    """

    role = "speaker"

    def __init__(
        self,
        listener: Agent | Table,
        *,
        alpha: Parameter = 1.0,
        cost: Cost = None,
        cost_inside: bool = True,
        prior: Prior = None,
        prior_weight: Parameter = 1.0,
        question: Question | Mapping[Hashable, Question] | None = None,
        action: bool = False,
        utility: Callable[[Table], Values] | None = None,
        belief: Table | None = None,
        channel: Channel = None,
        chooses: Latents = None,
    ) -> None:
        check_alpha(alpha)
        if parameter(prior_weight, "prior_weight") != 1.0 and prior is None:
            raise ValueError("prior_weight has no effect without a prior.")
        if utility is not None and (question is not None or action):
            raise ValueError(
                "utility replaces question and action. Within it, use table.answer(question) or table.probs."
            )
        if belief is not None and (not isinstance(belief, Table) or "world" not in belief.over):
            raise ValueError("A speaker's belief must be a table over the axis 'world'.")
        self.listener = require(listener, "listener")
        self.alpha = alpha
        self.cost = cost
        self.cost_inside = cost_inside
        self.prior = prior
        self.prior_weight = prior_weight
        self.question = question
        self.action = action
        self.utility = utility
        self.belief = belief
        self.channel = channel
        self.chooses = named_latents(chooses)
        if "utterance" in self.chooses:
            raise ValueError("chooses is for latents. A speaker always chooses the utterance, with the prior `prior`.")

    def _inputs(self) -> Sequence[Node]:
        return [self.listener, self.prior] if isinstance(self.prior, Node) else [self.listener]

    def _gain(self, incoming: Gain) -> Gain:
        return amplified(incoming, self.alpha)

    def _addressee(self) -> Level:
        return self.listener

    def _voice(self) -> Node | None:
        return self.prior._voice() if isinstance(self.prior, Level) else None

    def _needed_in_every_world(self) -> Sequence[Node]:
        return [self.listener, *(self.prior._needed_in_every_world() if isinstance(self.prior, Level) else [])]

    def _weighs_each_alone(self) -> bool:
        return not is_number(self.alpha, math.inf)

    def _require_stepwise(self) -> None:
        refuse_in_steps(self.channel)
        if (callable(self.prior) and not isinstance(self.prior, Agent)) or isinstance(self.prior, Mapping):
            raise ValueError(
                "In a step-by-step search, a speaker's prior must be a literal speaker. Give minus the log of other "
                "weights as its cost."
            )
        if not (self.cost is None or callable(self.cost) or isinstance(self.cost, Mapping | pd.Series)):
            raise ValueError("In a step-by-step search, a cost must be a function of the text, or a dict.")

    def _named_utterances(self) -> Sequence[str]:
        return named_by(self.channel)

    def _sums_over_utterances(self) -> bool:
        return self.channel is not None

    def _reads_texts(self) -> bool:
        return self.cost is not None

    def _by_success_alone(self) -> Level:
        lowest = next(level for level in bottom_up([self]) if isinstance(level, Speaker))
        return Speaker(lowest.listener, question=self.question, utility=self.utility)

    def _evaluate(self, scope: Scope) -> Result:
        if (success := self._success_for_kernel(scope)) is not None:
            return self._by_kernel(success, scope)
        return self._over_the_language(self._by_pyro(scope), self._builds_on(), scope)

    def _builds_on(self) -> list[Agent | Table]:
        return [self.prior] if isinstance(self.prior, Agent | Table) else []

    def _success_for_kernel(self, scope: Scope) -> Scaled | None:
        """exp(U), if the kernel has made the listener and can make this level."""
        listener = scope.result(self.listener)
        is_soft_max = self._weighs_each_alone() and not self.chooses and self.belief is None
        if not isinstance(listener, Scaled | ScaledJoint) or not is_soft_max:
            return None
        if language.measure_of(*(table_for(each, scope) for each in self._builds_on())) is not None:
            return None  # Its prior is over draws, which must be reweighed.
        has_own_utility = self.action or any(each is not None for each in (self.question, self.utility, self.channel))
        if isinstance(listener, Scaled) and not has_own_utility:
            return listener
        utility = self._utility(table_of(self.listener, scope), scope)
        return Scaled.of(utility) if "world" in utility.axes else None

    def _by_kernel(self, success: Scaled, scope: Scope) -> Scaled:
        like = success.layout.like
        cost = log_cost(self.cost, like, scope) if self.cost is not None and self.cost_inside else None
        like = with_axes_of(like, [cost])
        alpha = parameter(self.alpha, "alpha", like, infinite=True)
        if self.prior is None and self.cost is None:
            return success.speak(alpha, None)
        prior = self._utterance_prior(like, scope)
        weights = prior if cost is None else prior - cost * alpha
        if not success.is_of_truth_table:  # Scripts may rely on the order of new axes, which differs in this case.
            success = success.with_axes_of(cost, alpha, prior)
        return success.speak(alpha, weights)

    def _utterance_prior(self, like: Values, scope: Scope) -> Values:
        prior = log_prior(self.prior, "utterance", like, scope) * parameter(self.prior_weight, "prior_weight", like)
        if self.cost is not None and not self.cost_inside:
            prior = prior - log_cost(self.cost, like, scope)
        return prior

    def _utility(self, listener: Table, scope: Scope) -> Values:
        if self.utility is None:
            utility = listener.marginal("world").log if self.question is None else listener.answer(self.question)
            utility = utility.exp() if self.action else utility
        else:
            utility = self.utility(listener)
            if not isinstance(utility, Values) or "utterance" not in utility.axes:
                raise ValueError(
                    "A utility must return Values with the axis 'utterance', such as table.log or table.probs."
                )
            utility = with_padding(utility, 0.0)
            if not utility.tensor.is_meta and not (utility.tensor < math.inf).all():
                raise ValueError("The utility is NaN or +inf somewhere. Did it subtract a log-probability of -inf?")
        if self.belief is not None:
            utility = self.belief.expect(utility).to(utility.tensor)
        if self.channel is not None:
            prior_measure = language.measure_of(*(table_for(each, scope) for each in self._builds_on()))
            heard = noise(self.channel, utility, scope.measure if scope.weighs_all else prior_measure)
            utility = heard.expect(utility.rename(utterance="heard"))
        return utility

    def _parts(self, scope: Scope) -> tuple[dict[str, Values], Values, Values | float]:
        utility = self._utility(table_of(self.listener, scope), scope)
        if self.cost is not None and self.cost_inside:
            utility = utility - log_cost(self.cost, utility, scope)
        alpha = parameter(self.alpha, "alpha", utility, infinite=True)
        like = with_axes_of(utility, [alpha])
        priors = {axis: log_prior(prior, axis, like, scope) for axis, prior in self.chooses.items()}
        priors["utterance"] = self._utterance_prior(utility, scope)
        return priors, utility, alpha

    def _program(self, scope: Scope) -> Program:
        priors, utility, alpha = self._parts(scope)
        return step(priors, utility, "utility", alpha)

    def _log_weights(self, scope: Scope) -> Values:
        priors, utility, alpha = self._parts(scope)
        joint = functools.reduce(operator.add, priors.values(), rational(utility, alpha, priors))
        return joint.logsumexp(*self.chooses)

    def _latents(self, names: Names) -> printing.Latents:
        given = [*super()._latents(names).given, *(["question"] if isinstance(self.question, Mapping) else [])]
        averaged = () if self.belief is None else self.belief.over
        known = [axis for axis in (*given, *(self.belief.axes if self.belief else ())) if axis not in averaged]
        return printing.Latents(tuple(self.chooses), printing.latents_among(a for a in known if a not in self.chooses))

    def _term(self, names: Names) -> str:
        return super()._term(names) if self.belief is None else names[self].of("u")

    def _formula(self, names: Names) -> str:
        listener = names[self.listener].name
        marginal = printing.Term(listener, printing.Latents(given=names[self.listener].latents.given))
        success = marginal.of("w" if self.question is None else "question(w)", "u")
        utility = success if self.action else f"log {success}"
        if self.utility is not None:
            utility = f"utility({listener})"
        if self.belief is not None:
            utility = f"E_belief[{utility}]"
        if self.channel is not None:
            utility = f"E_channel[{utility}]"
        exponent = f"alpha * {utility}"
        if self.cost is not None:
            exponent = f"alpha * ({utility} - cost(u))" if self.cost_inside else f"{exponent} - cost(u)"
        prior = prior_term(self.prior, "u", names) + ("" if is_number(self.prior_weight, 1) else "^prior_weight")
        factors = [prior, *(f"P({name})" for name in self.chooses), f"exp({exponent})"]
        return f"{self._term(names)} ∝ {' '.join(filter(None, factors))}"

    def _arguments(self) -> dict[str, object]:
        return {
            "alpha": self.alpha,
            "cost": self.cost,
            "prior": self.prior,
            "prior_weight": None if is_number(self.prior_weight, 1) else self.prior_weight,
            "question": self.question,
            "utility": self.utility,
            "belief": self.belief,
            "channel": self.channel,
            **{f"P({name})": prior for name, prior in self.chooses.items()},
        }


class LiteralSpeaker(Agent):
    """The speaker who says what is true with no thought of a listener, from a lexicon or from a network.

    Over a lexicon, S0(u | w) is proportional to P(u) exp(-cost(u)) times the meaning of u in w.

    Args:
        meaning: a :class:`Lexicon`, or any :class:`Autoregressive` model.
        prior, cost: for a lexicon, as for :class:`Speaker`.
        features: for a network, what turns a list of referents into feature vectors.
        view: for a network that sees its context, what turns the features ``(game, world, feature)`` into its input
            for each world as the target.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> rsa.LiteralSpeaker(lexicon).table()
        P(utterance | world)
        utterance   some    all
        world
        1         1.0000      0
        2         0.5000 0.5000
    """

    role = "speaker"

    def __init__(
        self,
        meaning: Any,
        *,
        prior: Prior = None,
        cost: Cost = None,
        features: Features | None = None,
        view: View | None = None,
    ) -> None:
        self.prior = prior
        self.cost = cost
        if isinstance(meaning, Autoregressive):
            if prior is not None or cost is not None:
                raise ValueError("A network is its own prior. Give a prior or a cost to the Speaker above it.")
            self.source: Node = SpeakerNetwork(meaning, features, view)
        elif features is not None or view is not None or callable(meaning):
            raise ValueError(
                "A literal speaker's network needs end, max_length, start, step, select, encode and decode."
            )
        else:
            self.source = Meaning(meaning if isinstance(meaning, Lexicon) else Lexicon(meaning))

    def bag_of_words(
        self, samples: int = 32, *, temperature: float = 0.8, smoothing: float = 1e-3, seed: int = 0
    ) -> LiteralSpeaker:
        """This network without its word order: it says each symbol as often as the network does of that world.

        It is for a listener to invert. A network's own probabilities also tell worlds apart by quirks of wording, and a
        speaker that aims at those invents detail. This listener is moved only by what the network tends to mention.
        The end, and a symbol that was said before, are equally likely in every world, so they are no evidence.

        Args:
            samples: how many utterances are drawn for each world, all with the same random numbers. Each position adds
                its whole next-symbol distribution to the counts.
            temperature: that of the draws.
            smoothing: added to each symbol's expected count in an utterance.
        """
        if not isinstance(self.source, SpeakerNetwork):
            raise ValueError("Only a speaker with a network has a bag of words. This one has a lexicon.")
        bag = BagOfWords(self.source.network, samples, temperature, smoothing, seed)
        return LiteralSpeaker(bag, features=self.source.features, view=self.source.view)

    def _inputs(self) -> Sequence[Node]:
        return [self.source, self.prior] if isinstance(self.prior, Node) else [self.source]

    def _voice(self) -> Node:
        return self.source

    def _needed_in_every_world(self) -> Sequence[Node]:
        return []

    def _weighs_each_alone(self) -> bool:
        return True

    def _by_success_alone(self) -> Level:
        return Speaker(LiteralListener(self))

    def _evaluate(self, scope: Scope) -> Result:
        below = scope.result(self.source)
        if isinstance(self.source, SpeakerNetwork):
            return language.literal_table(scope.log(self.source), scope.measure)
        if isinstance(below, Scaled):
            return below.speak(1.0, self._prior_and_cost(below.layout.like, scope))
        return self._by_pyro(scope)

    def _prior_and_cost(self, like: Values, scope: Scope) -> Values:
        prior = log_prior(self.prior, "utterance", like, scope)
        return prior if self.cost is None else prior - log_cost(self.cost, like, scope)

    def _program(self, scope: Scope) -> Program:
        meaning = scope.log(self.source)
        return step({"utterance": self._prior_and_cost(meaning, scope)}, meaning, "meaning")

    def _formula(self, names: Names) -> str:
        if isinstance(self.source, SpeakerNetwork):
            return f"{self._term(names)} = network(u | w)"
        factors = [
            prior_term(self.prior, "u", names),
            "" if self.cost is None else "exp(-cost(u))",
            meaning_term(self.source),
        ]
        return f"{self._term(names)} ∝ {' '.join(filter(None, factors))}"

    def _arguments(self) -> dict[str, object]:
        name = "network" if isinstance(self.source, SpeakerNetwork) else "meaning"
        return {name: self.source, "prior": self.prior, "cost": self.cost}


def reasoning_speaker(listener: Agent | Table, speaker: Agent | Table, lam: float = 0.02) -> Speaker:
    """The speaker of Andreas and Klein (2016, equation 8), who trades being understood against being fluent.

    It is proportional to ``S0(u | w)^lam * L0(w | u)^(1 - lam)``.

    Args:
        listener: L0.
        speaker: S0.
        lam: the weight of S0, from 0 to 1.

    Example:
        >>> lexicon = rsa.Lexicon({"some": [1, 2], "all": [2]})
        >>> speaker = rsa.reasoning_speaker(rsa.LiteralListener(lexicon), rsa.LiteralSpeaker(lexicon), lam=0.5)
        >>> speaker.table().given(world=2)
        P(utterance)
        utterance   some    all
                  0.4142 0.5858
    """
    if not 0 <= lam <= 1:
        raise ValueError(f"lambda must be from 0 to 1, not {lam}.")
    return Speaker(listener, prior=speaker, prior_weight=lam, alpha=1 - lam)


def shared_utility(group: int, evenness: float = 0.5) -> Callable[[Table], Values]:
    """A ``utility`` for a speaker who says what the first few worlds of a game share, and the others lack.

    The question "is it one of the group?" is also answered by naming the target alone. So a part ``evenness`` of the
    utility is instead the mean of log L over the group, which is high only if the utterance fits every member.

    Args:
        group: how many of the first worlds are to be described together. Worlds must be labelled by their places from
            0, as those of neural agents are.
        evenness: from 0 to 1.

    Example:
        >>> lexicon = rsa.Lexicon({"red": [0, 1], "hat": [0], "blue": [2]})  # a red hat, a red cap and a blue cap
        >>> speaker = rsa.Speaker(rsa.LiteralListener(lexicon), utility=rsa.shared_utility(2))
        >>> speaker.table().given(world=0)
        P(utterance)
        utterance    red  hat  blue
                  1.0000    0     0
    """
    if group < 1 or not 0 <= evenness <= 1:
        raise ValueError(
            f"The group needs at least one member, and evenness must be from 0 to 1, not {group} and {evenness}."
        )

    def utility(listener: Table) -> Values:
        each_member = mean_over_group(listener.marginal("world").log, group)
        return (1 - evenness) * listener.answer(lambda world: world < group) + evenness * each_member

    return utility


def mean_over_group(values: Values, group: int) -> Values:
    """The mean over the first ``group`` worlds of a game."""
    if set(worlds := values.axes["world"].names) != set(range(len(worlds))):
        raise ValueError(f"A group is the first worlds, so they must be numbered from 0, and not be {listing(worlds)}.")
    return Table.from_scores(log_prior(lambda world: world < group, "world", values, Scope()), "world").expect(values)
