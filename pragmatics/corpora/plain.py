"""Users' own corpora: a table, or JSON lines, of descriptions with their targets and any distractors."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from pragmatics.corpora.corpus import SPLITS, Corpus, group_columns, split_name, who_spoke
from pragmatics.corpora.kind import Json, Referent
from pragmatics.corpora.notation import HEX, SEPARATOR, attributes
from pragmatics.errors import DataWarning
from pragmatics.files.sheet import Sheet
from pragmatics.files.text import numbered_lines, parse_json, read_text
from pragmatics.tables.cells import Cells, column_key

COLUMNS = ("description", "target")
Row = tuple[int, dict[str, Json], list[Json]]
"""A line number, its fields, and its referents with the target first."""


def read_table(sheet: Sheet) -> Corpus:
    """A referent's cell holds a hex code, or numbers or attributes joined by ``|``."""
    frame = sheet.table(COLUMNS, ["split", "condition"], others=True)
    sheet.require_filled(frame, ["target"])
    sheet.report_counts(frame)
    columns = ["target", *_distractor_columns(frame.columns)]
    cells = {cell: [part.strip() for part in cell.split(SEPARATOR)] for name in columns for cell in frame[name] if cell}
    vectors = {
        cell: [sheet.parse(part) if part[-1:].isdigit() else None for part in parts] for cell, parts in cells.items()
    }
    # A few cells that are not numbers are mistakes in a corpus of vectors, and are reported as such.
    numeric = sum(None not in vector for vector in vectors.values()) > len(vectors) / 2

    def referent(cell: str, line: int) -> Json:
        if not numeric:
            return cell if cell.startswith("#") else cells[cell]
        if None in vectors[cell]:
            return [sheet.number(part, line, "feature") for part in cells[cell]]
        return vectors[cell]

    records = zip(frame.index, frame.to_dict("records"), strict=True)
    rows = ((line, row, [referent(row[name], line) for name in columns if row[name]]) for line, row in records)
    return _corpus(sheet.source, sheet.path.name, rows)


def _distractor_columns(names: Iterable[str]) -> list[str]:
    """In the order of their numbers or letters, wherever they stand."""
    keys = {name: column_key(name) for name in names if re.fullmatch(r"distractors?(\d*|[a-z])", column_key(name))}
    return sorted(keys, key=lambda name: (len(keys[name]), keys[name]))


def read_lines(path: Path) -> Corpus:
    """Each line is an object with ``description`` and ``target``, and optionally a list ``distractors``."""

    def records() -> Iterator[Row]:
        for line, text in numbered_lines(read_text(path)):
            record = parse_json(text, path, line)
            fields = {column_key(name): value for name, value in record.items()} if isinstance(record, dict) else {}
            distractors = fields.get("distractors") or []
            if (
                not isinstance(fields.get("description"), str)
                or "target" not in fields
                or not isinstance(distractors, list)
            ):
                raise ValueError(
                    f"{path}, row {line}: it needs a text 'description' and a 'target', "
                    "and any 'distractors' as a list."
                )
            single = [fields[name] for name in _distractor_columns(fields) if name != "distractors" and fields[name]]
            yield line, fields, [fields["target"], *distractors, *single]

    corpus = _corpus(str(path), path.name, records())
    if corpus.kind == "attributes" and all(map(_is_number, set().union(*corpus.referents))):
        cause = "its numbers are in quotation marks, so they are read as attributes. For vectors, remove the marks."
        warnings.warn(f"{path}: {cause}", DataWarning, stacklevel=4)
    return corpus


def _is_finite(part: Json) -> bool:
    return isinstance(part, int | float) and math.isfinite(part)


def _is_number(text: str) -> bool:
    return text[-1:].isdigit() and Cells("").parse(text, most=1) is not None


def _recognised(referent: Json) -> tuple[str, Referent]:
    """What a referent is, in words that begin with the name of its kind, and its standard form."""
    if isinstance(referent, str) and referent.startswith("#") and HEX.fullmatch(referent):
        return "colours", referent.lower()
    if isinstance(referent, list) and referent and all(map(_is_finite, referent)):
        return f"vectors of {len(referent)} numbers", tuple(map(float, referent))
    if isinstance(referent, list) and all(isinstance(part, str) for part in referent):
        return "attributes", attributes(referent)
    raise ValueError(f"{referent!r} is not a hex code, a list of finite numbers or a list of attributes.")


def _corpus(source: str, name: str, records: Iterator[Row]) -> Corpus:
    numbers: dict[Referent, int] = {}
    rows: list[dict[str, Json]] = []
    speakers: dict[int, dict[str, str]] = {}
    first_kind, speaker_columns = "", None
    for line, fields, referents in records:
        try:
            kinds, values = zip(*map(_recognised, referents), strict=True)
            first_kind = first_kind or kinds[0]
            if other := set(kinds) - {first_kind}:
                raise ValueError(f"its referents are {other.pop()}, but the first row's are {first_kind}.")
            split = split_name(fields["split"]) if fields.get("split") else ""
            if rows and bool(split) != bool(rows[0]["split"]):
                raise ValueError("either every row has a split, or none has.")
        except ValueError as error:
            raise ValueError(f"{source}, row {line}: {error}") from None
        speaker_columns = group_columns(fields) if speaker_columns is None else speaker_columns
        speakers[line] = {each: "" if fields.get(each) is None else str(fields[each]) for each in speaker_columns}
        worlds = tuple(numbers.setdefault(value, len(numbers)) for value in values)
        rows.append(
            {
                "text": fields["description"],
                "worlds": worlds,
                "split": split,
                "condition": str(fields.get("condition") or ""),
            }
        )
    frame = pd.DataFrame(rows)
    must_split = bool(rows) and set(frame["split"]) != set(SPLITS)
    groups = who_spoke(pd.DataFrame(list(speakers.values()), list(speakers)), source) if must_split else None
    if groups is not None:
        frame["group"] = groups.to_numpy()
    elif rows and len({each["worlds"][0] for each in rows}) < 200:
        frame["group"] = range(len(rows))  # So few referents are a closed set, which every split should see.
    return Corpus(name, first_kind.partition(" ")[0], list(numbers), frame, min_count=2 if len(rows) > 2000 else 1)
