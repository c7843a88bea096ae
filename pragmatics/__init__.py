"""Rational Speech Acts models in Pyro, over lexica and neural networks.

The names in ``__all__``, here and in ``pragmatics.models``, are the public interface. Each loads when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "agents.agent": ["Agent", "Blend", "PyroAgent"],
    "agents.alternatives": ["Alternatives"],
    "agents.descriptions": ["Description", "Descriptions"],
    "agents.listeners": ["Listener", "LiteralListener"],
    "agents.methods": ["SMC", "Ancestral", "Beam", "Greedy", "Importance", "Sampled"],
    "agents.recursion": ["collect", "fixed_point", "recurse", "sweep"],
    "agents.speakers": ["LiteralSpeaker", "Speaker", "reasoning_speaker", "shared_utility"],
    "games": ["Games"],
    "inference.errors": ["ImpossibleError", "PrecisionWarning"],
    "inference.sequences": ["Autoregressive"],
    "inference.table": ["Table", "distribution"],
    "inference.tabulate": ["grid", "tabulate"],
    "inference.values": ["Values"],
    "lexicon": ["Lexicon", "product"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'pragmatics' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"pragmatics.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
