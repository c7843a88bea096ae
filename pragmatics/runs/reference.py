"""The agents of Andreas and Klein (2016) and their judge, for colours, vectors and sets of attributes."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from pragmatics.agents.speakers import reasoning_speaker
from pragmatics.corpora import pairs
from pragmatics.models.losses import listener_loss, speaker_loss
from pragmatics.models.training import Schedule
from pragmatics.runs import baselines
from pragmatics.runs.material import keep_games, keep_language
from pragmatics.runs.trainer import Recipe, Trainer, max_length

PAIRS = 1000
_SMALL_CORPUS = 10_000
_SUFFIXES = ("er", "est", "ish")


def train_reference(trainer: Trainer) -> None:
    """The speaker and its listener learn from train.

    The judge has the other listener architecture, and learns from dev.
    """
    own, judged = trainer.corpus.split("train"), trainer.corpus.split("dev")
    recurrent = trainer.options["architecture"] == "recurrent"
    games = _test_games(trainer)
    listener = trainer.fit("listener", listener_recipe(trainer, own, recurrent), own)
    vocabulary = trainer.vocabulary(own, trainer.options["unit"])
    settings = {"hidden": 128, "max_length": max_length(own, vocabulary)}
    literal = Recipe(
        "LSTM speaker" if recurrent else "feed-forward speaker",
        settings,
        vocabulary,
        speaker_loss,
        Schedule(10, 128, 5e-3),
    )
    if len(own) < _SMALL_CORPUS:
        literal = replace(literal, schedule=Schedule(10, 64, 1e-2), least_steps=4000)
    speaker = trainer.fit("speaker", literal, own)
    trainer.fit("judge", listener_recipe(trainer, judged, not recurrent), judged)
    if trainer.options["baselines"]:
        baselines.train_baselines(trainer, literal, own, reasoning_speaker(listener, speaker))
    keep_games(trainer, games, {worlds[0] for worlds in trainer.corpus.split("test")["worlds"]})
    keep_language(trainer, own["text"], judged["text"])


def listener_recipe(trainer: Trainer, rows: pd.DataFrame, recurrent: bool) -> Recipe:
    """A discriminative listener for these descriptions."""
    suffixes = _SUFFIXES if trainer.corpus.kind == "colours" else ()
    vocabulary = trainer.vocabulary(rows, suffixes=suffixes, bigrams=not recurrent)
    loss = functools.partial(listener_loss, own_distractors=trainer.options["distractors"] != "random")
    return Recipe(
        "GRU listener" if recurrent else "n-gram listener",
        {"hidden": 128},
        vocabulary,
        loss,
        Schedule(15, 128, 4e-3, 0.1),
    )


def _test_games(trainer: Trainer) -> pd.DataFrame:
    """The test rounds that have distractors. If none has, pairs are made of the test referents."""
    rows = trainer.corpus.split("test")
    if (played := rows["worlds"].map(len) > 1).any():
        return rows[played]
    generator = np.random.default_rng(0)
    said = rows.groupby(rows["worlds"].str[0])["text"].agg(list)
    numbers = said.index[: pairs.MOST_REFERENTS].tolist()
    if len(numbers) < 2:
        raise ValueError("The test split needs at least two referents to make a game of.")
    found = []
    if trainer.corpus.kind == "attributes":
        found = pairs.scene_pairs([trainer.corpus.referents[number] for number in numbers], PAIRS, generator)
    found = found or pairs.vector_pairs(trainer.features[numbers], PAIRS, generator)
    return pd.DataFrame(
        {
            "worlds": (numbers[target], numbers[other]),
            "condition": condition,
            "text": str(generator.choice(said[numbers[target]])),
        }
        for target, other, condition in found
    )
