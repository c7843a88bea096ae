"""Comparing depths of recursion over a run's networks, by people's clicks and by their utterances."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyro.distributions as dist

import pragmatics
from pragmatics.comparisons import check_method, compare_fits
from pragmatics.errors import DataWarning, about
from pragmatics.evaluation.depth_experiment import bound_literal_agents, draw_alternatives
from pragmatics.evaluation.selection import spread_as_asked
from pragmatics.files.semantics import File
from pragmatics.fitting.compare import require_unit
from pragmatics.fitting.estimates import with_interval
from pragmatics.fitting.fit import fit_depths
from pragmatics.fitting.folder import Folder, comparing, require_room
from pragmatics.fitting.importance import frugal_importance
from pragmatics.fitting.routes import Method
from pragmatics.fitting.stored import Fit
from pragmatics.fitting.trials import PARTICIPANT
from pragmatics.games import Games
from pragmatics.runs.run import Run, contents_of

_GAMES = 500
_ROLES = ("listener", "speaker")
_COST = dist.Normal(0.0, 2.0)
_BROAD_PRIORS: dict[str, Any] = {"alpha": dist.LogNormal(0.0, 2.0), "lapse": dist.Beta(1.0, 2.0)}
_BUDGET = {"chains": 2, "draws": 200}


def compare_run(
    run: Run,
    depths: Sequence[int] = range(4),
    *,
    games: int | Games | None = None,
    samples: int | None = None,
    leave_out: str = "trial",
    method: Method = "auto",
    seed: int = 0,
    out: File | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """The command ``compare RUN``: which depth explains people's clicks, and which their utterances.

    Each fit has alpha, a ``cost`` a word that alpha does not multiply, and a lapse rate. All share one set of
    alternatives. The result is that of :func:`compare` for each ``role``, with a row for each ``depth``.

    Args:
        games: your own games with what people did in them, or how many of the test games to use. By default 500.
        samples: how many alternatives are drawn for each referent. By default there are about 24 for a game.
        out: a folder, which gets one for each role, as for :func:`compare_depths`.
    """
    check_method(method, is_saved=out is not None)
    require_unit(leave_out)
    if out is not None:
        for role in _ROLES:
            require_room(Path(out) / role, overwrite)
    if not isinstance(games, Games):
        games = spread_as_asked(run.games, min(_GAMES, len(run.games)) if games is None else games)
    trials = _trials(games, leave_out)
    alternatives = draw_alternatives(run, games, True, samples, seed)
    l0, s0 = bound_literal_agents(run, alternatives)
    cost: dict[str, Any] = {"cost": alternatives.lengths, "cost_weight": _COST, "cost_inside": False}
    sampling: dict[str, Any] = {"method": frugal_importance if method == "auto" else method, "seed": seed, **_BUDGET}

    def fit_at(role: str, depth: int) -> Fit:
        return fit_depths(l0, trials[role], [depth], utterance_prior=s0, **cost, **_BROAD_PRIORS, **sampling)[depth]

    with ExitStack() as held:  # The roles finish together, so that an interruption leaves both ready to resume.
        folders: dict[str, Folder] = {}
        if out is not None:
            for role, own in trials.items():
                request = _request(run, games, own, [list(depths), samples, leave_out, method, seed])
                folders[role] = held.enter_context(comparing(Path(out) / role, request, depths, overwrite))
        tables = {}
        for role in trials:
            with about(f"People as {role}s"):
                tables[role] = compare_fits(partial(fit_at, role), depths, leave_out, folders.get(role))
        for folder in folders.values():
            folder.finish()
    table = pd.concat(tables, names=["role"]).reset_index("role").reset_index(drop=True)
    parameters = ["role", "depth", *with_interval("alpha"), *with_interval("cost"), *with_interval("lapse")]
    table = table.rename(columns=dict(zip(with_interval("cost_weight"), with_interval("cost"), strict=True)))
    return table.reindex(columns=list(dict.fromkeys([*parameters, *table])))


def _trials(games: Games, leave_out: str) -> dict[str, pd.DataFrame]:
    """Those of each role that the games have."""
    trials = {"speaker": games.trials("speaker")}
    try:
        trials = {"listener": games.trials("listener")} | trials
    except ValueError as error:
        warnings.warn(f"Only the speakers are compared. {error}", DataWarning, stacklevel=3)
    for role, own in trials.items():
        if leave_out == PARTICIPANT and (PARTICIPANT not in own or own[PARTICIPANT].isna().any()):
            raise ValueError(f"To leave participants out, the games must say who each {role} was, and these do not.")
    return trials


def _request(run: Run, games: Games, trials: pd.DataFrame, options: list[Any]) -> str:
    """A hash of all that decides the results."""
    contents = contents_of(run)
    referents = [repr(games.referents[number]) for number in games.worlds.unique().tolist() if number >= 0]
    played = [referents, games.worlds.tolist(), games.utterances, trials.to_csv()]
    parts = [pragmatics.__version__, contents.device.type, contents.record.files, played, options]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
