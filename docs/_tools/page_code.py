"""Run the code of Markdown pages, and save its output in them: ``python docs/_tools/page_code.py docs/fitting.md``.

A page's blocks run in order, in an empty folder that has three generated pictures in ``photos/``.

- A ``python`` block is executed, and a ``console`` block runs its ``$ pragmatics`` lines.
- A block with a file name, such as ``csv trials.csv``, writes that file.
- A ``text output`` block right after code holds what that prints, and the tests compare the two.
- A ``text sample`` block is the same, but is not compared: training and MCMC differ a little between machines.
- A picture in ``figures/`` right after code, or after its output, is the figure that the code draws.
"""

from __future__ import annotations

import io
import re
import shlex
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import matplotlib.pyplot as plt
import pandas as pd

import pragmatics as rsa
from pragmatics.cli import main

BLOCK = re.compile(
    r"^```(?P<language>\w*) ?(?P<file>\S*)\n(?P<code>.*?)^```\n"
    r"(?:\n```text (?P<kind>output|sample)\n(?P<saved>.*?)^```\n)?"
    r"(?:\n!\[[^\n]*\]\((?P<figure>[./]*figures/[^)]+)\))?",
    re.S | re.M,
)
NUMBER = re.compile(r"(-?\d+\.\d+)")
SHOWN_WARNINGS = (rsa.FitWarning, rsa.DataWarning, rsa.PrecisionWarning)


@dataclass
class Result:
    """A block, and what it printed. Its figures stay open until the next block runs."""

    block: re.Match[str]
    printed: str

    @property
    def is_as_saved(self) -> bool:
        """Whether the page shows this output. A number may round the other way in its last digit."""
        saved, printed = (NUMBER.split(text) for text in (self.block["saved"], self.printed))
        if [words.split() for words in saved[::2]] != [words.split() for words in printed[::2]]:
            return False
        return all(
            abs(float(old) - float(new)) < 1.5 * 10 ** -len(old.partition(".")[2])
            for old, new in zip(saved[1::2], printed[1::2], strict=True)
        )


def run_page(page: Path) -> Iterator[Result]:
    text = page.read_text(encoding="utf-8")
    names: dict[str, Any] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), pd.option_context("display.width", 120):
        _write_photos()
        for block in BLOCK.finditer(text):
            plt.close("all")
            with redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(action="default"):
                warnings.showwarning = _show_warning
                _run_block(block, names, page)
            lines = printed.getvalue().strip("\n").splitlines()
            yield Result(block, "".join(f"{line.rstrip()}\n" for line in lines))
    plt.close("all")


def _write_photos() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pictures = rsa.write_generated_pictures(folder, 100)
        Path("photos").mkdir()
        for number, name in enumerate(["target", "other1", "other2"]):
            shutil.copy(pictures / f"scene_{number}.png", f"photos/{name}.jpg")


def _show_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    if issubclass(category, SHOWN_WARNINGS):
        print(f"{category.__name__}: {message}")


def _run_block(block: re.Match[str], names: dict[str, Any], page: Path) -> None:
    if block["language"] == "python":
        lines_above = block.string.count("\n", 0, block.start("code"))
        exec(compile("\n" * lines_above + block["code"], page, "exec"), names)
    elif block["language"] == "console":
        for command in re.findall(r"^\$ (pragmatics .*)", block["code"], re.M):
            _run_command(command)
    elif block["file"]:
        Path(block["file"]).write_text(block["code"], encoding="utf-8")


def _run_command(command: str) -> None:
    try:
        with patch.object(sys, "argv", shlex.split(command, comments=True)):
            main()
    except SystemExit as stopped:
        if stopped.code:
            raise RuntimeError(f"'{command}' ended with status {stopped.code}.") from None


def refresh(page: Path) -> None:
    """Rewrite the page's outputs and figures."""
    outputs = []
    for result in run_page(page):
        if result.block["kind"]:
            outputs.append((result.block.span("saved"), result.printed))
        elif result.printed and result.block["language"] == "python":
            print(f"{page.name} does not show this output:\n{result.printed}")
        if result.block["figure"]:
            plt.savefig(page.parent / result.block["figure"], dpi=100, bbox_inches="tight")
    text = page.read_text(encoding="utf-8")
    for (start, end), printed in reversed(outputs):
        text = text[:start] + printed + text[end:]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    plt.switch_backend("agg")
    for name in sys.argv[1:]:
        started = time.perf_counter()
        refresh(Path(name).resolve())
        print(f"{name}: {time.perf_counter() - started:.0f} s")
