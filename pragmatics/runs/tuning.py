"""Choosing the search settings of a captioner on dev.

The measure comes from a discriminative listener that is trained on the speaker's half of the data. It is neither of the
judges that report results. No speaker consults it during the tuning: it joins the pragmatic one's rerank afterwards.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pragmatics.agents.agent import Agent
from pragmatics.agents.blend import Blend
from pragmatics.agents.listeners import Listener, LiteralListener
from pragmatics.agents.speakers import Speaker
from pragmatics.corpora.kind import Json
from pragmatics.corpora.language import nonword_share
from pragmatics.games import Games
from pragmatics.inference.stepwise.methods import Beam

MOST_NONWORDS = 0.015
LEAST_GAIN = 0.005
WORD_CANDIDATES = 50
PAPER_SETTINGS: dict[str, dict[str, Json]] = {
    "char": {"depth": 1, "alpha": 5.0, "width": 10, "belief": "printed"},
    "word": {"depth": 1, "alpha": 1.0, "width": 1, "belief": "printed"},
}
"""Those of Cohn-Gordon, Goodman and Potts (2018), by unit."""

# The values that are tried for each setting in turn. The first is where the search starts.
_LITERAL: dict[str, list[Json]] = {"length_penalty": [0.0, 0.5, 1.0, 1.5], "width": [10, 1, 3, 30]}
_PRAGMATIC: dict[str, list[Json]] = {
    "trust": [0.2, 0.5, 0.1],
    "alpha": [3.0, 2.0, 5.0],
    "plausibility": [0.05, 0.2],
}
_FIXED = {"depth": 1, "width": 10, "normalise": False, "rerank": True, "candidates": WORD_CANDIDATES}
_AFTERWARDS = {"width": 20, "listener_weight": 0.75}


def stepwise_speaker(
    literal: Agent, settings: Mapping[str, Json], prior: Agent | None = None, listener: Agent | None = None
) -> Agent:
    """The step-by-step speaker over ``literal``.

    ``settings`` has ``depth``, ``alpha``, and the arguments of ``Beam``. With a ``listener_weight``, the finished beam
    is reranked by a blend of ``listener``, which has that weight, and the listener that inverts ``literal``.
    """
    settings = dict(settings)
    alpha = settings.pop("alpha", 1.0)
    weight = settings.pop("listener_weight", 0.0)
    if weight and listener is not None:
        settings["rerank"] = Speaker(Blend({listener: weight, LiteralListener(literal): 1 - weight}))
    speaker = literal
    for depth in range(settings.pop("depth")):
        speaker = Speaker(Listener(speaker) if depth else LiteralListener(speaker), prior=prior or literal, alpha=alpha)
    return speaker.using(Beam(**settings))


def tune(speaker: Agent, listener: Agent, games: Games, known_words: Collection[str]) -> dict[str, dict[str, Json]]:
    """The settings of the literal and of the pragmatic speaker that give the target the most probability."""

    def merit(settings: dict[str, Json]) -> float:
        said = stepwise_speaker(speaker, settings).describe_all(games).utterances
        success = listener.listen_all(games, said).probs.numpy()[:, 0].mean()
        return float(success) - 10 * max(0.0, nonword_share(said, known_words) - MOST_NONWORDS)

    def search(fixed: dict[str, Json], options: dict[str, list[Json]]) -> dict[str, Json]:
        best = fixed | {name: values[0] for name, values in options.items()}
        best_merit = merit(best)
        for name, values in options.items():
            for value in values[1:]:
                trial = best | {name: value}
                found = merit(trial)
                if found > best_merit + LEAST_GAIN:
                    best, best_merit = trial, found
        return best

    return {
        "literal": search({"depth": 0}, _LITERAL),
        "pragmatic": search(_FIXED, _PRAGMATIC) | _AFTERWARDS,
    }
