"""The base of a recursion: a lexicon, or a network or function that scores utterances against worlds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pragmatics.errors import unknown
from pragmatics.games import Games
from pragmatics.inference.kernel import Scaled
from pragmatics.inference.scope import Node, Result, Scope
from pragmatics.inference.sequences import Autoregressive, Started
from pragmatics.lexicon import Lexicon, check_range, is_truth_table
from pragmatics.runtime.devices import device_of
from pragmatics.tables.table import log_weights
from pragmatics.tables.values import Values

Features = Callable[[Sequence[Any]], Tensor]
"""From a list of referents to their features ``(referent, feature)``."""

_PAIRS_AT_ONCE = 4096


class Meaning(Node):
    """A lexicon."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon

    def _evaluate(self, scope: Scope) -> Result:
        lexicon = self.lexicon
        if (
            lexicon.meaning.tensor.requires_grad and lexicon.scale != "log"
        ):  # An optimiser may have changed it in place.
            check_range(lexicon)
            return lexicon.meaning.log()
        return Scaled.of(lexicon.meaning, lexicon.log) if scope.kernel and is_truth_table(lexicon) else lexicon.log


class Neural(Node):
    """Semantics whose scores depend on the game at hand, and are bound to it for each evaluation."""

    def __init__(self, network: Any, features: Features | None) -> None:
        self.network, self.features = network, features

    def _evaluate(self, scope: Scope) -> Values:
        if self not in scope.bound:
            raise ValueError(
                "This agent has neural semantics, so it has no table until it has a game. Use .describe(target, "
                "distractors), .listen(utterance, worlds), or Alternatives(games, ...).bind(agent)."
            )
        return scope.bound[self]

    def worlds(self, games: Games) -> tuple[Any, Tensor]:
        """What the network takes for each distinct referent, and the place among those of each ``(game, world)``."""
        referents, places = games._distinct()
        if self.features is not None and not isinstance(referents, Tensor):
            referents = self.features(referents)
        if isinstance(referents, Tensor) and isinstance(self.network, nn.Module):
            if not referents.is_meta and not referents.isfinite().all():
                raise ValueError("A referent's features are not all finite numbers.")
            weight = next(self.network.parameters(), referents)
            referents = referents.to(device_of(self.network), weight.dtype if referents.is_floating_point() else None)
        return referents, places

    def for_inference(self) -> Any:
        """The network, with dropout off."""
        return self.network.eval() if isinstance(self.network, nn.Module) and self.network.training else self.network


class Scorer(Neural):
    """A listener's network, or any function of ``(utterances, worlds)``."""

    def __init__(self, network: Any, features: Features | None, scale: str | None) -> None:
        super().__init__(network, features)
        self.by_tokens = hasattr(network, "vocabulary")
        self.scale = scale or ("log" if self.by_tokens else getattr(network, "scale", None))
        if self.scale is None:
            raise ValueError(
                "Say whether the scorer returns values from 0 to 1 (scale='probability') or scores (scale='log')."
            )
        if self.scale not in ("probability", "log"):
            raise unknown("scale", scale, ["probability", "log"])

    def score(self, games: Games, texts: Sequence[str], slots: Tensor) -> Tensor:
        """Log scores ``(pair, world)``, for each game and slot that holds the number of a text, in row-major order."""
        worlds, places = self.worlds(games)
        network = self.for_inference()
        if self.by_tokens:
            game, text = (slots >= 0).nonzero()[:, 0].cpu(), slots[slots >= 0].cpu()
            tokens = network.vocabulary.encode(texts)
            lengths = (tokens != 0).sum(1)[text]
            order = lengths.argsort()  # Like lengths share a batch, so that little of it is padding.
            parts = [
                network(
                    tokens[text[pairs], : int(lengths[pairs[-1]]) + 1].to(worlds.device), worlds[places[game[pairs]]]
                )
                for pairs in order.split(_PAIRS_AT_ONCE)
            ]
            scores = torch.cat(parts)[order.argsort()].double()
        else:
            if hasattr(network, "prepare"):
                network.prepare(texts, worlds)
            scores = torch.cat(
                [self._call(texts, row, worlds, own) for row, own in zip(slots.tolist(), places.tolist(), strict=True)]
            )
        if self.scale == "probability":
            return log_weights(Values(scores), "scorer's values").tensor
        if not (scores < torch.inf).all():
            raise ValueError("The scorer returned NaN or inf.")
        return scores

    def _call(self, texts: Sequence[str], slots: list[int], worlds: Any, places: list[int]) -> Tensor:
        utterances = [texts[slot] for slot in slots if slot >= 0]
        result = self.network(
            utterances, worlds[places] if isinstance(worlds, Tensor) else [worlds[each] for each in places]
        )
        scores = result.double() if isinstance(result, Tensor) else torch.from_numpy(np.array(result, dtype=np.float64))
        if scores.shape != (len(utterances), len(places)):
            raise ValueError(
                f"The scorer must return {len(utterances)} utterances x {len(places)} worlds, "
                f"not {tuple(scores.shape)}."
            )
        return scores


class Generator(Neural):
    """An autoregressive speaker's network."""

    network: Autoregressive

    def __init__(
        self, network: Autoregressive, features: Features | None, view: Callable[[Tensor], Tensor] | None
    ) -> None:
        super().__init__(network, features)
        self.view = view
        self.ignores_worlds = getattr(network, "features", None) == 0

    @property
    def batch_rows(self) -> int:
        """How many rows the network should take at once."""
        symbols = len(getattr(self.network, "vocabulary", "."))
        return getattr(self.network, "batch_rows", min(4096, 2**22 // symbols))

    def start(self, games: Games, target_only: bool = False) -> Started:
        """The network after reading each referent once."""
        if (target_only or self.ignores_worlds) and self.view is None:
            games = Games(games.referents, games.worlds[:, :1])
        worlds, places = self.worlds(games)
        if self.view is not None:
            worlds = self.view(worlds[places])[:, : 1 if target_only else None]
            worlds, places = worlds.flatten(0, 1), torch.arange(worlds.shape[:2].numel()).view(worlds.shape[:2])
        log_probs, state = self.for_inference().start(worlds)
        return Started(self.network, log_probs, state, places.to(log_probs.device))
