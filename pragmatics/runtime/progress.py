"""Progress bars, on standard error and only where a person can see them."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

Item = TypeVar("Item")
_display: ContextVar[Progress | None] = ContextVar("display", default=None)
_PATIENCE = 0.5  # An inner loop that ends within these seconds shows no bar.


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate over ``items`` with a bar. That of an inner loop stands below those of the outer ones."""
    if len(items) < 2:
        yield from items
        return
    patience = 0.0 if _display.get() is None else _PATIENCE
    with _showing() as display:
        yield from items if display is None else _advancing(display, items, description, patience)


@contextmanager
def working(description: str) -> Iterator[None]:
    """A moving bar, for work of unknown length."""
    with _showing() as display, ExitStack() as stack:
        if display is not None:
            stack.callback(display.remove_task, display.add_task(description, total=None))
        yield


@contextmanager
def _showing() -> Iterator[Progress | None]:
    """The display that is open, or a new one. There is none where nobody would see it."""
    console = Console(stderr=True)
    if _display.get() is not None or not console.is_terminal or os.environ.get("RANK", "0") != "0":
        yield _display.get()
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as display:
        _display.set(display)
        try:
            yield display
        finally:
            _display.set(None)


def _advancing(display: Progress, items: Sequence[Item], description: str, patience: float) -> Iterator[Item]:
    shown_from = time.monotonic() + patience
    task = display.add_task(description, total=len(items), visible=not patience)
    try:
        for item in items:
            yield item
            display.update(task, advance=1, visible=time.monotonic() >= shown_from)
    finally:
        display.remove_task(task)
