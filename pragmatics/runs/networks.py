"""A stored network's description, and the network and agent that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from pragmatics.agents.agent import Agent
from pragmatics.agents.listeners import LiteralListener
from pragmatics.agents.speakers import LiteralSpeaker
from pragmatics.corpora.spaces import Space
from pragmatics.models import FeedForwardSpeaker, NgramListener, RecurrentListener, RecurrentSpeaker, Vocabulary

Factories = Mapping[str, Callable[[Vocabulary, int], nn.Module]]
"""A user's own networks by name (``listener``, ``speaker``, ``judge``): from a vocabulary and the number of
features.
"""

CUSTOM = "custom"
ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "n-gram listener": NgramListener,
    "GRU listener": RecurrentListener,
    "feed-forward speaker": FeedForwardSpeaker,
    "LSTM speaker": RecurrentSpeaker,
}


def _others(worlds: Tensor) -> Tensor:
    """For each world of ``(game, world, feature)``, the mean of the other worlds."""
    return (worlds.sum(1, keepdim=True) - worlds) / max(worlds.shape[1] - 1, 1)


VIEWS: dict[str, Callable[[Tensor], Tensor]] = {
    "contrast": lambda worlds: torch.cat([worlds, _others(worlds)], -1),
    "difference": lambda worlds: worlds * (_others(worlds) == 0),
}


def build(name: str, stored: Mapping[str, Any], factories: Factories) -> nn.Module:
    """The untrained network."""
    vocabulary = Vocabulary(**stored["vocabulary"])
    if stored["architecture"] != CUSTOM:
        return ARCHITECTURES[stored["architecture"]](vocabulary, **stored["settings"])
    if name not in factories:
        raise ValueError(
            f"This run's {name} is a network of your own. Load it with load(folder, networks={{'{name}': YourClass}})."
        )
    return factories[name](vocabulary, stored["settings"]["features"])


def agent(network: nn.Module, stored: Mapping[str, Any], space: Space) -> Agent:
    """The literal agent of a network."""
    if hasattr(network, "step"):
        return LiteralSpeaker(network, features=space, view=VIEWS.get(stored.get("view", "")))
    return LiteralListener(network, features=space)
