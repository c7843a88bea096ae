"""One self-contained page that explains a step-by-step speaker's caption."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from pragmatics.corpora.built_in_kinds import Pictures
from pragmatics.corpora.kind import Json, Kind, Referent, text_of
from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.descriptions import Description, origin_of
from pragmatics.inference.stepwise.trace import END_MARK
from pragmatics.pages.rendering import data_url, render
from pragmatics.runtime.storage import atomic, require_replaceable

_WIDTH, _HEIGHT = 900, 200
_LETTER_WIDTH = 7
_HEADING = b"<h1>Why the pragmatic speaker said what it said</h1>"


def require_room_for_report(path: Path) -> None:
    """Refuse any existing file but an earlier report."""
    require_replaceable(path, "report", lambda content: content.startswith(b"<!doctype html>") and _HEADING in content)


def write_report(path: str | Path, pragmatic: Description, literal: Description | str) -> Path:
    """Write the referents, both captions, what pragmatics changed at each symbol, and the listener's belief.

    An earlier report at ``path`` is replaced, and any other file there is refused.
    """
    require_room_for_report(Path(path))
    trace = pragmatic.trace()
    origin = origin_of(pragmatic)
    games, proposal = origin.games, Anatomy(origin.speaker).proposal
    kind = proposal.features if isinstance(proposal.features, Kind) else None
    if kind is None and proposal.traits.sees:
        kind = Pictures()
    referents = [games.referents[number] for number in games.worlds[0].tolist()]
    beliefs = trace.filter(regex=r"^listener_\d+$").to_numpy().T.tolist()
    worlds = [
        _shown(referent, kind) | {"belief": belief[-1], "points": _curve(1 / len(referents), belief)}
        for referent, belief in zip(referents, beliefs, strict=True)
    ]
    steps = [
        row
        | {
            "symbol": "\u220e" if row["symbol"] == END_MARK else row["symbol"],
            "x": _WIDTH * (place + 1) / len(trace),
            "shade": round(0.85 * math.tanh(abs(row["shift"]) / 2), 3),
        }
        for place, row in enumerate(trace.to_dict("records"))
    ]
    longest_label = _LETTER_WIDTH * max(len(step["symbol"]) for step in steps)
    tilted = longest_label > _WIDTH / len(steps)
    page = render(
        "report.html",
        literal=str(literal),
        pragmatic=str(pragmatic),
        worlds=worlds,
        steps=steps,
        width=_WIDTH,
        height=_HEIGHT,
        tilted=tilted,
        room_for_labels=40 + round(0.65 * longest_label) if tilted else 40,
    )
    with atomic(Path(path)) as file:
        file.write(page.encode())
    return Path(path)


def _shown(referent: Referent, kind: Kind | None) -> dict[str, Json]:
    if kind is None:
        return {"name": text_of(referent), "picture": None}
    text, picture = kind.text(referent), kind.picture(referent)
    return {"name": Path(text).name if kind.captioned else text, "picture": data_url(picture) if picture else None}


def _curve(prior: float, beliefs: Sequence[float]) -> str:
    """The points of the line of a world's probability, before the first symbol and after each."""
    points = [(_WIDTH * step / len(beliefs), _HEIGHT * (1 - each)) for step, each in enumerate([prior, *beliefs])]
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
