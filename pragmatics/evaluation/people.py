"""Scoring people's responses to speakers' descriptions."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pragmatics.errors import DataWarning, listing, unknown
from pragmatics.evaluation.statistics import accuracy, paired_test
from pragmatics.files.sheet import Sheet
from pragmatics.files.unused import codes_of, is_condition, joint, varies_within
from pragmatics.games import Games

if TYPE_CHECKING:
    from pragmatics.runs.run import Run

_KEYS = ["experiment", "system"]
_OPTIONAL = [
    "pair_id",
    "target_scene",
    "distractor_scene",
    "n_differences",
    "caption",
    "chose_target",
    "fluency",
    "participant",
    "task",
    "trial",
    "trials",
]
_NUMBERED = ["pair_id", "target_scene", "distractor_scene", "n_differences", "trial"]


def read_responses(paths: Sequence[str | Path | pd.DataFrame], keep_inattentive: bool = False) -> pd.DataFrame:
    """The judgments in files from :func:`make_study`, or in files with the columns of Andreas and Klein's.

    A blank choice counts as wrong. Whoever failed an attention check is left out, unless ``keep_inattentive``.
    """
    frames = []
    for table in paths:
        sheet = Sheet(table)
        path, frame = sheet.source, _our_columns(sheet)
        if "chose_target" not in frame and "fluency" not in frame:
            raise ValueError(f"{path} has neither the column 'chose_target' nor 'fluency'.")
        frame = _without_cut_row(sheet, frame)
        sheet.require_labels(frame, _KEYS)
        chooses = frame["task"] != "fluency" if "task" in frame else pd.Series("chose_target" in frame, frame.index)
        if chooses.any() and "chose_target" not in frame:
            raise sheet.error(
                frame.index[chooses][0], "its task is not 'fluency', so it needs a column 'chose_target'."
            )
        if "trials" in frame:
            frame["trials"] = sheet.numbers(frame["trials"], least=0)
        if chooses.any():
            answers = frame["chose_target"][chooses].replace("NA", "")
            if (blank := answers == "").any():
                warnings.warn(
                    (
                        f"{path}: {blank.sum()} choices are blank (first in row {answers.index[blank][0]}), "
                        "and count as wrong."
                    ),
                    DataWarning,
                    stacklevel=2,
                )
            frame["chose_target"] = sheet.numbers(answers.replace("", "0"), 0, 1, whole=True)
        if "fluency" in frame:
            rated = ~frame["fluency"].isin(["", "NA"])
            if "chose_target" not in frame and not rated.all():
                warnings.warn(
                    f"{path}: {(~rated).sum()} ratings are blank, and are left out.", DataWarning, stacklevel=2
                )
            frame["fluency"] = sheet.numbers(frame["fluency"][rated], 1, 5)
        frames.append(frame)
    if not frames:
        raise ValueError("There are no files of responses to score.")
    responses = pd.concat(frames, ignore_index=True)
    for name in ("chose_target", "fluency"):
        responses[name] = pd.to_numeric(responses[name], errors="coerce") if name in responses else np.nan
    return (
        _attentive(responses, keep_inattentive)
        if {"participant", "trial", "trials", "task"} <= set(responses)
        else responses
    )


def _our_columns(sheet: Sheet) -> pd.DataFrame:
    """The columns that are scored. Any other that looks as if it should matter is pointed out."""
    table = sheet.table(_KEYS, _OPTIONAL, others=True)
    frame = table.filter([*_KEYS, *_OPTIONAL])
    for name in frame.filter(_NUMBERED):  # pandas writes 3 as 3.0 in a column that has a gap.
        frame[name] = frame[name].str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    others = table.drop(columns=frame.columns)
    sheet.report_counts(others)
    scored = joint(*(codes_of(frame[name]) for name in _KEYS))
    if names := [name for name in others if is_condition(name) and varies_within(scored, codes_of(others[name]))]:
        cause = (
            f"rows that differ in the column {listing(names)} are pooled. To keep them apart, add it to 'experiment'."
        )
        warnings.warn(f"{sheet.source}: {cause}", DataWarning, stacklevel=4)
    return frame.assign(task=frame["task"].str.lower()) if "task" in frame else frame


def _without_cut_row(sheet: Sheet, frame: pd.DataFrame) -> pd.DataFrame:
    """A file whose writing was interrupted ends within a row."""
    (line, last), start = sheet.rows[-1], sheet.header(_KEYS)
    assert start is not None
    width = len(sheet.rows[start][1])
    is_cut = len(last) < width and all(len(cells) >= width for _, cells in sheet.rows[start:-1])
    if sheet.delimiter and is_cut and line in frame.index:  # A workbook does not store a row's empty last cells.
        warnings.warn(
            f"{sheet.path}, row {line}: the file ends within this row, which is left out.", DataWarning, stacklevel=3
        )
        return frame.drop(index=line)
    return frame


def _attentive(responses: pd.DataFrame, keep_inattentive: bool) -> pd.DataFrame:
    ours = responses[["participant", "trial"]].fillna("").ne("").all(axis="columns")
    if (repeated := ours & responses.duplicated(["participant", "trial"])).any():
        warnings.warn(
            f"{repeated.sum()} responses repeat an earlier one of the same participant and trial, and are left out.",
            DataWarning,
            stacklevel=3,
        )
    responses = responses[~repeated]
    done = (
        responses[ours[~repeated]]
        .groupby("participant")["trials"]
        .agg(lambda trials: len(trials) >= float(trials.iloc[0]))
    )
    if not done.all():
        warnings.warn(
            f"{(~done).sum()} participants did not finish ({listing(done.index[~done])}). What they answered is kept.",
            DataWarning,
            stacklevel=3,
        )
    checks = responses["task"] == "attention"
    failed = set() if keep_inattentive else set(responses["participant"][checks & (responses["chose_target"] == 0)])
    if failed:
        warnings.warn(
            f"{len(failed)} participants failed an attention check ({listing(sorted(failed))}), and are left out.",
            DataWarning,
            stacklevel=3,
        )
    return responses[~checks & ~responses["participant"].isin(failed)]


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
    keys = [*_KEYS, "n_differences"] if by_differences else _KEYS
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
    from pragmatics.evaluation.judging import judged_correct

    for name in {"target_scene", "distractor_scene", "caption"} - set(responses):
        raise unknown("column", name, responses.columns)
    places = {str(number): place for place, number in enumerate(run._stored_games["numbers"])}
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
    return pd.Series(
        judged_correct(
            run.judge, Games(run.games.referents, worlds.tolist()), chosen["caption"][worlds.index].tolist()
        ),
        worlds.index,
        dtype=float,
    )


def _agreement(items: pd.DataFrame) -> dict[str, float]:
    if items.empty:
        return {}
    people, model = items["chose_target"].mean(), items["judged"].mean()
    agreed, chance = (items["chose_target"] == items["judged"]).mean(), people * model + (1 - people) * (1 - model)
    return {
        "model_accuracy": model,
        "agreement": agreed,
        "kappa": (agreed - chance) / (1 - chance) if chance < 1 else np.nan,
    }
