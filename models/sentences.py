"""A sentence-embedding model as a scorer of utterances against texts."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from pragmatics.models.embeddings import Embeddings
from pragmatics.models.hub import import_transformers, model_folder
from pragmatics.runtime.devices import choose_device

DEFAULT_SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class SentenceScorer:
    """Scores an utterance against a world that is a text, or several texts, by their mean cosine similarity.

    Args:
        name: the hub name or folder of a text encoder, whose token states are averaged.
        temperature: the similarity is divided by this to give a log score.
    """

    scale = "log"

    def __init__(
        self,
        name: str | Path = DEFAULT_SENTENCE_MODEL,
        temperature: float = 0.05,
        device: str | torch.device | None = None,
    ) -> None:
        transformers, folder = import_transformers(), model_folder(name)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = (
            transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).to(choose_device(device)).eval()
        )
        self.temperature = temperature
        self._embeddings = Embeddings[str](self._encode, str, 64, "Reading texts")

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors ``(text, feature)``. A text is embedded once."""
        self._embeddings(sorted(texts, key=lambda text: (len(text), text)))  # Little of a batch is then padding.
        return self._embeddings(texts)

    def _encode(self, texts: list[str]) -> Tensor:
        inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(self.model.device)
        return (self.model(**inputs).last_hidden_state * inputs["attention_mask"].unsqueeze(-1)).sum(1)

    def prepare(self, utterances: Sequence[str], worlds: Sequence[str | Sequence[str]]) -> None:
        """Embed the texts of many games in large batches, before they are scored game by game."""
        self.embed([*utterances, *(text for world in worlds for text in _texts(world))])

    def __call__(self, utterances: Sequence[str], worlds: Sequence[str | Sequence[str]]) -> Tensor:
        """Log scores ``(utterance, world)``."""
        means = torch.stack([self.embed(_texts(world)).mean(0) for world in worlds])
        return self.embed(utterances) @ means.T / self.temperature


def _texts(world: str | Sequence[str]) -> Sequence[str]:
    return [world] if isinstance(world, str) else world
