"""Users' own corpora: a table, or JSON lines, of descriptions with their targets and any distractors."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pragmatics.corpora.corpus import Corpus, split_name
from pragmatics.corpora.spaces import HEX, SEPARATOR, attributes
from pragmatics.files.sheet import Sheet, column_key
from pragmatics.files.text import numbered_lines, parse_json, read_text

COLUMNS = ("description", "target")
Record = tuple[int, dict[str, Any], list[Any]]
"""A line number, its fields, and its referents with the target first."""


def read_table(sheet: Sheet) -> Corpus:
    """A referent's cell holds a hex code, or numbers or attributes joined by ``|``."""
    frame = sheet.table(COLUMNS, ["split", "condition"], others=True)
    sheet.require_filled(frame, ["target"])
    columns = ["target", *(name for name in frame if re.fullmatch(r"distractors?\d*", column_key(name)))]
    cells = {cell: [part.strip() for part in cell.split(SEPARATOR)] for name in columns for cell in frame[name] if cell}
    vectors = {
        cell: [sheet.parse(part) if part[-1:].isdigit() else None for part in parts] for cell, parts in cells.items()
    }
    # A few cells that are not numbers are mistakes in a corpus of vectors, and are reported as such.
    numeric = sum(None not in vector for vector in vectors.values()) > len(vectors) / 2

    def referent(cell: str, line: int) -> Any:
        if numeric:
            return (
                vectors[cell]
                if None not in vectors[cell]
                else [sheet.number(part, line, "feature") for part in cells[cell]]
            )
        return cell if cell.startswith("#") else cells[cell]

    records = zip(frame.index, frame.to_dict("records"), strict=True)
    return _corpus(
        sheet.path, ((line, row, [referent(row[name], line) for name in columns if row[name]]) for line, row in records)
    )


def read_lines(path: Path) -> Corpus:
    """Each line is an object with ``description`` and ``target``, and optionally a list ``distractors``."""

    def records() -> Iterator[Record]:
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
            yield line, fields, [fields["target"], *distractors]

    return _corpus(path, records())


def _kind(referent: Any) -> tuple[str, Any]:
    if isinstance(referent, str) and referent.startswith("#") and HEX.fullmatch(referent):
        return "colours", referent.lower()
    if (
        isinstance(referent, list)
        and referent
        and all(isinstance(part, int | float) and math.isfinite(part) for part in referent)
    ):
        return f"vectors of {len(referent)} numbers", tuple(map(float, referent))
    if isinstance(referent, list) and all(isinstance(part, str) for part in referent):
        return "attributes", attributes(referent)
    raise ValueError(f"{referent!r} is not a hex code, a list of finite numbers or a list of attributes.")


def _corpus(path: Path, records: Iterator[Record]) -> Corpus:
    numbers: dict[Any, int] = {}
    rows: list[dict[str, Any]] = []
    first_kind = ""
    for line, fields, referents in records:
        try:
            kinds, values = zip(*map(_kind, referents), strict=True)
            first_kind = first_kind or kinds[0]
            if other := set(kinds) - {first_kind}:
                raise ValueError(f"its referents are {other.pop()}, but the first row's are {first_kind}.")
            split = split_name(fields["split"]) if fields.get("split") else ""
            if rows and bool(split) != bool(rows[0]["split"]):
                raise ValueError("either every row has a split, or none has.")
        except ValueError as error:
            raise ValueError(f"{path}, row {line}: {error}") from None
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
    if rows and len({each["worlds"][0] for each in rows}) < 200:
        frame["group"] = range(len(rows))  # So few referents are a closed set, which every split should see.
    return Corpus(path.name, first_kind.partition(" ")[0], list(numbers), frame, min_count=2 if len(rows) > 2000 else 1)
