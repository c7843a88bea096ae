"""The captioners of Cohn-Gordon, Goodman and Potts (2018) and their judge."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pragmatics.agents.speakers import reasoning_speaker
from pragmatics.corpora import clusters, pairs
from pragmatics.corpora.corpus import deal
from pragmatics.games import Games
from pragmatics.models.losses import speaker_loss
from pragmatics.models.training import Schedule
from pragmatics.models.vocabulary import words
from pragmatics.runs import baselines, tuning
from pragmatics.runs.material import keep_games, keep_language
from pragmatics.runs.reference import listener_recipe
from pragmatics.runs.trainer import Recipe, Trainer, max_length

TUNING_CLUSTERS = 20
SMALL_CORPUS = 5000
CONTRAST = 3.0


def train_captioning(trainer: Trainer) -> None:
    """The speaker learns from half of the training pictures, and the judge's captioner from the other half."""
    rows = trainer.corpus.split("train")
    halves = deal(rows["group"], {"speaker": 0.5, "judge": 0.5})
    own, judged = rows[halves == "speaker"], rows[halves == "judge"]
    if not len(judged):
        raise ValueError(
            "The train split needs at least two pictures: the speaker and the judge learn from different ones."
        )
    games, captions = _test_games(trainer)
    literal = _captioner(trainer, own)
    speaker = trainer.fit("speaker", literal, own)
    trainer.fit("judge", _captioner(trainer, judged), judged)
    blind = literal.settings | {"features": 0, "referent": 1, "hidden": min(256, literal.settings["hidden"])}
    trainer.fit(
        "language_model",
        replace(literal, settings=blind, loss=speaker_loss, schedule=replace(literal.schedule, epochs=4)),
        own,
    )
    ranker = listener_recipe(trainer, own, recurrent=True)
    ranker = replace(
        ranker, settings={"hidden": 128, **{name: literal.settings[name] for name in ("even_out", "feature_dropout")}}
    )
    listener = trainer.fit(
        "listener", replace(ranker, schedule=replace(ranker.schedule, epochs=8, learning_rate=2e-3)), own
    )
    if trainer.options["baselines"]:
        baselines.train_baselines(trainer, literal, own, reasoning_speaker(listener, speaker))
    if "tuned" not in trainer.record:
        numbers, texts = _captions(trainer, "dev")
        found = clusters.by_overlap(texts)
        chosen = found[:: max(1, len(found) // TUNING_CLUSTERS)][: min(TUNING_CLUSTERS, len(own) // 500 + 1)]
        dev = Games.each_against_the_rest(
            trainer.features, [[numbers[place] for place in cluster] for cluster in chosen]
        )
        trainer.record["tuned"] = tuning.tune(
            speaker, listener, dev, {word for text in rows["text"] for word in words(text)}
        )
        trainer.save()
    keep_games(trainer, games, captions=captions)
    keep_language(trainer, own["text"], judged["text"])


def _captioner(trainer: Trainer, rows: pd.DataFrame) -> Recipe:
    vocabulary = trainer.vocabulary(rows, trainer.options["unit"])
    by_character, pretrained, small = (
        vocabulary.unit == "char",
        trainer.options["encoder"] != "pixels",
        len(rows) < SMALL_CORPUS,
    )
    settings = {
        "hidden": 128 if small else 384 if by_character else 256,
        "embedding": 32 if by_character or small else 128,
        "referent": 64 if small else 128,
        "dropout": 0.15 if by_character else 0.35,
        "feature_dropout": 0.5 if pretrained else 0.1,
        "even_out": pretrained,
        "max_length": max_length(rows, vocabulary),
    }
    return Recipe(
        "LSTM speaker",
        settings,
        vocabulary,
        partial(speaker_loss, contrast=0.0 if small else CONTRAST),
        Schedule(12 if by_character else 8, 64, 4e-3, 0.1, bfloat16=True),
    )


def _captions(trainer: Trainer, split: str) -> tuple[list[int], list[list[str]]]:
    """The pictures of a split, and the captions of each."""
    rows = trainer.corpus.split(split)
    said = rows.groupby(rows["worlds"].str[0])["text"].agg(list)
    said = said.iloc[:: 1 + (len(said) - 1) // pairs.MOST_REFERENTS]
    return said.index.tolist(), said.tolist()


def _test_games(trainer: Trainer) -> tuple[pd.DataFrame, dict[int, list[str]]]:
    """Each picture of each cluster as the target, with its first caption as what a person said."""
    numbers, texts = _captions(trainer, "test")
    if len(numbers) < 2:
        raise ValueError("The test split needs at least two pictures to make a game of.")
    labels = [trainer.corpus.objects.get(number, ()) for number in numbers]
    sets = {"TS1": clusters.by_object(texts, labels, np.random.default_rng(0)), "TS2": clusters.by_overlap(texts)}
    rows = [
        {"worlds": [numbers[place] for place in worlds], "condition": name, "text": texts[worlds[0]][0]}
        for name, found in sets.items()
        if found
        for worlds in Games.each_against_the_rest(numbers, found).worlds.tolist()
    ]
    return pd.DataFrame(rows), dict(zip(numbers, texts, strict=True))
