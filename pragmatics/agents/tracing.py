"""Replaying an utterance symbol by symbol, to show what the speaker weighed and what the listener believed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from pragmatics.agents.agent import Agent
from pragmatics.agents.binding import Anatomy, on_axes
from pragmatics.agents.listeners import Listener
from pragmatics.agents.methods import Greedy, Method, Stepwise
from pragmatics.agents.stepwise import StepRule
from pragmatics.errors import ImpossibleError
from pragmatics.games import Games
from pragmatics.inference.sequences import Autoregressive
from pragmatics.inference.stepwise.search import Hypotheses, Limits, search
from pragmatics.tables import logspace

END_MARK = "<end>"
RUNNERS_UP = 3


@dataclass(frozen=True)
class _Step:
    """What the rule was given and gave at one step, and the candidate that was said."""

    scores: Sequence[Tensor]
    belief: Tensor
    log_probs: Tensor
    evidence: Tensor
    symbols: list[int]
    said: int


@torch.no_grad()
def _replay(rule: StepRule, games: Games, symbols: Sequence[int], limits: Limits) -> list[_Step]:
    steps: list[_Step] = []
    latest: list[Any] = []

    def record(scores: Sequence[Tensor], belief: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, evidence = rule(scores, belief)
        latest[:] = scores, belief, log_probs[0], evidence[0]
        return log_probs, evidence

    def force(hypotheses: Hypotheses, log_probs: Tensor, options: Tensor) -> tuple[Tensor, Tensor]:
        listed = options[0, 0].tolist()
        said = listed.index(symbols[len(steps)])
        steps.append(_Step(latest[0], latest[1], latest[2], latest[3], listed, said))
        log_probs[0, 0, said] = 0.0  # A listener goes on following a text that world 0 cannot have produced.
        return options.new_zeros((1, 1)), options.new_full((1, 1), said)

    model = rule.generators[0].network
    search(
        rule.start(games, every_world=True),
        record,
        force,
        limits,
        steps=len(symbols) - (len(symbols) == model.max_length + 1),
    )
    return steps


def _piece(model: Autoregressive, before: Sequence[int], symbol: int) -> str:
    """The text that ``symbol`` adds. A token that ends within a character adds it only once it is whole."""
    if symbol == model.end:
        return END_MARK
    return model.decode([*before, symbol]).rstrip("\ufffd")[len(model.decode(list(before)).rstrip("\ufffd")) :]


def _columns(name: str, log_weights: Tensor) -> dict[str, float]:
    return {
        f"{name}_{world}": value for world, value in enumerate(logspace.normalise(log_weights, (-1,)).exp().tolist())
    }


def trace(speaker: Agent, games: Games, method: Method, symbols: list[int]) -> pd.DataFrame:
    """See :meth:`Description.trace`."""
    if not isinstance(method, Stepwise):
        raise ValueError(
            "Only a step-by-step speaker has a trace. Describe with Greedy(), Beam(), Ancestral() or SMC()."
        )
    rule = StepRule(speaker, Anatomy(speaker), method)
    model, rows, heard = rule.generators[0].network, [], torch.zeros(())
    for position, step in enumerate(_replay(rule, games, symbols, Limits(method.candidates, method.plausibility))):
        heard, before = heard + step.scores[rule.inverted][0, :, step.said], symbols[:position]
        ranked = step.log_probs.topk(min(RUNNERS_UP + 1, len(step.symbols))).indices.tolist()
        others = [each for each in ranked if each != step.said and step.log_probs[each] > logspace.IMPOSSIBLE][
            :RUNNERS_UP
        ]
        # Both probabilities are among the candidates, so that their ratio shows pragmatics and not the limit.
        log_literal = logspace.normalise(step.scores[0][0, 0], (-1,))[step.said]
        spoken = logspace.normalise(step.log_probs, (-1,))
        rows.append({
            "symbol": _piece(model, before, symbols[position]),
            "literal": log_literal.exp().item(),
            "pragmatic": spoken[step.said].exp().item(),
            "shift": (spoken[step.said] - log_literal).item(),
            "runners_up": [(_piece(model, before, step.symbols[each]), spoken[each].exp().item()) for each in others],
            **_columns("listener", heard),
            **_columns("belief", step.belief[0] + step.evidence[:, step.said]),
        })  # fmt: skip
    return pd.DataFrame(rows).rename_axis("position")


def follow(listener: Agent, utterance: str, worlds: Sequence[Any], belief: str) -> pd.DataFrame:
    """See :meth:`Agent.follow`."""
    if not isinstance(listener, Listener) or not isinstance(listener.source, Agent):
        raise ValueError("Only a listener that inverts an autoregressive speaker can follow symbol by symbol.")
    rule = StepRule(listener.source, Anatomy(listener), Greedy(belief=belief))
    model, rows = rule.generators[0].network, []
    symbols = [*model.encode(utterance), model.end]
    for position, step in enumerate(_replay(rule, Games.of(worlds[0], worlds[1:]), symbols, Limits())):
        scope, axes = rule.scope(step.scores, step.belief)
        posterior = on_axes(listener._table(scope).marginal("world").log, axes, "listener")[0, step.said]
        if posterior.isneginf().all():
            raise ImpossibleError(
                f"The speaker would never say {model.decode(symbols[: position + 1])!r} of any of these worlds."
            )
        rows.append({"symbol": _piece(model, symbols[:position], symbols[position]), **_columns("belief", posterior)})
    return pd.DataFrame(rows).rename_axis("position")
