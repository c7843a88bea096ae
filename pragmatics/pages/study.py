"""A static web experiment, on jsPsych, in which people judge speakers' descriptions."""

from __future__ import annotations

import random
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from pragmatics.agents.agent import Agent
from pragmatics.corpora.pairs import differences
from pragmatics.corpora.spaces import name_of
from pragmatics.errors import DataWarning, listing
from pragmatics.evaluation.experiments import choose_speakers, referent_numbers, speak, spread_as_asked
from pragmatics.files.sheet import Sheet
from pragmatics.games import Games
from pragmatics.pages.rendering import encoded, picture_in_run, render
from pragmatics.runs.run import Run
from pragmatics.runtime import distributed
from pragmatics.runtime.storage import new_folder, require_new_folder
from pragmatics.tables.cells import Cells

_CDN = "https://unpkg.com"
_LIBRARY = [
    ("jspsych", "8.3.0", "dist/index.browser.min.js", "jspsych.js"),
    ("@jspsych/plugin-html-button-response", "2.1.0", "dist/index.browser.min.js", "plugin-html-button-response.js"),
    ("jspsych", "8.3.0", "css/jspsych.css", "jspsych.css"),
]
"""Each file's npm package, version and path in it, and its name in jsPsych's release archive."""
ATTENTION_CHECKS = 2
_SPEAKERS, _GAMES = ("literal", "pragmatic"), 20
_OUTPUTS = ["speaker", "game", "utterance"]


def make_study(
    run: Run,
    out: str | Path,
    *,
    speakers: Sequence[str] | Mapping[str, Agent] = _SPEAKERS,
    games: int | Games = _GAMES,
    outputs: pd.DataFrame | str | Path | None = None,
    jspsych: str | Path | None = None,
    post_to: str | None = None,
    seed: int = 0,
) -> Path:
    """Write the experiment into the new folder ``out``, and return its ``index.html``.

    There is a list for each speaker. Every list has every game once, and the lists rotate the speakers over the games.

    Args:
        run: it supplies the referents.
        speakers: some of ``run.speakers`` by name, or your own.
        games: how many of the test games to use, or games over ``run.games.referents``.
        outputs: in place of ``speakers`` and ``games``, a table of any speakers' ``speaker``, ``game`` (the number of a
            test game) and ``utterance``, such as ``evaluate(per_game=True)`` returns.
        jspsych: a local copy to use instead of the CDN: an unpacked release, or a folder with ``node_modules``.
        post_to: an address to which the CSV is also posted.
    """
    out = Path(out)
    require_new_folder(out, "study")
    if post_to is not None and urlsplit(post_to).scheme not in ("http", "https") and not post_to.startswith("/"):
        raise ValueError(f"The address to post to must start with https://, http:// or /, unlike {post_to!r}.")
    local = None if jspsych is None else _local_copy(Path(jspsych))
    if outputs is None:
        chosen = _games(run, games)
        said = speak(run, chosen, choose_speakers(run, speakers), seed)
    else:
        if tuple(speakers) != _SPEAKERS or games != _GAMES:
            warnings.warn("outputs takes the place of speakers and games, which are not used.", stacklevel=2)
        chosen, said = _read_outputs(outputs, run)
    worlds = [[place for place in own if place >= 0] for own in chosen.worlds.tolist()]
    pictures = {place: picture_in_run(run, place) for place in sorted({place for own in worlds for place in own})}
    if missing := sum(picture is None for picture in pictures.values()):
        warnings.warn(f"{missing} referents have no picture, and are shown as text.", DataWarning, stacklevel=2)
    files = {"study.js": Path(__file__).with_name("study.js").read_bytes()}
    numbers, referents = run._stored_games["numbers"], {}
    for place, picture in pictures.items():
        referents[numbers[place]] = {"text": name_of(run.referents[place]).replace("|", ", ")}
        if picture is not None:
            kind, content = encoded(picture)
            referents[numbers[place]] = {"picture": f"stimuli/{numbers[place]}.{kind}"}
            files[referents[numbers[place]]["picture"]] = content
    items = [
        {
            "pair_id": game,
            "experiment": (chosen.conditions or [""] * len(chosen))[game] or "all",
            "worlds": [numbers[place] for place in own],
            "n_differences": min(differences(run.referents[own[0]], run.referents[each]) for each in own[1:])
            if run.kind == "attributes"
            else "",
            "captions": {name: utterances[game] for name, utterances in said.items()},
        }
        for game, own in enumerate(worlds)
    ]
    for file, (*_, name) in zip(local or (), _LIBRARY, strict=False):
        files[name] = file.read_bytes()
    addresses = [name if local else f"{_CDN}/{package}@{version}/{path}" for package, version, path, name in _LIBRARY]
    checks = [item["worlds"] for item in random.Random(seed).choices(items, k=ATTENTION_CHECKS)]
    study: dict[str, Any] = {
        "systems": list(said),
        "items": items,
        "referents": referents,
        "checks": checks,
        "postTo": post_to,
    }
    files["index.html"] = render("study.html", study=study, scripts=addresses[:2], style=addresses[2]).encode()
    distributed.once(lambda: _write(out, files))
    return out / "index.html"


def _write(out: Path, files: Mapping[str, bytes]) -> None:
    with new_folder(out, "study", "index.html") as scratch:
        (scratch / "stimuli").mkdir()
        for name, content in files.items():
            (scratch / name).write_bytes(content)


def _games(run: Run, games: int | Games) -> Games:
    if not isinstance(games, Games):
        return spread_as_asked(_pictured(run), games)
    if games.referents is not run.games.referents:
        raise ValueError("A study's games must be over run.games.referents, whose pictures the run knows.")
    return games


def _pictured(run: Run) -> Games:
    """The test games, or where only some referents have picture files, the games in which all do."""
    files = run._stored_games["pictures"]
    whole = [
        game
        for game, own in enumerate(run.games.worlds.tolist())
        if files and all(files[place] for place in own if place >= 0)
    ]
    return run.games[whole] if whole else run.games


def _local_copy(folder: Path) -> list[Path]:
    found = []
    for package, _, path, name in _LIBRARY:
        places = [root / package / path for root in (folder, folder / "node_modules", folder.parent)] + [
            folder / name,
            folder / "dist" / name,
        ]
        if not (file := next((each for each in places if each.is_file()), None)):
            raise FileNotFoundError(
                f"{folder} has no {name}. Name an unpacked jsPsych release, or a folder in which you ran: "
                f"npm install jspsych {_LIBRARY[1][0]}"
            )
        found.append(file)
    return found


def _read_outputs(outputs: pd.DataFrame | str | Path, run: Run) -> tuple[Games, dict[str, Sequence[str]]]:
    if not isinstance(outputs, pd.DataFrame):
        sheet = Sheet(outputs)
        outputs = sheet.table(_OUTPUTS, ["referents"])
        outputs["game"] = sheet.numbers(outputs["game"], 0, len(run.games) - 1, whole=True)
    outputs = Cells("The outputs").with_names(outputs, [*_OUTPUTS, "referents"])
    if missing := [name for name in _OUTPUTS if name not in outputs]:
        raise ValueError(f"The outputs have no column {listing(missing)}. Their columns are: {listing(outputs)}.")
    if (strays := outputs["game"][~outputs["game"].isin(range(len(run.games)))]).size:
        raise ValueError(
            f"Row {strays.index[0]} of the outputs has the game {strays.iloc[0]}. "
            f"It must be the number of a test game, from 0 to {len(run.games) - 1}."
        )
    if "referents" in outputs:
        _require_test_games(outputs, run)
    if (repeated := outputs[outputs.duplicated(["speaker", "game"])]).size:
        raise ValueError(f"Row {repeated.index[0]} of the outputs is a second utterance of that speaker for that game.")
    table = outputs.pivot(index="game", columns="speaker", values="utterance")[outputs["speaker"].unique()]
    if table.isna().any(axis=None):
        game = table.index[table.isna().any(axis=1)][0]
        silent = listing(table.columns[table.loc[game].isna()])
        raise ValueError(f"Every speaker needs an utterance for every game, but game {game} lacks one by {silent}.")
    if (empty := outputs.index[outputs["utterance"] == ""]).size:
        cause = f"{len(empty):,} utterances of the outputs are empty (first in row {empty[0]}), and are shown so."
        warnings.warn(cause, DataWarning, stacklevel=3)
    return run.games[table.index.tolist()], {str(name): table[name].tolist() for name in table}


def _require_test_games(outputs: pd.DataFrame, run: Run) -> None:
    """Refuse utterances about other referents than those that their ``game`` would show."""
    shown = referent_numbers(run, run.games)[outputs["game"].to_numpy(dtype=int)]
    for row, game, described, expected in zip(outputs.index, outputs["game"], outputs["referents"], shown, strict=True):
        if str(described) != expected:
            raise ValueError(
                f"Row {row} of the outputs describes the referents '{described}', but test game {game} has "
                f"'{expected}'. Give outputs for this run's test games. For a study of other games, "
                "give make_study those games and your speakers."
            )
