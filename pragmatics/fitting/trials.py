"""Matching trials to a model's tables, and merging those that are identical into cells."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pragmatics.files.sheet import column_key
from pragmatics.files.text import DataWarning
from pragmatics.fitting.responses import Bets, Response
from pragmatics.inference.labels import GAME, Axes, Labels, listing, unknown

MAX_TRIALS = 20_000_000
PARTICIPANT = "participant"
_MISSING = ("", "NA", "N/A", "NaN", "nan", "#N/A", "NULL", "null")
_GIVEN = {"world": "utterance", "utterance": "world"}


@dataclass(frozen=True)
class Layout:
    """What a role's tables are given, what they are over, and how people respond to them."""

    given: Axes
    axis: str
    options: Labels
    kind: type[Response]


@dataclass(frozen=True)
class Block:
    """The cells of one role: their positions on each given axis, their options, and what was observed ``(cell, k)``."""

    layout: Layout
    positions: dict[str, Tensor]
    choice: Tensor
    present: Tensor
    observed: Tensor


class Trials:
    """A table of trials, checked against a model.

    Attributes:
        rows: the usable rows (one for each bet), with their ``role``, ``count``, ``cell`` and ``person``.
        blocks: by role. Cells are numbered through the blocks in order, whatever the order of the rows.
        counts: how many trials each cell has.
        people: the participant of each cell, if the model tells participants apart.
    """

    def __init__(
        self, frame: pd.DataFrame, layouts: Mapping[str, Layout], by_participant: bool, observed: bool = True
    ) -> None:
        self.source, self.observed = frame.attrs.get("source", "The trials"), observed
        frame = frame.assign(row=frame.index, role=self._roles(frame, list(layouts))).reset_index(drop=True)
        self.participants = participants(frame) if by_participant or PARTICIPANT in frame else None
        if by_participant and (nameless := frame[_blank(frame[PARTICIPANT])]).size:
            raise self.error(nameless, "the participant is missing.")
        frame["person"] = -1 if self.participants is None else _numbers(frame[PARTICIPANT], self.participants)
        frame["count"] = pd.to_numeric(frame["count"], errors="coerce").astype(float) if "count" in frame else 1.0
        if (bad := frame[~((frame["count"] >= 0) & (frame["count"] <= MAX_TRIALS))]).size:
            raise self.error(bad, f"the count must be a number from 0 to {MAX_TRIALS:,}.")
        if frame["count"].sum() > MAX_TRIALS:
            raise ValueError(f"There are {frame['count'].sum():,.0f} trials, and the limit is {MAX_TRIALS:,}.")
        self.blocks: dict[str, Block] = {}
        parts, cells = [], 0
        for role, layout in layouts.items():
            rows = self._answered(frame[frame["role"] == role], layout)
            if rows["count"].sum() > 0:
                rows, self.blocks[role] = self._block(rows, layout, by_participant)
                parts.append(rows.assign(cell=rows["cell"] + cells))
                cells += len(self.blocks[role].choice)
        if not parts:
            raise ValueError(f"{self.source}: there is no trial with a response.")
        self.rows = pd.concat(parts).sort_index()
        self.counts = torch.from_numpy(np.bincount(self.rows["cell"], self.rows["count"]))
        self.people = torch.tensor(self.rows.groupby("cell")["person"].first().to_numpy()) if by_participant else None

    def error(self, rows: pd.DataFrame, cause: str) -> ValueError:
        """An error that names the first of these rows."""
        more = f" ({len(rows) - 1:,} more rows are at fault too.)" if len(rows) > 1 else ""
        return ValueError(f"{self.source}, row {rows['row'].iloc[0]}: {cause}{more}")

    def _roles(self, frame: pd.DataFrame, roles: list[str]) -> Any:
        if "role" not in frame:
            if len(roles) > 1:
                raise ValueError(f"The model has the roles {listing(roles)}, so the trials need a column 'role'.")
            return roles[0]
        known = {role.lower(): role for role in roles}
        found = frame["role"].map({each: known.get(str(each).lower()) for each in frame["role"].unique()})
        if (bad := frame[found.isna()]).size:
            raise self.error(bad.assign(row=bad.index), str(unknown("role", bad["role"].iloc[0], roles)))
        return found

    def _answered(self, rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
        column = "response" if layout.kind.rated else "choice"
        if not self.observed or not len(rows):
            return rows
        blank = _blank(_column(rows, column), layout.options)
        if blank.any():
            message = (
                f"{self.source}: {rows['count'][blank].sum():,g} of {rows['count'].sum():,g} trials have no "
                f"{column} (first in row {rows['row'][blank].iloc[0]}), and are left out."
            )
            warnings.warn(message, DataWarning, stacklevel=2)
        return rows[~blank]

    def _positions(
        self, rows: pd.DataFrame, column: str, axis: str, labels: Labels, games: np.ndarray | None
    ) -> np.ndarray:
        numbers = _numbers(_column(rows, column), labels)
        if (bad := rows[numbers < 0]).size:
            raise self.error(bad, str(unknown(axis, _column(bad, column).iloc[0], labels.names)))
        found = labels.positions(torch.tensor(numbers), None if games is None else torch.tensor(games)).numpy()
        if (bad := rows[found < 0]).size:
            raise self.error(bad, f"the game {bad[GAME].iloc[0]!r} has no {axis} {_column(bad, column).iloc[0]!r}.")
        return found

    def _block(self, rows: pd.DataFrame, layout: Layout, by_participant: bool) -> tuple[pd.DataFrame, Block]:
        if GAME in rows and GAME not in layout.given and rows[GAME].nunique() > 1:
            raise ValueError(
                f"The trials have the games {listing(rows[GAME].unique())}, but the model has no axis 'game'."
            )
        keys: dict[str, np.ndarray] = {}
        for axis in sorted(layout.given, key=lambda axis: axis != GAME):
            labels = layout.given[axis]
            column = (
                "given"
                if axis == _GIVEN.get(layout.axis, "utterance") and ("given" in rows or axis not in rows)
                else axis
            )
            unneeded = len(labels) == 1 and column not in rows
            keys[axis] = (
                np.zeros(len(rows), dtype=int)
                if unneeded
                else self._positions(rows, column, axis, labels, keys.get(GAME))
            )
        chosen = self.observed or layout.kind.rated
        choice = (
            self._positions(rows, "choice", layout.axis, layout.options, keys.get(GAME))
            if chosen
            else np.zeros(len(rows), dtype=int)
        )
        observed = np.zeros((len(rows), 0))
        if layout.kind.rated:
            observed = (
                pd.to_numeric(_column(rows, "response"), errors="coerce").to_numpy(float)[:, None]
                if self.observed or layout.kind is Bets
                else np.zeros((len(rows), 1))
            )
            if (bad := rows[~layout.kind._valid(observed[:, 0])]).size:
                raise self.error(bad, f"the response must be {layout.kind.allowed}.")
        given = np.column_stack([*keys.values(), rows["person"] if by_participant else np.zeros(len(rows))])
        rows = rows.assign(option=choice)
        if layout.kind is Bets:
            rows, given, choice, observed = self._bets(rows, given, choice, observed, len(layout.options))
        used = (rows["count"] > 0).to_numpy()
        table = pd.DataFrame(np.column_stack([given, choice, observed])[used])
        cell = table.groupby(list(table.columns)).ngroup().to_numpy()
        cells = torch.tensor(table.to_numpy()[np.unique(cell, return_index=True)[1]])
        positions = {axis: cells[:, place].long() for place, axis in enumerate(keys)}
        options, slots = cells[:, len(keys) + 1].long(), layout.options.slots
        present = (
            torch.ones(len(cells), len(layout.options), dtype=torch.bool)
            if slots is None
            else slots[positions[GAME]] >= 0
        )
        seen = (
            cells[:, len(keys) + 2 :]
            if layout.kind.rated
            else torch.nn.functional.one_hot(options, len(layout.options)).double()
        )
        return rows[used].assign(cell=cell), Block(layout, positions, options, present, seen)

    def _bets(
        self, rows: pd.DataFrame, given: np.ndarray, choice: np.ndarray, chips: np.ndarray, options: int
    ) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
        """One row for each bet, with its chips on every option."""
        bet = rows.groupby([rows["person"], _column(rows, "trial")], sort=False, dropna=False).ngroup().to_numpy()
        first = np.unique(bet, return_index=True)[1]
        if (
            bad := rows[
                (given != given[first][bet]).any(1)
                | pd.DataFrame({"bet": bet, "choice": choice}).duplicated().to_numpy()
            ]
        ).size:
            raise self.error(
                bad, "the rows of one bet must share their game and what was given, and name each option once."
            )
        spread = np.zeros((len(first), options))
        spread[bet, choice] = chips[:, 0]
        if (bad := rows.iloc[first][spread.sum(1) == 0]).size:
            raise self.error(bad, "this bet has no chips.")
        return rows.iloc[first], given[first], choice[first], spread

    def expanded(self) -> pd.DataFrame:
        """A row for each trial, with a ``weight`` of 1. The fraction of a count is one more trial, with that weight."""
        repeats = np.ceil(self.rows["count"].to_numpy()).astype(int)
        weight = np.ones(repeats.sum())
        weight[repeats.cumsum() - 1] = self.rows["count"].to_numpy() - repeats + 1
        return self.rows.iloc[np.repeat(np.arange(len(repeats)), repeats)].assign(weight=weight).reset_index(drop=True)


def participants(frame: pd.DataFrame) -> Labels:
    """The participants, in the order of their first trials."""
    column = _column(frame, PARTICIPANT)
    return Labels(tuple(column[~_blank(column)].unique().tolist()))


def _column(rows: pd.DataFrame, name: str) -> pd.Series:
    found = name if name in rows else next((each for each in rows if column_key(str(each)) == column_key(name)), None)
    if found is None:
        raise ValueError(f"The model needs a column '{name}' in the trials.")
    return rows[found]


def _blank(column: pd.Series, labels: Labels | None = None) -> pd.Series:
    """Where a value is missing. A word such as NA is a label, if the model has it."""
    marks = [mark for mark in _MISSING if labels is None or labels.find(mark) < 0]
    return column.isna() | column.isin(marks)


def _numbers(column: pd.Series, labels: Labels) -> np.ndarray:
    codes, names = column.factorize(use_na_sentinel=False)
    return np.array([labels.find(name) for name in names.tolist()], dtype=int)[codes]
