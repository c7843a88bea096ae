"""Tables as people and spreadsheets save them. Cells stay text until a reader asks for numbers."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from pragmatics.files.text import DataWarning, decode, read_bytes
from pragmatics.inference.labels import listing

MAX_BYTES = 2**29
MAX_WORKBOOK_BYTES = 2**31
"""Of a workbook's XML, once unpacked."""

Row = tuple[int, list[str]]
"""A line number and its cells."""

_ROWS_ABOVE_HEADER = 30
_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero", "vero", "waar"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"], 0.0),
}
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SURE_COMMA = re.compile(r"[-+]?\d*,\d+")
_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")


def column_key(name: str) -> str:
    """What two spellings of one header have in common."""
    return re.sub(r"[\s_.\-]", "", name).casefold()


class Sheet:
    """The rows of a CSV, TSV or ``.xlsx`` file that are not blank, with stray spaces and empty columns removed."""

    def __init__(self, path: str | Path) -> None:
        self.path, self.delimiter = Path(path), ""
        content = read_bytes(path, MAX_BYTES)
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or as CSV.")
        raw = self._workbook(content) if content.startswith(b"PK\x03\x04") else self._delimited(decode(content, path))
        self.rows: list[Row] = [(line, cells) for line, row in raw if any(cells := [_clean(cell) for cell in row])]
        if not self.rows:
            raise ValueError(f"{path} is empty.")
        width = max(len(cells) for _, cells in self.rows)
        used = [
            column for column in range(width) if any(len(cells) > column and cells[column] for _, cells in self.rows)
        ]
        if len(used) < width:
            self.rows = [(line, [cells[column] for column in used if column < len(cells)]) for line, cells in self.rows]

    def error(self, line: Any, cause: str) -> ValueError:
        """An error that names this file and a row of it."""
        return ValueError(f"{self.path}, row {line}: {cause}")

    def _delimited(self, text: str) -> Iterator[Row]:
        declared = re.match(r'"?sep=(.)"?[^\w\n]*(?=\n)', text)
        text = text[declared.end() :] if declared else text
        self.delimiter = declared[1] if declared else max("\t;,|", key=lambda each: _regularity(text, each))
        csv.field_size_limit(2**24)
        reader, line = csv.reader(io.StringIO(text), delimiter=self.delimiter, skipinitialspace=True), 1
        for row in reader:
            # A quote that is never closed would swallow the rows after it.
            if reader.line_num > line and any("\n" in cell for cell in row):
                own = (
                    text.split("\n", reader.line_num)[line - 1 : reader.line_num] if reader.line_num - line > 1 else []
                )
                if own and (
                    "".join(own).count('"') % 2
                    or all(each.count(self.delimiter) >= max(len(row) - 1, 1) for each in own)
                ):
                    raise self.error(line, "a quotation mark is opened and not closed in its own cell.")
            yield line, row
            line = reader.line_num + 1

    def _workbook(self, content: bytes) -> Iterator[Row]:
        import openpyxl

        try:
            if sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_WORKBOOK_BYTES:
                raise ValueError(f"unpacked, it exceeds the limit of {MAX_WORKBOOK_BYTES // 2**20:,} MB")
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, ValueError, OSError) as error:
            raise ValueError(f"{self.path} cannot be read as an .xlsx workbook: {error}.") from None
        for each in book.worksheets:
            each.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
        filled = [each for each in book.worksheets if any(cell is not None for row in each.values for cell in row)]
        if len(filled) > 1:
            names = listing(each.title for each in filled)
            warnings.warn(f"{self.path} has the sheets {names}. Only the first is read.", DataWarning, stacklevel=2)
        for line, row in enumerate(filled[0].values if filled else [], 1):
            yield line, [_cell_text(cell) for cell in row]

    def header(self, names: Sequence[str]) -> int | None:
        """The place in ``rows`` of the first that has all these column names."""
        wanted = set(map(column_key, names))
        found = (
            place
            for place, (_, cells) in enumerate(self.rows[:_ROWS_ABOVE_HEADER])
            if wanted <= set(map(column_key, cells))
        )
        return next(found, None)

    def table(
        self,
        required: Sequence[str],
        optional: Sequence[str] = (),
        renamed: Mapping[str, str] | None = None,
        others: bool = False,
    ) -> pd.DataFrame:
        """The named columns as text, indexed by line number.

        ``renamed`` maps a name to the one that this file has for it. With ``others``, the other columns are kept too.
        """
        taken = {column_key(theirs) for theirs in (renamed or {}).values()}
        names = [*required, *(name for name in optional if name in (renamed or {}) or column_key(name) not in taken)]
        own = {name: (renamed or {}).get(name, name) for name in names}
        needed = [own[name] for name in own if name in required or name in (renamed or {})]
        if (start := self.header(needed)) is None:
            keys = set(map(column_key, needed))
            found = max(
                self.rows[:_ROWS_ABOVE_HEADER], key=lambda row: (len(keys & set(map(column_key, row[1]))), len(row[1]))
            )[1]
            missing = [name for name in needed if column_key(name) not in map(column_key, found)]
            raise ValueError(f"{self.path} has no column {listing(missing)}. Its columns are: {listing(found, 40)}.")
        line, header = self.rows[start]
        body = [row for row in self.rows[start + 1 :] if row[1] != header]  # Joined files repeat their header.
        if not body:
            raise ValueError(f"{self.path} has a header, and no rows under it.")
        if all(len(cells) == len(header) + 1 and cells[0].isdigit() for _, cells in body) and len(
            {cells[0] for _, cells in body}
        ) == len(body):
            header = ["", *header]  # R's write.table gives its row names no header.
        while not header[-1]:
            header = header[:-1]
        for number, cells in body:
            if any(cells[len(header) :]):
                raise self.error(
                    number,
                    (
                        f"it has more cells than the header's {len(header)}. "
                        f"Quote any text that contains '{self.delimiter}'."
                    ),
                )
        keys_in_order, wanted = (
            list(map(column_key, header)),
            {column_key(theirs): ours for ours, theirs in own.items()},
        )
        columns = {}
        for place, key in enumerate(keys_in_order):
            if key in wanted and keys_in_order.count(key) > 1:
                raise self.error(line, f"the column '{header[place]}' appears twice.")
            if key in wanted or (others and key and header[place] not in own):
                columns[wanted.get(key, header[place])] = [
                    cells[place] if place < len(cells) else "" for _, cells in body
                ]
        return pd.DataFrame(columns, index=pd.Index([number for number, _ in body], name="row"), dtype=object)

    @cached_property
    def _decimal_commas(self) -> bool:
        cells = (cell for _, row in self.rows for cell in row)
        return any(_SURE_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) for cell in cells)

    def parse(self, cell: str) -> float | None:
        """The number or truth value in a cell, or None if it has none or is ambiguous."""
        text = cell.lower().replace("\u2212", "-")
        if text in _TRUTH:
            return _TRUTH[text]
        if _GROUPED.fullmatch(text):  # 1,234 may be a thousand or one. The rest of the file must settle it.
            if "," in text and not (self.delimiter == ";" or self._decimal_commas):
                return None
            if "." in text and self.delimiter == ";" and self._decimal_commas:
                return None
        scale, text = (0.01, text[:-1].strip()) if text.endswith("%") else (1.0, text)
        top, slash, bottom = text.replace(",", ".").partition("/")
        if not _PLAIN.fullmatch(top) or (slash and not (bottom.isdigit() and int(bottom))):
            return None
        value = float(top) / int(bottom or 1) * scale
        return value if math.isfinite(value) else None

    def number(self, cell: str, line: Any, what: str, least: float = -math.inf, most: float = math.inf) -> float:
        """The number in a cell, which must have one in this range."""
        value = self.parse(cell)
        if value is None and _GROUPED.fullmatch(cell):
            raise self.error(
                line,
                (
                    f"the {what} {cell!r} could be a decimal or thousands. "
                    "Write it without a thousands separator, or with four decimals."
                ),
            )
        if value is None:
            raise self.error(
                line, f"the {what} is {cell!r}, which is not a number." if cell else f"the {what} is empty."
            )
        if not least <= value <= most:
            limits = f"from {least:g} to {most:g}" if most < math.inf else f"at least {least:g}"
            raise self.error(line, f"the {what} is {cell}, and must be {limits}.")
        return value

    def numbers(
        self, column: pd.Series, least: float = -math.inf, most: float = math.inf, whole: bool = False
    ) -> pd.Series:
        """A column of :meth:`table` as numbers."""
        values = {
            cell: self.number(cell, line, str(column.name), least, most)
            for line, cell in column.drop_duplicates().items()
        }
        numbers = column.map(values).astype(float)
        if whole and (broken := numbers[numbers % 1 != 0]).size:
            raise self.error(broken.index[0], f"the {column.name} is {broken.iloc[0]}, and must be a whole number.")
        return numbers.astype(int) if whole else numbers

    def require_filled(self, frame: pd.DataFrame, names: Sequence[str]) -> None:
        """Refuse an empty cell in any of these columns."""
        for name in names:
            if (empty := frame.index[frame[name] == ""]).size:
                raise self.error(empty[0], f"the {name} is empty.")

    def require_labels(self, frame: pd.DataFrame, names: Sequence[str]) -> None:
        """Refuse an empty label in these columns, and point out one that looks like a slip for another."""
        self.require_filled(frame, names)
        for name in names:
            seen: dict[str, str] = {}
            for line, label in frame[name].drop_duplicates().items():
                first = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
                if first != label:
                    cause = f"the {name} {label!r} looks like {first!r}, but is taken as a label of its own."
                    warnings.warn(str(self.error(line, cause)), DataWarning, stacklevel=3)


def _regularity(text: str, delimiter: str) -> float:
    """The share of the first rows that this delimiter splits into the commonest number of cells, if that exceeds 1."""
    reader = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(row) for row in itertools.islice(reader, 200) if any(cell.strip() for cell in row))
    several = [(count, width) for width, count in widths.items() if width > 1]
    if not several:
        return 0.0
    # Decimal commas and commas in prose can be regular too, so a tab or semicolon that is in nearly every row wins.
    everywhere = delimiter in "\t;" and sum(count for count, _ in several) >= 0.9 * widths.total()
    return max(several)[0] / widths.total() + everywhere


def _clean(cell: str) -> str:
    return (cell if cell.isascii() else unicodedata.normalize("NFC", cell).translate(_INVISIBLE)).strip()


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def as_text(cell: Any) -> Any:
    """A cell that a spreadsheet will show as text, where it would otherwise run it as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip("'").startswith(("=", "+", "-", "@", "\t", "\r")) else cell
    )


def from_text(cell: str) -> str:
    """The inverse of :func:`as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell) != cell else cell
