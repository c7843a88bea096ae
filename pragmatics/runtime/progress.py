"""Progress bars, on standard error and only where a person can see them."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

Item = TypeVar("Item")
_display: ContextVar[Progress | None] = ContextVar("display", default=None)
_PATIENCE = 0.5  # An inner loop that ends within these seconds shows no bar.


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate over ``items`` with a bar. That of an inner loop stands below those of the outer ones."""
    if len(items) < 2 or os.environ.get("RANK", "0") != "0":
        yield from items
    elif (display := _display.get()) is not None:
        yield from _advancing(display, items, description, _PATIENCE)
    elif (console := Console(stderr=True)).is_terminal:
        with Progress(console=console, transient=True, redirect_stdout=False) as display:
            _display.set(display)
            try:
                yield from _advancing(display, items, description, 0.0)
            finally:
                _display.set(None)
    else:
        yield from items


def _advancing(display: Progress, items: Sequence[Item], description: str, patience: float) -> Iterator[Item]:
    shown_from = time.monotonic() + patience
    task = display.add_task(description, total=len(items), visible=not patience)
    try:
        for item in items:
            yield item
            display.update(task, advance=1, visible=time.monotonic() >= shown_from)
    finally:
        display.remove_task(task)
