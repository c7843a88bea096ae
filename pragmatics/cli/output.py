"""Printing a table for people, or as CSV or JSON with nothing else on standard output."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Any

from pragmatics.cli.options import Format

if TYPE_CHECKING:
    import pandas as pd

_CAPTIONS = ("judge", "data")


def note(message: str) -> None:
    """Tell the person something, on standard error."""
    if os.environ.get("RANK", "0") == "0":
        print(message, file=sys.stderr)


def show(frame: pd.DataFrame, form: Format, free_text: bool = True) -> None:
    """Print ``frame``. In CSV, ``free_text`` that a spreadsheet would run as a formula gets a leading apostrophe."""
    from pragmatics.files.sheet import as_text

    if os.environ.get("RANK", "0") != "0":
        return
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace") if form is Format.table else sys.stdout.reconfigure(encoding="utf-8")
    if form is Format.csv:
        (frame.map(as_text) if free_text else frame).to_csv(sys.stdout, index=False, lineterminator="\n")
    elif form is Format.json:
        print(
            json.dumps(
                frame.astype(object).where(frame.notna(), None).to_dict("records"), ensure_ascii=False, default=str
            )
        )
    else:
        _for_people(frame)


def _cell(value: Any, column: str) -> str:
    if not isinstance(value, float):
        return str(value)
    if value != value:
        return ""
    if column == "p_value":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return f"{value:.1f}" if abs(value) >= 100 else f"{value:.3f}"


def _for_people(frame: pd.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    captions = [name for name in _CAPTIONS if name in frame and frame[name].nunique() == 1]
    body, table = (
        frame.drop(columns=captions),
        Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True),
    )
    for name in body:
        table.add_column(Text(str(name)), justify="right" if body[name].dtype.kind in "iuf" else "left")
    for row in body.itertuples(index=False):
        table.add_row(*(Text(_cell(value, name)) for name, value in zip(body, row, strict=True)))
    console = Console(width=10_000)  # A narrow terminal may wrap a line, but no digit is cut off.
    console.print(table)
    for name in captions:
        console.print(Text(f"{name}: {frame[name].iloc[0]}", style="dim"))
