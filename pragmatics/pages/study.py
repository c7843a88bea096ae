"""A static web experiment, on jsPsych, in which people judge speakers' descriptions."""

from __future__ import annotations

import random
import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd

from pragmatics.agents.agent import Agent
from pragmatics.corpora.pairs import differences
from pragmatics.corpora.spaces import name_of
from pragmatics.evaluation.experiments import choose_speakers, speak, spread
from pragmatics.files.sheet import Sheet, from_text
from pragmatics.files.text import DataWarning
from pragmatics.games import Games
from pragmatics.pages.rendering import encoded, picture_in_run, render
from pragmatics.runs.run import Run

_CDN = "https://unpkg.com"
_LIBRARY = [
    ("jspsych", "8.3.0", "dist/index.browser.min.js", "jspsych.js"),
    ("@jspsych/plugin-html-button-response", "2.1.0", "dist/index.browser.min.js", "plugin-html-button-response.js"),
    ("jspsych", "8.3.0", "css/jspsych.css", "jspsych.css"),
]
"""Each file's npm package, version and path in it, and its name in jsPsych's release archive."""
ATTENTION_CHECKS = 2


def make_study(
    run: Run,
    out: str | Path,
    *,
    speakers: Sequence[str] | Mapping[str, Agent] = ("literal", "pragmatic"),
    games: int | Games = 20,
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
            test game) and ``utterance``.
        jspsych: a local copy to use instead of the CDN: an unpacked release, or a folder with ``node_modules``.
        post_to: an address to which the CSV is also posted.
    """
    out = Path(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FileExistsError(f"{out} already exists. Name a new folder for the study.")
    if post_to is not None and urlsplit(post_to).scheme not in ("http", "https") and not post_to.startswith("/"):
        raise ValueError(f"The address to post to must start with https://, http:// or /, unlike {post_to!r}.")
    local = None if jspsych is None else _local_copy(Path(jspsych))
    if outputs is None:
        chosen = games if isinstance(games, Games) else spread(_pictured(run), games)
        said = speak(run, chosen, choose_speakers(run, speakers), seed)
    else:
        chosen, said = _read_outputs(outputs, run)
    if chosen.referents is not run.games.referents:
        raise ValueError("A study's games must be over run.games.referents, whose pictures the run knows.")
    worlds = [[place for place in own if place >= 0] for own in chosen.worlds.tolist()]
    pictures = {place: picture_in_run(run, place) for place in sorted({place for own in worlds for place in own})}
    if missing := sum(picture is None for picture in pictures.values()):
        warnings.warn(f"{missing} referents have no picture, and are shown as text.", DataWarning, stacklevel=2)
    (out / "stimuli").mkdir(parents=True)
    numbers, referents = run._stored_games["numbers"], {}
    for place, picture in pictures.items():
        referents[numbers[place]] = {"text": name_of(run.referents[place]).replace("|", ", ")}
        if picture is not None:
            kind, content = encoded(picture)
            referents[numbers[place]] = {"picture": f"stimuli/{numbers[place]}.{kind}"}
            (out / referents[numbers[place]]["picture"]).write_bytes(content)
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
        shutil.copyfile(file, out / name)
    shutil.copyfile(Path(__file__).with_name("study.js"), out / "study.js")
    addresses = [name if local else f"{_CDN}/{package}@{version}/{path}" for package, version, path, name in _LIBRARY]
    checks = [item["worlds"] for item in random.Random(seed).choices(items, k=ATTENTION_CHECKS)]
    study: dict[str, Any] = {
        "systems": list(said),
        "items": items,
        "referents": referents,
        "checks": checks,
        "postTo": post_to,
    }
    (out / "index.html").write_text(
        render("study.html", study=study, scripts=addresses[:2], style=addresses[2]), encoding="utf-8"
    )
    return out / "index.html"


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
        outputs = sheet.table(["speaker", "game", "utterance"]).map(from_text)
        outputs["game"] = sheet.numbers(outputs["game"], 0, len(run.games) - 1, whole=True)
    if (repeated := outputs[outputs.duplicated(["speaker", "game"])]).size:
        raise ValueError(f"Row {repeated.index[0]} of the outputs is a second utterance of that speaker for that game.")
    table = outputs.pivot(index="game", columns="speaker", values="utterance")[outputs["speaker"].unique()]
    if table.isna().any(axis=None):
        raise ValueError(
            "Every speaker needs an utterance for every game, "
            f"but game {table.index[table.isna().any(axis=1)][0]} lacks one."
        )
    return run.games[table.index.tolist()], {str(name): table[name].tolist() for name in table}
