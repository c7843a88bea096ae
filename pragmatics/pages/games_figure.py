"""A figure of some games, with what each speaker said."""

from __future__ import annotations

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from pragmatics.games import Games
from pragmatics.inference.drawing import plain
from pragmatics.pages.rendering import picture_in_run
from pragmatics.runs.run import Run


def draw_games(run: Run, games: Games, played: pd.DataFrame) -> Figure:
    """Each game's target and first distractor, above the rows of ``evaluate(..., per_game=True)`` for it."""
    rows = -(-len(games) // 3)
    figure = Figure(figsize=(11, 2.75 * rows + 0.4), layout="constrained")
    figure.suptitle(
        f"{run.data.capitalize()}. A model judges: \u2713 it picked the target, \u2717 it did not.", fontsize=11
    )
    for game, panel in enumerate(figure.subfigures(rows, 3, squeeze=False, wspace=0.06).flat[: len(games)]):
        axes = panel.subplot_mosaic([["target", "distractor"], ["said", "said"]], height_ratios=[3, 1.1])
        for name, place in zip(("target", "distractor"), games.worlds[game].tolist(), strict=False):
            axes[name].imshow(picture_in_run(run, place))
            axes[name].set(xticks=[], yticks=[], title=f"{game + 1}: {name}" if name == "target" else name)
        axes["target"].spines[:].set(color="tab:blue", linewidth=3)
        axes["said"].axis("off")
        for line, row in enumerate(played[played["game"] == game].itertuples()):
            mark, colour = ("\u2713", "#17692e") if row.correct else ("\u2717", "#b3261e")
            text = textwrap.shorten(f"{mark} {row.speaker}: {plain(row.utterance)}", 52, placeholder="...")
            axes["said"].text(0, 0.95 - 0.42 * line, text, color=colour, va="top", fontsize=9.5, in_layout=False)
    return figure
