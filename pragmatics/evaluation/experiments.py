"""The experiments of both papers, on a run's test games."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pragmatics.agents.agent import Agent
from pragmatics.agents.listeners import LiteralListener
from pragmatics.agents.speakers import Speaker, reasoning_speaker
from pragmatics.corpora.pairs import differences
from pragmatics.corpora.spaces import name_of, objects
from pragmatics.errors import DataWarning, listing, unknown
from pragmatics.evaluation.judging import Referee
from pragmatics.evaluation.statistics import accuracy
from pragmatics.files.sheet import Sheet
from pragmatics.games import Games
from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.sampled import Sampled
from pragmatics.inference.stepwise.methods import SMC, Beam
from pragmatics.inference.stepwise.rule import BELIEFS
from pragmatics.runs.run import PAPER_SETTINGS, Run
from pragmatics.runs.tuning import stepwise_speaker
from pragmatics.tables.labels import GAME, Labels
from pragmatics.tables.table import Table
from pragmatics.tables.values import Values

SAMPLES = (1, 10, 100, 1000)
LAMBDAS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
_DEFAULT_GAMES = {"samples": 1000, "lambda": 2000, "contexts": 4, "variants": 200, "novelty": 200, "compute": 100}


def evaluate(
    run: Run,
    experiment: str = "speakers",
    *,
    speakers: Sequence[str] | Mapping[str, Agent] | None = None,
    games: int | Games | None = None,
    second_judge: bool = True,
    per_game: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Score speakers by the run's judge. docs/neural.md explains each experiment and column.

    Args:
        experiment: ``"speakers"``, ``"samples"``, ``"lambda"``, ``"differences"`` or ``"contexts"``; and for pictures
            ``"variants"``, ``"novelty"`` or ``"compute"``.
        speakers: some of ``run.speakers`` by name, or your own. The first is the baseline of the paired test.
        games: your own games, or how many of the test games to use, evenly spread. By default ``"speakers"`` and
            ``"differences"`` use all, and the other experiments fewer.
        second_judge: for pictures, also match each caption to people's captions.
        per_game: return each utterance and its outcome instead of the summary. Its ``game`` is the number of the test
            game, or the place in your own ``games``, and ``referents`` has their numbers with the target first.
    """
    if experiment not in EXPERIMENTS:
        raise unknown("experiment", experiment, EXPERIMENTS)
    if experiment in ("variants", "novelty", "compute") and run.kind != "pictures":
        raise ValueError(f"The experiment '{experiment}' is for a run on pictures.")
    if speakers is not None and experiment not in ("speakers", "differences", "contexts"):
        raise ValueError(f"The experiment '{experiment}' has its own speakers.")
    if per_game and experiment == "novelty":
        warnings.warn("per_game has no effect on the experiment 'novelty', which gives only a summary.", stacklevel=2)
    if isinstance(games, Games):
        numbers, chosen = np.arange(len(games)), games
    else:
        _warn_if_fewer(run.games, games)
        numbers = _spread_numbers(run.games, _DEFAULT_GAMES.get(experiment) if games is None else games)
        chosen = run.games[numbers]
    referee = Referee(run, chosen, second_judge and experiment not in ("contexts", "novelty"))
    named = None if speakers is None else choose_speakers(run, speakers)
    outcomes, keys = EXPERIMENTS[experiment](referee, named, seed)
    if keys is None:
        return outcomes.assign(judge=run._judge_name, data=run.data)
    if not per_game:
        return referee.summarise(outcomes, outcomes["speaker"].iloc[0], keys)
    places = outcomes["game"].to_numpy()
    return outcomes.assign(game=numbers[places], referents=referent_numbers(run, chosen)[places])


def referent_numbers(run: Run, games: Games) -> np.ndarray:
    """For each game, the corpus's numbers of its referents, joined by ``|``. Referents of your own have none."""
    if games.referents is not run.games.referents and games.referents is not run.referents:
        return np.full(len(games), "")
    numbers = run._stored_games["numbers"]
    return np.array(["|".join(str(numbers[place]) for place in own if place >= 0) for own in games.worlds.tolist()])


def spread(games: Games, count: int | None) -> Games:
    """``count`` of the games, from all through the list."""
    return games[_spread_numbers(games, count)]


def spread_as_asked(games: Games, count: int | None) -> Games:
    """:func:`spread`, for a ``count`` that the user gave, who is told if there are fewer."""
    _warn_if_fewer(games, count)
    return spread(games, count)


def _spread_numbers(games: Games, count: int | None) -> np.ndarray:
    """One from each stretch of the list, so that no position is favoured."""
    if count is not None and count < 1:
        raise ValueError(f"The number of games must be at least 1, not {count}.")
    if count is None or count >= len(games):
        return np.arange(len(games))
    edges = np.linspace(0, len(games), count + 1).astype(int)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _warn_if_fewer(games: Games, count: int | None) -> None:
    if count is not None and count > len(games):
        warnings.warn(f"There are {len(games):,} games, not {count:,}. All are used.", DataWarning, stacklevel=4)


def choose_speakers(run: Run, speakers: Sequence[str] | Mapping[str, Agent]) -> dict[str, Agent]:
    """Speakers by name."""
    if isinstance(speakers, str) or not speakers:
        raise ValueError(f"speakers must be a list of one or more names, such as ['literal'], not {speakers!r}.")
    if isinstance(speakers, Mapping):
        return dict(speakers)
    if strangers := [name for name in speakers if name not in run.speakers]:
        raise unknown("speaker", strangers[0], run.speakers)
    return {name: run.speakers[name] for name in speakers}


def read_pairs(path: str | Path, run: Run) -> Games:
    """Games from a table of ``target_scene`` and ``distractor_scene`` numbers, with any ``experiment`` as the
    condition.
    """
    sheet = Sheet(path)
    frame = sheet.table(["target_scene", "distractor_scene"], ["experiment"])
    places = {number: place for place, number in enumerate(run._stored_games["numbers"])}
    worlds = pd.concat(
        [sheet.numbers(frame[name], 0, whole=True).map(places) for name in ("target_scene", "distractor_scene")], axis=1
    ).dropna()
    if worlds.empty:
        raise ValueError(f"No pair in {path} is of two test referents of this run.")
    if skipped := len(frame) - len(worlds):
        warnings.warn(
            f"{path}: {skipped:,} pairs are outside the test split, where the judge has trained, and were skipped.",
            DataWarning,
            stacklevel=2,
        )
    return Games(
        run.games.referents,
        worlds.to_numpy(dtype=int),
        frame["experiment"][worlds.index] if "experiment" in frame else None,
    )


def choose_by_lambda(candidates: pd.DataFrame, lam: float) -> pd.DataFrame:
    """The row of each ``game`` that the reasoning speaker picks, given its ``speaker_score`` and ``listener_score``."""
    for column in ("game", "speaker_score", "listener_score"):
        if column not in candidates:
            raise ValueError(f"The candidates have no column '{column}'. Their columns are: {listing(candidates)}.")
        if (empty := candidates.index[candidates[column].isna()]).size:
            raise ValueError(f"Row {empty[0]} of the candidates has no {column}. Fill it in, or drop the row.")
    game, slot = candidates["game"].factorize()[0], candidates.groupby("game").cumcount().to_numpy()
    rows = np.full((game.max() + 1, slot.max() + 1), -1)
    rows[game, slot] = np.arange(len(candidates))
    axes = {GAME: Labels(range(rows.shape[0])), "utterance": Labels(range(rows.shape[1])), "world": Labels(["target"])}

    def table(column: str, over: str) -> Table:
        return Table(
            Values(torch.tensor(np.where(rows < 0, -np.inf, candidates[column].to_numpy()[rows])).unsqueeze(-1), axes),
            [over],
        )

    speaker = reasoning_speaker(table("listener_score", "world"), table("speaker_score", "utterance"), lam)
    return candidates.iloc[rows[np.arange(len(rows)), speaker.table().given(world="target").log.numpy().argmax(1)]]


Found = tuple[pd.DataFrame, Sequence[str] | None]
"""Outcomes by game with the columns that tell the speakers apart, or a finished table and None."""


def speak(run: Run, games: Games, speakers: Mapping[str, Agent], seed: int) -> dict[str, Sequence[str]]:
    """What each speaker says. A pretrained model that looks at pictures gets the files, and not their features."""
    said: dict[str, Sequence[str]] = {}
    for name, speaker in speakers.items():
        looks = getattr(Anatomy(speaker).proposal.network, "sees", False) and games.referents is run.games.referents
        said[name] = speaker.describe_all(Games(run.referents, games.worlds) if looks else games, seed=seed).utterances
    return said


def _play(referee: Referee, speakers: Mapping[str, Agent], seed: int) -> dict[str, Sequence[str]]:
    return speak(referee.run, referee.games, speakers, seed)


def _speakers(referee: Referee, speakers: dict[str, Agent] | None, seed: int) -> Found:
    if referee.games.utterances and referee.authors in (speakers or ()):
        raise ValueError(f"'{referee.authors}' names the corpus's own descriptions. Give your speaker another name.")
    said = _play(referee, speakers or referee.run.speakers, seed)
    return referee.score(said | ({referee.authors: referee.games.utterances} if referee.games.utterances else {})), []


def _differences(referee: Referee, speakers: dict[str, Agent] | None, seed: int) -> Found:
    games = referee.games
    if referee.run.kind != "attributes":
        raise ValueError("Differences are counted between sets of attributes, which this run's referents are not.")
    counts = [
        min(differences(games.referents[own[0]], games.referents[each]) for each in own[1:] if each >= 0)
        for own in games.worlds.tolist()
    ]
    outcomes = _speakers(referee, speakers, seed)[0].assign(
        condition=lambda frame: [str(counts[game]) for game in frame["game"]]
    )
    if games.conditions and "all-pairs" in games.conditions:
        outcomes = outcomes[[games.conditions[game] == "all-pairs" for game in outcomes["game"]]]
    return outcomes, []


def _sweep(referee: Referee, seed: int, key: str, settings: Mapping[float, tuple[int, float]]) -> Found:
    """One set of samples serves every (number of samples, lambda)."""
    most, speaker = (
        max(samples for samples, _ in settings.values()),
        reasoning_speaker(referee.run.listener, referee.run.speaker),
    )
    drawn = speaker.describe_all(referee.games, samples=most, seed=seed).candidates
    said = {
        f"{key}={value:g}": choose_by_lambda(drawn[drawn["first_draw"] < samples], lam)["utterance"].tolist()
        for value, (samples, lam) in settings.items()
    }
    outcomes = referee.score(said)
    return outcomes.assign(**{key: outcomes["speaker"].map(dict(zip(said, settings, strict=True)))}), [key]


def _contexts(referee: Referee, speakers: dict[str, Agent] | None, seed: int) -> Found:
    run, games = referee.run, referee.games
    target = int(games.worlds[0, 0])
    others = [
        each for each in dict.fromkeys([*games.worlds[:, 1].tolist(), *games.worlds[:, 0].tolist()]) if each != target
    ][: len(games)]
    if run.kind == "attributes":  # The most alike, each of which lacks something else of the target's.
        own, lacking = games.referents[target], dict[frozenset[str], int]()
        for each in sorted(range(len(games.referents)), key=lambda each: differences(own, games.referents[each])):
            lacking.setdefault(objects(own) - objects(games.referents[each]), each)
        others = [each for missing, each in lacking.items() if missing][: len(games)] or others
    referee.games = Games(games.referents, [[target, each] for each in others])
    outcomes = referee.score(_play(referee, speakers or choose_speakers(run, ["literal", "pragmatic"]), seed))
    shown = run.referents if games.referents is run.games.referents else games.referents
    names = [name_of(shown[number]) for number in [target, *others]]
    outcomes = outcomes.assign(target=names[0], distractor=[names[1 + game] for game in outcomes["game"]])
    return outcomes[["speaker", "target", "distractor", "utterance", "correct"]], None


def _variants(referee: Referee, _: Any, seed: int) -> Found:
    run = referee.run
    paper = PAPER_SETTINGS[run._record["options"]["unit"]]
    literal = paper | {"belief": "literal"}
    settings: dict[str, dict[str, Any]] = {
        "S0 beam": {"depth": 0, "width": 10},
        "S0 greedy": {"depth": 0, "width": 1},
        "S0 beam, reranked": {"depth": 0, "width": 10, "rerank": True},
        **{f"S1 belief={belief}": paper | {"belief": belief} for belief in BELIEFS},
        f"S1 {'greedy' if paper['width'] > 1 else 'beam'}": paper
        | {"width": 1 if paper["width"] > 1 else 10, "candidates": 50},
        "S1 reranked": literal | {"width": 10, "rerank": True, "candidates": 50},
        **{f"S{depth}": literal | {"depth": depth} for depth in (2, 3)},
    }
    speakers = {name: stepwise_speaker(run.speaker, each) for name, each in settings.items()}
    speakers["S1 language-model prior"] = stepwise_speaker(run.speaker, paper, prior=run.language_model)
    return referee.score(_play(referee, speakers, seed)), []


def _novelty(referee: Referee, _: Any, seed: int) -> Found:
    """Of the games that S1 wins and S0 loses, the share in which S1's caption is not among S0's top 50."""
    run, rows = referee.run, []
    top = run.speaker.describe_all(referee.games, method=Beam(50)).candidates.groupby("game")["utterance"].agg(set)
    for names in (["paper-literal", "paper-pragmatic"], ["literal", "pragmatic"]):
        literal, pragmatic = (
            each.set_index("game")
            for _, each in referee.score(_play(referee, choose_speakers(run, names), seed)).groupby(
                "speaker", sort=False
            )
        )
        wins = pragmatic["utterance"][pragmatic["correct"] & ~literal["correct"]]
        share = accuracy(np.array([text not in top[game] for game, text in wins.items()])) if len(wins) else {"n": 0}
        rows.append({"speaker": names[1], **share})
    return pd.DataFrame(rows).rename(columns={"n": "wins", "accuracy": "outside_top_50"}), None


def _compute(referee: Referee, _: Any, seed: int) -> Found:
    """The same S1 by three searches, at three sizes each, with the seconds that each game took."""
    run, frames = referee.run, []
    speaker = Speaker(LiteralListener(run.speaker), prior=run.speaker, alpha=PAPER_SETTINGS["char"]["alpha"])
    searches: dict[str, Callable[[int], Any]] = {
        "rerank": Sampled,
        "beam": Beam,
        "smc": lambda size: SMC(size, rerank=speaker),
    }
    for search, method in searches.items():
        for size in (2, 8, 32):
            start = time.perf_counter()
            said = _play(referee, {f"{search} {size}": speaker.using(method(size))}, seed)
            seconds = (time.perf_counter() - start) / len(referee.games)
            frames.append(referee.score(said).assign(search=search, size=size, seconds=seconds, condition=""))
    return pd.concat(frames, ignore_index=True), ["search", "size", "seconds"]


EXPERIMENTS: dict[str, Callable[[Referee, dict[str, Agent] | None, int], Found]] = {
    "speakers": _speakers,
    "samples": lambda referee, _, seed: _sweep(referee, seed, "samples", {count: (count, 0.02) for count in SAMPLES}),
    "lambda": lambda referee, _, seed: _sweep(referee, seed, "lambda", {lam: (100, lam) for lam in reversed(LAMBDAS)}),
    "differences": _differences,
    "contexts": _contexts,
    "variants": _variants,
    "novelty": _novelty,
    "compute": _compute,
}
