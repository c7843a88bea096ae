"""The rounds of play that a belief is updated on, as a user gives them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeAlias

import pandas as pd

from pragmatics.tables.labels import as_number

Round: TypeAlias = Mapping[str, Hashable]
Rounds: TypeAlias = pd.DataFrame | Iterable[Round]
ROUND = "round"


def histories(rounds: Rounds, by: str | None) -> dict[Hashable, list[Round]]:
    """The rounds of each label of ``by`` in order, without their numbers. Without ``by`` there is one history."""
    found: dict[Hashable, list[Round]] = {None: []} if by is None else {}
    for observed in rounds.to_dict("records") if isinstance(rounds, pd.DataFrame) else rounds:
        if not isinstance(observed, Mapping):
            raise ValueError(f"A round is a dict, such as {{'utterance': 'dax', 'world': 'dancer'}}, not {observed!r}.")
        if by is not None and pd.isna(observed.get(by)) is True:
            raise ValueError(f"The round {observed} has no {by}.")
        history = found.setdefault(None if by is None else observed[by], [])
        number = len(history) + 1
        if as_number(observed.get(ROUND, number)) != number:
            raise ValueError(
                f"Rounds must be numbered 1, 2, 3 and so on, in order, but {observed} comes at place {number}. "
                "If several pairs played, name their column with by=."
            )
        history.append({name: label for name, label in observed.items() if name != ROUND})
    if not found:
        raise ValueError(f"There are no rounds, and so there is no {by}.")
    return found
