"""Test games for a corpus whose descriptions come without distractors."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

MOST_REFERENTS = 5000
Pair = tuple[int, int, str]
"""The places of a target and a distractor, and their condition."""


def indicators(sets: Sequence[Collection[str]]) -> sparse.csr_array:
    """A sparse table ``(set, member)`` of 0s and 1s."""
    numbers: dict[str, int] = {}
    members = [numbers.setdefault(member, len(numbers)) for each in sets for member in sorted(each)]
    starts = np.cumsum([0, *map(len, sets)])
    return sparse.csr_array(
        (np.ones(len(members), dtype=np.float32), members, starts), shape=(len(sets), max(len(numbers), 1))
    )


def scene_pairs(scenes: Sequence[frozenset[str]], count: int, generator: np.random.Generator) -> list[Pair]:
    """Andreas and Klein's sets, from each scene's objects, with up to ``count`` pairs in each.

    All pairs have 1 to 4 differences, in equal numbers. In Hard pairs, one object is swapped for another.
    """
    table = indicators(scenes)
    sizes = table.sum(axis=1)
    apart = sizes[:, None] + sizes - 2 * (table @ table.T).toarray()
    wanted = [(apart == number, count // 4, "all-pairs") for number in range(1, 5)]
    pairs = []
    for allowed, most, condition in [*wanted, ((apart == 2) & (sizes[:, None] == sizes), count, "hard-pairs")]:
        for target in generator.permutation(np.flatnonzero(allowed.any(1)))[:most]:
            pairs.append((int(target), int(generator.choice(np.flatnonzero(allowed[target]))), condition))
    return pairs


def vector_pairs(features: np.ndarray, count: int, generator: np.random.Generator) -> list[Pair]:
    """Up to ``count`` targets against a random referent, and against their nearest."""
    squares = (features**2).sum(1)
    distances = squares[:, None] + squares - 2 * features @ features.T
    np.fill_diagonal(distances, np.inf)
    targets = generator.permutation(len(features))[:count]
    others = (targets + generator.integers(1, len(features), len(targets))) % len(features)
    pairs = [(int(target), int(other), "random") for target, other in zip(targets, others, strict=True)]
    return pairs + [(int(target), int(distances[target].argmin()), "nearest") for target in targets]
