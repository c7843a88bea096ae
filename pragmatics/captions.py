"""Captions for anyone's photographs from a pretrained model, one at a time or for a whole set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pragmatics.agents.agent import Agent
from pragmatics.agents.listeners import LiteralListener
from pragmatics.agents.methods import Beam, Greedy
from pragmatics.agents.speakers import LiteralSpeaker, Speaker
from pragmatics.corpora.clusters import overlaps
from pragmatics.games import Games
from pragmatics.models.devices import choose_device, fast_with_bfloat16
from pragmatics.models.pretrained import DEFAULT_CAPTIONER, PretrainedSpeaker

# Chosen on dev pictures of Flickr8k: see docs/results.md.
_PROMPT = {
    "instruction": "Describe the subject, colors, action and setting in one sentence.",
    "opening": "The image shows",
}
_ALPHA = 2.0
_SEARCH = Beam(4, normalise=False, rerank=True, belief="flat", candidates=30, plausibility=0.02)
_MAX_LENGTH = 32


def pretrained_speakers(
    name: str | Path = DEFAULT_CAPTIONER, *, instruction: str | None = None, device: str | torch.device | None = None
) -> dict[str, Agent]:
    """The ``literal`` and ``pragmatic`` speakers of a Hugging Face model, each of whom says one sentence.

    The literal one is the model's own greedy output. The pragmatic one addresses a listener that inverts the model's
    :meth:`~LiteralSpeaker.bag_of_words`. Both compute in bfloat16 on hardware that is faster with it.
    """
    dtype = torch.bfloat16 if fast_with_bfloat16(choose_device(device)) else torch.float32
    network = PretrainedSpeaker(
        name, instruction=instruction, stop=[".", "\n"], max_length=_MAX_LENGTH, dtype=dtype, device=device
    )
    if network.sees and instruction is None:
        network.instruction, network.opening = _PROMPT["instruction"], _PROMPT["opening"]
    literal = LiteralSpeaker(network)
    return {
        "literal": literal.using(Greedy()),
        "pragmatic": Speaker(LiteralListener(literal.bag_of_words()), prior=literal, alpha=_ALPHA).using(_SEARCH),
    }


def describe_set(
    speakers: Mapping[str, Agent], referents: Sequence[Any], *, distractors: int = 9, seed: int = 0
) -> pd.DataFrame:
    """A description of every referent by each speaker: the columns ``referent``, ``speaker`` and ``utterance``.

    In a larger set, a referent's ``distractors`` are those whose descriptions by the first speaker are most
    like its own.
    """
    if len(referents) < 2 or distractors < 1:
        raise ValueError(
            f"A set needs at least two referents and one distractor, not {len(referents)} and {distractors}."
        )
    said: dict[str, list[str]] = {}
    games = Games(referents, [[number] for number in range(len(referents))])
    if len(referents) <= distractors + 1:
        games = Games.each_against_the_rest(referents)
    for name, speaker in speakers.items():
        said[name] = speaker.describe_all(games, seed=seed).utterances
        if games.worlds.shape[1] == 1:
            games = Games(
                referents, np.argsort(-overlaps([[text] for text in said[name]]), kind="stable")[:, : distractors + 1]
            )
    return pd.DataFrame(
        {"referent": referent, "speaker": name, "utterance": texts[number]}
        for number, referent in enumerate(referents)
        for name, texts in said.items()
    )
