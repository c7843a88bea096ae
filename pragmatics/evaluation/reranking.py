"""The reasoning speaker's choice among candidates that are already scored."""

from __future__ import annotations

import numpy as np
import pandas as pd
import torch

from pragmatics.agents.speakers import reasoning_speaker
from pragmatics.errors import listing
from pragmatics.tables.labels import GAME, Labels
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values


def choose_by_lambda(candidates: pd.DataFrame, lam: float) -> pd.DataFrame:
    """Pick each game's utterance from stored scores, as :func:`reasoning_speaker` would, with no networks.

    Args:
        candidates: a DataFrame with the columns ``game``, ``speaker_score`` (log S0) and ``listener_score`` (log L0).
        lam: the weight of S0, from 0 to 1.

    Returns:
        The chosen row of each game.

    Example:
        >>> candidates = pd.DataFrame({"game": 0, "utterance": ["a square", "a blue square"]})
        >>> candidates = candidates.assign(speaker_score=[-1.0, -3.0], listener_score=[-0.7, -0.1])
        >>> [rsa.choose_by_lambda(candidates, lam)["utterance"].item() for lam in (0.02, 0.9)]
        ['a blue square', 'a square']
    """
    for column in ("game", "speaker_score", "listener_score"):
        if column not in candidates:
            raise ValueError(f"The candidates have no column '{column}'. Their columns are: {listing(candidates)}.")
        if (empty := candidates.index[candidates[column].isna()]).size:
            raise ValueError(f"Row {empty[0]} of the candidates has no {column}. Fill it in, or drop the row.")
    game = candidates["game"].factorize()[0]
    slot = candidates.groupby("game").cumcount().to_numpy()
    rows = np.full((game.max() + 1, slot.max() + 1), -1)
    rows[game, slot] = np.arange(len(candidates))
    axes = {GAME: Labels(range(rows.shape[0])), "utterance": Labels(range(rows.shape[1])), "world": Labels(["target"])}

    def table(column: str, over: str) -> Table:
        scores = np.where(rows < 0, -np.inf, candidates[column].to_numpy()[rows])
        return Table(Values(torch.tensor(scores).unsqueeze(-1), axes), [over])

    speaker = reasoning_speaker(table("listener_score", "world"), table("speaker_score", "utterance"), lam)
    best = speaker.table().given(world="target").log.numpy().argmax(1)
    return candidates.iloc[rows[np.arange(len(rows)), best]]
