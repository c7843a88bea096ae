"""Replaying an utterance symbol by symbol, to show what the speaker weighed and what the listener believed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from pragmatics.errors import ImpossibleError
from pragmatics.games import Games
from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.candidates import on_axes
from pragmatics.inference.level import Level, table_of
from pragmatics.inference.networks import Autoregressive
from pragmatics.inference.stepwise.rule import StepRule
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
    asked: list[tuple[Sequence[Tensor], Tensor, Tensor]] = []

    def record(scores: Sequence[Tensor], belief: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, evidence = rule(scores, belief)
        asked.append((scores, belief, evidence[0]))
        return log_probs, evidence

    def force(hypotheses: Hypotheses, log_probs: Tensor, options: Tensor) -> tuple[Tensor, Tensor]:
        scores, belief, evidence = asked[-1]
        listed = options[0, 0].tolist()
        said = listed.index(symbols[len(steps)])
        steps.append(_Step(scores, belief, log_probs[0, 0].clone(), evidence, listed, said))
        log_probs[0, 0, said] = 0.0  # A listener goes on following a text that world 0 cannot have produced.
        return options.new_zeros((1, 1)), options.new_full((1, 1), said)

    was_cut_off = len(symbols) == rule.networks[0].network.max_length + 1  # Then its end was no choice.
    search(
        rule.start(games, every_world=True), record, force, limits, len(symbols) - 1 if was_cut_off else len(symbols)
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


def trace(rule: StepRule, games: Games, symbols: Sequence[int], limits: Limits) -> pd.DataFrame:
    """See :meth:`Description.trace`."""
    model = rule.networks[0].network
    rows, heard = [], torch.zeros(())
    for position, step in enumerate(_replay(rule, games, symbols, limits)):
        heard = heard + step.scores[rule.inverted][0, :, step.said]
        before = symbols[:position]
        ranked = step.log_probs.topk(min(RUNNERS_UP + 1, len(step.symbols))).indices.tolist()
        possible = [each for each in ranked if step.log_probs[each] > logspace.IMPOSSIBLE]
        others = [each for each in possible if each != step.said][:RUNNERS_UP]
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


def follow(listener: Level, speaker: Level, utterance: str, game: Games, belief: str) -> pd.DataFrame:
    """See :meth:`Agent.follow`. ``speaker`` is the one whom the listener hears."""
    rule = StepRule(speaker, Anatomy(listener), belief)
    model = rule.networks[0].network
    rows, symbols = [], [*model.encode(utterance), model.end]
    for position, step in enumerate(_replay(rule, game, symbols, Limits())):
        scope, axes = rule.scope(step.scores, step.belief)
        posterior = on_axes(table_of(listener, scope).marginal("world").log, axes, "listener")[0, step.said]
        if posterior.isneginf().all():
            raise ImpossibleError(
                f"The speaker would never say {model.decode(symbols[: position + 1])!r} of any of these worlds."
            )
        rows.append({"symbol": _piece(model, symbols[:position], symbols[position]), **_columns("belief", posterior)})
    return pd.DataFrame(rows).rename_axis("position")
