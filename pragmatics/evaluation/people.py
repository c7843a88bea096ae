"""Scoring people's responses to speakers' descriptions."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pragmatics.errors import DataWarning, unknown
from pragmatics.evaluation.judging import judged_correct
from pragmatics.evaluation.response_files import KEYS, read_responses
from pragmatics.evaluation.statistics import accuracy, paired_test
from pragmatics.games import Games
from pragmatics.runs.run import Run, contents_of


def score_study(
    paths: Sequence[str | Path | pd.DataFrame] | str | Path | pd.DataFrame,
    *,
    by_differences: bool = False,
    run: Run | None = None,
    keep_inattentive: bool = False,
) -> pd.DataFrame:
    """People's accuracy and fluency ratings, by ``experiment`` and ``system``.

    ``p_value`` is of the paired test against the system ``literal``, where each pair was judged once for both.

    Args:
        by_differences: also by ``n_differences``, as in Table 3 of Andreas and Klein (2016).
        run: add its judge's accuracy on the same items, the share on which it agrees with people, and Cohen's kappa.
    """
    responses = read_responses([paths] if isinstance(paths, str | Path | pd.DataFrame) else paths, keep_inattentive)
    if responses.empty:
        raise ValueError("No responses are left to score.")
    keys = [*KEYS, "n_differences"] if by_differences else KEYS
    if by_differences and "n_differences" not in responses:
        raise unknown("column", "n_differences", responses.columns)
    if by_differences and (unsorted := responses["n_differences"].isna().sum()):
        raise ValueError(f"{unsorted:,} responses come from a file without the column 'n_differences'. Score it apart.")
    if run is not None:
        responses = responses.assign(judged=_judge(run, responses))
    rows = []
    for key, part in responses.groupby(keys):
        row, choices = dict(zip(keys, key, strict=True)), part.dropna(subset="chose_target")
        baseline = responses.dropna(subset="chose_target")
        baseline = baseline[(baseline[keys] == pd.Series(row | {"system": "literal"})).all(axis=1)]
        row |= accuracy(choices["chose_target"]) if len(choices) else {"n": 0, "accuracy": np.nan}
        row["p_value"] = np.nan if row["system"] == "literal" else _paired(choices, baseline)
        if responses["fluency"].notna().any():
            row |= {"n_ratings": part["fluency"].count(), "fluency": part["fluency"].mean()}
        rows.append(row | (_agreement(choices.dropna(subset="judged")) if run is not None else {}))
    return pd.DataFrame(rows).assign(judge="people")


def _paired(first: pd.DataFrame, second: pd.DataFrame) -> float:
    if "pair_id" not in first or first["pair_id"].duplicated().any() or second["pair_id"].duplicated().any():
        return np.nan
    both = first[first["pair_id"].fillna("") != ""].merge(second, on="pair_id")
    return paired_test(both["chose_target_x"], both["chose_target_y"]) if len(both) else np.nan


def _judge(run: Run, responses: pd.DataFrame) -> pd.Series:
    """Whether the run's judge picks the target, for the items whose referents are among the run's test referents."""
    if missing := [name for name in ("target_scene", "distractor_scene", "caption") if name not in responses]:
        raise unknown("column", missing[0], responses.columns)
    places = {str(number): place for place, number in enumerate(contents_of(run).games.numbers)}
    chosen = responses.dropna(subset="chose_target")
    worlds = (chosen["target_scene"] + "|" + chosen["distractor_scene"]).map(
        lambda text: [places.get(each) for each in text.split("|")]
    )
    worlds = worlds[worlds.map(lambda own: None not in own)]
    if worlds.empty:
        raise ValueError(f"None of the items is of the test referents of the run in {run.path}.")
    if skipped := len(chosen) - len(worlds):
        warnings.warn(
            f"{skipped:,} judgments are of referents outside the run's test split, and are left out of the agreement.",
            DataWarning,
            stacklevel=3,
        )
    games = Games(run.games.referents, worlds.tolist())
    correct = judged_correct(run.judge, games, chosen["caption"][worlds.index].tolist())
    return pd.Series(correct, worlds.index, dtype=float)


def _agreement(items: pd.DataFrame) -> dict[str, float]:
    if items.empty:
        return {}
    people, model = items["chose_target"].mean(), items["judged"].mean()
    agreed = (items["chose_target"] == items["judged"]).mean()
    chance = people * model + (1 - people) * (1 - model)
    return {
        "model_accuracy": model,
        "agreement": agreed,
        "kappa": (agreed - chance) / (1 - chance) if chance < 1 else np.nan,
    }
