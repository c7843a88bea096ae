"""Progress bars, on standard error and only where a person can see them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

Item = TypeVar("Item")
_showing: ContextVar[bool] = ContextVar("showing", default=False)


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate over ``items`` with a bar, unless an outer loop already shows one."""
    console = Console(stderr=True)
    if len(items) < 2 or _showing.get() or not console.is_terminal or os.environ.get("RANK", "0") != "0":
        yield from items
        return
    _showing.set(True)
    try:
        with Progress(console=console, transient=True, redirect_stdout=False) as progress:
            yield from progress.track(items, description=description)
    finally:
        _showing.set(False)
