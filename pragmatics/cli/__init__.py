"""The ``pragmatics`` command: a thin layer over the Python API. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import typer

from pragmatics.cli import describe, neural, study, tabular
from pragmatics.cli.output import note

app = typer.Typer(
    help="Rational Speech Acts models, over lexica and neural networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_EXAMPLES: dict[Callable[..., None], str] = {
    neural.demo: "demo --picture games.png",
    tabular.predict: "predict lexicon.csv --depth 0-2 --alpha 2",
    tabular.compare: "compare trials.csv --games lexicon.csv --depths 0-2",
    neural.train: "train generated --out runs/quick --epochs 2 --no-baselines",
    neural.evaluate: "evaluate runs/scenes --speakers literal,pragmatic --games 100",
    describe.describe: 'describe "red circle:large|blue square:small" "red circle:large" --model runs/scenes',
}
for command, example in _EXAMPLES.items():
    app.command(epilog=f"Example: pragmatics {example}")(command)
app.add_typer(study.app, name="study")


def main() -> None:
    """Run a command.

    A fault in the input is one message and a non-zero exit. ``PRAGMATICS_DEBUG=1`` shows its traceback.
    """
    shown: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"warning: {message}")

    os.environ.setdefault("MPLBACKEND", "Agg")
    try:
        with warnings.catch_warnings(), _processes():
            warnings.showwarning = show
            app()
    except KeyboardInterrupt:
        sys.exit(130)
    except RuntimeError as error:
        if not isinstance(error.__cause__, KeyboardInterrupt):  # Python 3.11 wraps one that comes as a class is made.
            raise
        sys.exit(130)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("PRAGMATICS_DEBUG"):
            raise
        cause = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
        print(f"error: {cause or 'Out of memory.'}", file=sys.stderr)
        sys.exit(1)


def _processes() -> AbstractContextManager[None]:
    if "WORLD_SIZE" not in os.environ:
        return nullcontext()
    from pragmatics.runtime.distributed import process_group

    return process_group()
