"""Replaying an utterance phrase by phrase, to show what the speaker weighed and what the listener believed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import torch

from pragmatics.games import Games
from pragmatics.inference import sequences
from pragmatics.inference.neural_speaker import NeuralSpeaker
from pragmatics.inference.phrases.proposal import Proposal
from pragmatics.inference.sequences import Sequences
from pragmatics.inference.stepwise.trace import END_MARK, RUNNERS_UP, columns_by_world, piece_of
from pragmatics.tables import logspace


@torch.no_grad()
def trace(
    speaker: NeuralSpeaker,
    game: Games,
    symbols: Sequence[int],
    proposal: Proposal,
    samples: int,
    alternatives: Sequence[Sequences],
) -> pd.DataFrame:
    """See :meth:`Description.trace`. Each phrase is weighed against ``samples`` new draws, and against the end."""
    model = proposal.started.model
    spoken = [symbol for symbol in symbols if symbol != model.end]
    rows, before, has_ended = [], list[int](), False
    while not has_ended:
        has_ended = before == spoken
        options = _options(proposal, before, spoken, samples)
        language = replace(sequences.joined([options, *alternatives], model.end), cut_off=None)
        sample = speaker._distinct(speaker._anatomy.proposal, game, language)
        outcome, posterior = speaker._weigh(sample.candidates)
        draws = [draw for draw in sample.first_draw[0].tolist() if draw < options.tokens.shape[1]]
        texts = [row[: row.index(model.end)] for row in options.tokens[0, draws].tolist()]
        phrases = [piece_of(model, before, text[len(before) :]) if text != before else END_MARK for text in texts]
        literal = logspace.normalise(outcome.columns["speaker_score"][0, : len(texts)], (-1,))
        pragmatic = logspace.normalise(outcome.log_weights[0, : len(texts)], (-1,))
        others = sorted(zip(phrases[1:], pragmatic[1:].exp().tolist(), strict=True), key=lambda other: -other[1])
        rows.append({
            "symbol": phrases[0],
            "literal": literal[0].exp().item(),
            "pragmatic": pragmatic[0].exp().item(),
            "shift": (pragmatic[0] - literal[0]).item(),
            "runners_up": others[:RUNNERS_UP],
            **columns_by_world("listener", None if posterior is None else posterior[0, 0], game),
        })  # fmt: skip
        before = texts[0]
    return pd.DataFrame(rows).rename_axis("position")


def _options(proposal: Proposal, before: list[int], spoken: list[int], samples: int) -> Sequences:
    """What could follow ``before``, with what did follow it in the first place."""
    started, end = proposal.started, proposal.started.model.end
    given = started.rows.new_tensor([*spoken, end]).repeat(1, 1 + samples, 1)
    given[0, 1:, len(before) :] = end
    going_on = proposal.extend(given, torch.full_like(given[..., 0], len(before)))
    if spoken and not before:
        return going_on
    tokens = given.new_tensor([[*before, end]])
    ending = Sequences(tokens.unsqueeze(0), sequences.score(started, started.rows[0], tokens).unsqueeze(0))
    return sequences.joined([ending, going_on] if before == spoken else [going_on, ending], end)
