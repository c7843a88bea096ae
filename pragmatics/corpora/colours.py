"""Colors in Context (Monroe, Hawkins, Goodman and Potts 2017), one round a row or as published."""

from __future__ import annotations

import colorsys
import warnings

import pandas as pd

from pragmatics.corpora.corpus import SPLITS, Corpus, split_name, who_spoke
from pragmatics.errors import DataWarning
from pragmatics.files.sheet import Sheet

NAME = "Colors in Context (Monroe, Hawkins, Goodman and Potts 2017)"
ROUNDS = [f"{part}_{place}" for place in range(3) for part in "HSL"] + ["target", "utterance"]
_PLACES = ("click", "alt1", "alt2")
PUBLISHED = [f"{place}{part}" for place in _PLACES for part in ("Status", "ColH", "ColS", "ColL")] + [
    "gameid",
    "roundNum",
    "role",
    "contents",
]
_FIRST_GAMES = {"2641-2": "dev", "5913-4": "test"}


def read_rounds(sheet: Sheet) -> Corpus:
    """The layout with ``H_0`` to ``L_2``, ``target`` and ``utterance``."""
    frame = sheet.table(ROUNDS, ["split", "gameid", "condition"], others=True)
    sheet.report_counts(frame)
    if "split" in frame:
        for line, name in frame["split"].drop_duplicates().items():
            try:
                frame["split"] = frame["split"].replace(name, split_name(name))
            except ValueError as error:
                raise sheet.error(line, str(error)) from None
    colours = [_hex(sheet, frame, [f"{part}_{place}" for part in "HSL"]) for place in range(3)]
    return _corpus(sheet, frame, colours, sheet.numbers(frame["target"], 0, 2, whole=True).tolist())


def read_published(sheet: Sheet) -> Corpus:
    """The layout of ``filteredCorpus.csv``, with one message a row. A round's speaker messages are joined."""
    messages = sheet.table(PUBLISHED, ["condition"])
    keys = ["gameid", "roundNum"]
    spoken = messages[messages["role"].str.lower() == "speaker"]
    frame = spoken.drop_duplicates(keys).copy()
    if silent := len(messages.drop_duplicates(keys)) - len(frame):
        warnings.warn(
            f"{sheet.path}: {silent} rounds have no message from the speaker, and were skipped.",
            DataWarning,
            stacklevel=2,
        )
    frame["utterance"] = spoken.groupby(keys, sort=False)["contents"].agg(" ~ ".join).to_numpy()
    is_target = frame[[f"{place}Status" for place in _PLACES]].map(str.lower) == "target"
    if (bad := frame.index[is_target.sum(axis=1) != 1]).size:
        raise sheet.error(bad[0], "exactly one of the three colours must have the status 'target'.")
    if set(_FIRST_GAMES) <= set(frame["gameid"]) and frame["gameid"].iloc[0] not in _FIRST_GAMES:
        frame["split"] = frame["gameid"].map(_FIRST_GAMES).ffill().fillna("train")
    colours = [_hex(sheet, frame, [f"{place}Col{part}" for part in "HSL"]) for place in _PLACES]
    return _corpus(sheet, frame, colours, is_target.to_numpy().argmax(1).tolist())


def _hex(sheet: Sheet, frame: pd.DataFrame, columns: list[str]) -> list[str]:
    hue, saturation, lightness = (
        sheet.numbers(frame[name], 0, top) / top for name, top in zip(columns, (360, 100, 100), strict=True)
    )
    colours = map(colorsys.hls_to_rgb, hue, lightness, saturation)
    return ["#" + bytes(round(255 * part) for part in colour).hex() for colour in colours]


def _corpus(sheet: Sheet, frame: pd.DataFrame, colours: list[list[str]], targets: list[int]) -> Corpus:
    numbers: dict[str, int] = {}
    rounds = [[numbers.setdefault(code, len(numbers)) for code in codes] for codes in zip(*colours, strict=True)]
    worlds = [(each[target], *each[:target], *each[target + 1 :]) for each, target in zip(rounds, targets, strict=True)]
    descriptions = frame.filter(["split", "condition"]).assign(text=frame["utterance"], worlds=worlds)
    is_split = "split" in frame and set(frame["split"]) == set(SPLITS)
    groups = frame.get("gameid") if is_split else who_spoke(frame, sheet.source)
    if groups is not None:
        descriptions["group"] = groups
    return Corpus(NAME, "colours", list(numbers), descriptions, by_people=True)
