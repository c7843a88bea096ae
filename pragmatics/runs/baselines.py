"""The other speakers of Andreas and Klein (2016): contrastive, compiled, and with difference features."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from pragmatics.agents.agent import Agent
from pragmatics.games import Games
from pragmatics.models.losses import speaker_loss
from pragmatics.runs.networks import VIEWS
from pragmatics.runs.trainer import Recipe, Trainer

CONTRAST = 5.0
"""The weight of Mao et al.'s term beside the likelihood."""
MOST_COMPILED = 20_000


def train_baselines(trainer: Trainer, literal: Recipe, rows: pd.DataFrame, reasoning: Agent) -> None:
    """Each has the architecture and schedule of the ``literal`` speaker."""
    trainer.fit("contrastive", replace(literal, loss=functools.partial(speaker_loss, contrast=CONTRAST)), rows)
    doubled = literal.settings | {"features": 2 * trainer.features.shape[1]}
    compiled = replace(
        literal, settings=doubled, view="contrast", loss=functools.partial(speaker_loss, view=VIEWS["contrast"])
    )
    trainer.fit("compiled", compiled, lambda: _reasoned(trainer, rows, reasoning))
    if trainer.corpus.kind == "attributes":
        loss = functools.partial(speaker_loss, view=VIEWS["difference"])
        trainer.fit("difference", replace(literal, view="difference", loss=loss), rows)


def _reasoned(trainer: Trainer, rows: pd.DataFrame, reasoning: Agent) -> pd.DataFrame:
    """What the reasoning speaker says of the training targets, against their own distractors or a random one."""
    seed = trainer.options["seed"]
    rows = rows.sample(min(len(rows), MOST_COMPILED), random_state=seed % 2**32)
    others = np.random.default_rng(seed).permutation([worlds[0] for worlds in rows["worlds"]]).tolist()
    worlds = [own if len(own) > 1 else (*own, other) for own, other in zip(rows["worlds"], others, strict=True)]
    return rows.assign(
        worlds=worlds, text=reasoning.describe_all(Games(trainer.features, worlds), seed=seed).utterances
    )
