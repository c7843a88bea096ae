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
from pragmatics.agents.speakers import LiteralSpeaker, Speaker
from pragmatics.corpora.clusters import overlaps
from pragmatics.games import Games
from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.sampled import Sampled
from pragmatics.inference.stepwise.methods import Beam, Greedy
from pragmatics.models.pretrained import DEFAULT_CAPTIONER, PretrainedSpeaker
from pragmatics.runtime.devices import choose_device, fast_with_bfloat16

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
    if network.sees and not instruction:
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

    In a larger set, a referent's ``distractors`` are those that the first speaker, shown each alone, describes most
    like it.
    """
    if len(referents) < 2 or distractors < 1:
        raise ValueError(
            f"A set needs at least two referents and one distractor, not {len(referents)} and {distractors}."
        )
    if not speakers:
        raise ValueError("There must be at least one speaker, as in {'pragmatic': speaker}.")
    said: dict[str, list[str]] = {}
    if len(referents) <= distractors + 1:
        games = Games.each_against_the_rest(referents)
    else:
        name, first = next(iter(speakers.items()))
        alone = first.describe_all(Games(referents, [[number] for number in range(len(referents))]), seed=seed)
        nearest = np.argsort(-overlaps([[text] for text in alone.utterances]), kind="stable")
        games = Games(referents, nearest[:, : distractors + 1])
        if not _heeds_distractors(first):
            said[name] = alone.utterances
    for name, speaker in speakers.items():
        if name not in said:
            said[name] = speaker.describe_all(games, seed=seed).utterances
    return pd.DataFrame(
        {"referent": referent, "speaker": name, "utterance": texts[number]}
        for number, referent in enumerate(referents)
        for name, texts in said.items()
    )


def _heeds_distractors(speaker: Agent) -> bool:
    """A literal speaker does not, unless its network, a rerank or a search of the user's own looks at them."""
    anatomy, method = Anatomy(speaker), speaker.method or Sampled()
    is_plain = type(method) in (Sampled, Greedy) or (type(method) is Beam and not method.rerank)
    return bool(anatomy.speakers) or anatomy.proposal.view is not None or not is_plain
