"""What a run keeps of its corpus, so that it can be evaluated without it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
import torch

from pragmatics.models.losses import gather_features
from pragmatics.models.pictures import Region
from pragmatics.models.vocabulary import normalise_text, words
from pragmatics.runs.trainer import Trainer
from pragmatics.runtime.storage import tensor_bytes

MOST_TEXTS = 50_000


def keep_games(
    trainer: Trainer,
    games: pd.DataFrame,
    further: Iterable[int] = (),
    captions: Mapping[int, Sequence[str]] | None = None,
) -> None:
    """Store the test ``games`` (``worlds``, ``condition``, ``text``), with their referents and some
    ``further`` ones.
    """
    corpus = trainer.corpus
    numbers = sorted({number for worlds in games["worlds"] for number in worlds}.union(further))
    places = {number: place for place, number in enumerate(numbers)}

    def stored(referent: Any) -> Any:
        if isinstance(referent, Region):
            return [trainer.path(referent.path), *referent.box]
        return [trainer.path(referent)] if corpus.kind == "pictures" else referent

    content = {
        "numbers": numbers,
        "referents": [stored(corpus.referents[number]) for number in numbers],
        "worlds": [[places[number] for number in worlds] for worlds in games["worlds"]],
        "conditions": games["condition"].tolist(),
        "utterances": games["text"].tolist(),
        "pictures": [trainer.path(corpus.pictures[n]) if n in corpus.pictures else None for n in numbers]
        if corpus.pictures
        else None,
        "captions": None if captions is None else [captions[number] for number in numbers],
    }
    trainer.keep_json("games", content)
    if corpus.kind == "pictures":
        features = gather_features(trainer.features, torch.tensor(numbers), torch.device("cpu"))
        trainer.keep("features", ".safetensors", tensor_bytes({"features": features}))


def keep_language(trainer: Trainer, own: pd.Series, judged: pd.Series) -> None:
    """Store every word of the training texts, and some of the judge's texts, from which fluency is measured."""
    known = sorted({word for texts in (own, judged) for text in texts for word in words(text)})
    trainer.keep_json(
        "language",
        {"words": known, "texts": judged.iloc[:: 1 + len(judged) // MOST_TEXTS].map(normalise_text).tolist()},
    )
