"""Lexica, games, priors, costs and trials."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pragmatics.files.sheet import Row, Sheet, column_key
from pragmatics.inference.labels import listing, unknown
from pragmatics.lexicon import Lexicon

MAX_LEXICON_CELLS = 25_000_000
_LABEL_COLUMNS = ("utterance", "word", "world", "label")
_VALUE_COLUMNS = ("value", "prior", "cost", "probability", "weight")
_LONG = ("utterance", "world", "value")
_TRIALS = ("game", "role", "given", "choice", "count", "participant", "response", "trial")


def read_lexicon(path: str | Path, columns: Mapping[str, str] | None = None) -> Lexicon:
    """A lexicon with utterances in rows and worlds in columns, or the long form ``[game,] utterance, world, value``.

    Values run from 0 to 1. In the long form, a pair without a row is false. ``columns`` maps those names to the file's.
    """
    sheet = Sheet(path)
    if columns or sheet.header(_LONG[:2]) is not None:
        frame = sheet.table(_LONG, ["game"], columns)
        keys = [name for name in ("game", "utterance", "world") if name in frame]
        sheet.require_labels(frame, keys)
        if (repeated := frame[frame.duplicated(keys)]).size:
            raise sheet.error(repeated.index[0], f"{listing(repeated[keys].iloc[0])} already has a value.")
        return Lexicon(frame[keys].assign(value=sheet.numbers(frame["value"], 0, 1)))
    (line, header), *body = _labels_first(sheet, _without_row_numbers(sheet, _without_titles(sheet)))
    worlds = header[1:]
    if not body or not worlds:
        raise ValueError(f"{path} needs a header with the worlds, and a row for each utterance.")
    if len(body) * len(worlds) > MAX_LEXICON_CELLS:
        raise ValueError(f"{path} has {len(body):,} x {len(worlds):,} cells, and the limit is {MAX_LEXICON_CELLS:,}.")
    if "" in worlds:
        raise sheet.error(line, f"column {worlds.index('') + 2} has no world in the header.")
    if repeated_worlds := [world for world, count in Counter(worlds).items() if count > 1]:
        raise sheet.error(line, f"the world {repeated_worlds[0]!r} appears twice.")
    _check_labels(sheet, body, "utterance")
    values, known = np.empty((len(body), len(worlds))), dict[str, float]()
    for place, (line, cells) in enumerate(body):
        if any(cells[len(header) :]):
            raise sheet.error(line, f"it has more values than there are worlds ({len(worlds)}).")
        row = (cells[1:] + [""] * len(worlds))[: len(worlds)]
        for world, cell in zip(worlds, row, strict=True):
            if cell not in known:
                known[cell] = sheet.number(cell, line, f"value of {cells[0]!r} for {world!r}", 0, 1)
        values[place] = [known[cell] for cell in row]
    return Lexicon(values, [cells[0] for _, cells in body], worlds)


def read_values(path: str | Path, labels: Collection[str] | None = None) -> dict[str, float]:
    """A prior or costs: two columns, label and value, with or without a header. ``labels`` are the valid ones."""
    sheet = Sheet(path)
    rows = _labels_first(sheet, _without_row_numbers(sheet, _without_titles(sheet, labels or ())))
    named = [place for place, name in enumerate(rows[0][1]) if place and column_key(name) in _VALUE_COLUMNS]
    if len(named) == 1:  # With a header that says which is the value, other columns do no harm.
        rows = [(line, [cells[0], *cells[named[0] : named[0] + 1]]) for line, cells in rows]
    label, value = [*rows[0][1], ""][:2]
    word = (
        value.lower() not in ("", "nan", "na", "inf")
        and not re.match(r"[-+.,]?\d", value)
        and sheet.parse(value) is None
    )
    if word and label not in (labels or ()):
        rows = rows[1:]
    if not rows:
        raise ValueError(f"{path} has no rows of a label and a value.")
    _check_labels(sheet, rows, "label")
    for line, cells in rows:
        if any(cells[2:]):
            raise sheet.error(line, "it has more than two cells. This file needs two columns: label and value.")
        if labels is not None and cells[0] not in labels:
            raise sheet.error(line, str(unknown("label", cells[0], labels)))
    return {cells[0]: sheet.number("".join(cells[1:2]), line, f"value of {cells[0]!r}") for line, cells in rows}


def read_trials(path: str | Path, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """A trial file, for :func:`fit`, indexed by its row numbers. ``columns`` maps our column names to the file's.

    Labels stay text, and further columns are kept.
    """
    for name in columns or {}:
        if name not in _TRIALS:
            raise unknown("column of a trial file", name, _TRIALS)
    sheet = Sheet(path)
    frame = sheet.table(["choice"], [name for name in _TRIALS if name != "choice"], columns, others=True)
    if "count" in frame:
        frame["count"] = sheet.numbers(frame["count"], least=0)
    if "response" in frame:
        # Only some response models use it, so a cell that is not a number is left for them to report.
        frame["response"] = frame["response"].map(
            lambda cell: cell if (number := sheet.parse(cell)) is None else number
        )
    frame.attrs["source"] = str(path)
    return frame


def as_trials(trials: pd.DataFrame | str | Path) -> pd.DataFrame:
    """Trials from a table or a file."""
    return trials if isinstance(trials, pd.DataFrame) else read_trials(trials)


def _without_titles(sheet: Sheet, labels: Collection[str] = ()) -> list[Row]:
    """The rows from the header on. A title has few cells, and starts in the first column."""
    rows = sheet.rows
    width = Counter(
        max(place for place, cell in enumerate(cells) if cell) + 1 for _, cells in reversed(rows)
    ).most_common(1)[0][0]
    for place, (line, cells) in enumerate(rows):
        filled, following = sum(map(bool, cells)), rows[place + 1][1] if place + 1 < len(rows) else [""]
        numeric = (
            bool(following[0])
            and column_key(following[0]) != "utterance"
            and all(sheet.parse(cell) is not None for cell in following[1:])
        )
        if width > 2 and filled == len(cells) == width - 1 and numeric:
            return [(line, ["", *cells]), *rows[place + 1 :]]  # R's write.table gives its row names no header.
        title = filled <= max(1, (width - 1) // 2) or len(cells) < width or cells[0].startswith("#")
        # With two columns, a lone cell directly above the values may be a label that has lost its value.
        unsure = width == len(cells) == 2 and numeric and rows[place + 1][0] == line + 1 and " " not in cells[0]
        if not cells[0] or cells[0] in labels or unsure or not title:
            return rows[place:]
    raise ValueError(f"{sheet.path} has no table: no row has two or more columns.")


def _without_row_numbers(sheet: Sheet, rows: Sequence[Row]) -> Sequence[Row]:
    """Without a first column of row numbers, as R and pandas write, if the labels follow it."""
    (_, header), body = rows[0], rows[1:]
    if (
        len(header) < 3
        or header[0] not in ("", "X", "...1", "Unnamed: 0")
        or not all(cells[0].isdigit() for _, cells in body)
    ):
        return rows
    named = column_key(header[1]) in _LABEL_COLUMNS
    if named or any(len(cells) > 1 and cells[1] and sheet.parse(cells[1]) is None for _, cells in body):
        return [(line, cells[1:]) for line, cells in rows]
    return rows


def _labels_first(sheet: Sheet, rows: Sequence[Row]) -> Sequence[Row]:
    """With the column of labels moved to the front, if the header names it and it holds text."""
    header = [column_key(name) for name in rows[0][1]]
    place = next((place for place, name in enumerate(header) if name in _LABEL_COLUMNS), 0)
    if not place or all(sheet.parse("".join(cells[place : place + 1])) is not None for _, cells in rows[1:]):
        return rows
    return [(line, [*cells[place : place + 1], *cells[:place], *cells[place + 1 :]]) for line, cells in rows]


def _check_labels(sheet: Sheet, rows: Sequence[Row], kind: str) -> None:
    seen: dict[str, int] = {}
    for line, cells in rows:
        if not cells[0]:
            raise sheet.error(line, f"the {kind} is empty.")
        if seen.setdefault(cells[0], line) != line:
            raise sheet.error(line, f"the {kind} {cells[0]!r} already has a row ({seen[cells[0]]}).")
