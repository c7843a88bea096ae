"""Letting speakers play against a judge."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pragmatics.agents.agent import Agent
from pragmatics.agents.listeners import LiteralListener
from pragmatics.corpora.language import Trigrams
from pragmatics.errors import DataWarning
from pragmatics.evaluation.statistics import accuracy, paired_test
from pragmatics.games import Games
from pragmatics.models.sentences import SentenceScorer
from pragmatics.models.vocabulary import words
from pragmatics.runs.run import Run

ALL = "all"
_TIE = 1e-5


def judged_correct(judge: Agent, games: Games, utterances: Sequence[str]) -> np.ndarray:
    """Whether the judge finds the target likelier than every distractor. A tie, up to rounding, is a failure."""
    log = judge.listen_all(games, utterances).log.numpy()
    return log[:, 0] > log[:, 1:].max(1, initial=-np.inf) + _TIE


class Referee:
    """A run's judges and measures of language, on some of its test games."""

    def __init__(self, run: Run, games: Games, second_judge: bool = True) -> None:
        self.run, self.games = run, games
        if alone := int(((games.worlds >= 0).sum(1) == 1).sum()):
            message = f"{alone:,} of {len(games):,} games have no distractor, so any utterance counts as correct there."
            warnings.warn(message, DataWarning, stacklevel=3)
        self.authors = "people" if run._record["data"]["by_people"] else "corpus"
        language = json.loads(run._file("language"))
        self.known, self.trigrams = set(language["words"]), Trigrams(language["texts"])
        self.matcher: Agent | None = None
        self.captions = run._stored_games["captions"] if games.referents is run.games.referents else None
        if self.captions is not None and second_judge:
            try:
                self.matcher = LiteralListener(SentenceScorer(device=run._device))
            except (ImportError, OSError) as error:
                warnings.warn(f"The second judge is left out. {error}", DataWarning, stacklevel=2)

    def score(self, said: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """A row for each speaker and game."""
        frames = []
        for name, utterances in said.items():
            tokens = [words(text) for text in utterances]
            fluency = {text: self.trigrams.fluency(text) for text in set(utterances)}
            columns: dict[str, Any] = {
                "speaker": name,
                "game": range(len(self.games)),
                "condition": self.games.conditions or "",
                "utterance": utterances,
                "correct": judged_correct(self.run.judge, self.games, utterances),
                "length": [len(each) for each in tokens],
                "nonwords": [sum(word not in self.known for word in each) for each in tokens],
                "fluency": [fluency[text] for text in utterances],
            }
            if self.captions is not None:
                columns["second_judge"] = self._match(utterances, name == self.authors)
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def _match(self, utterances: Sequence[str], by_people: bool) -> np.ndarray | float:
        """Each picture's first caption is what people said, so for every speaker the judge knows only the others."""
        assert self.captions is not None
        if self.matcher is None or (by_people and min(map(len, self.captions)) < 2):
            return np.nan
        references = Games([tuple(each[1:] or each) for each in self.captions], self.games.worlds)
        return judged_correct(self.matcher, references, utterances)

    def summarise(
        self, outcomes: pd.DataFrame, baseline: str | None = "literal", keys: Sequence[str] = ()
    ) -> pd.DataFrame:
        """A row for each speaker and condition. ``p_value`` is of the paired test against the ``baseline`` speaker."""
        reference = outcomes[outcomes["speaker"] == baseline].set_index("game")["correct"]
        rows = []
        for name, own in outcomes.groupby("speaker", sort=False):
            conditions = [
                (condition, part) for condition, part in own.groupby("condition") if condition not in ("", ALL)
            ]
            for condition, part in [(ALL, own), *conditions]:
                tested = len(reference) and name != baseline
                rows.append({
                    "speaker": name,
                    **{key: part[key].iloc[0] for key in keys},
                    "condition": condition,
                    **accuracy(part["correct"]),
                    "p_value": paired_test(part["correct"], reference[part["game"]]) if tested else np.nan,
                    **({"second_judge": part["second_judge"].astype(float).mean()} if "second_judge" in part else {}),
                    "length": part["length"].mean(),
                    "fluency": part["fluency"].mean(),
                    "nonwords": part["nonwords"].sum() / max(part["length"].sum(), 1),
                })  # fmt: skip
        return pd.DataFrame(rows).assign(judge=self.run._judge_name, data=self.run.data)
