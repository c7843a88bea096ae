"""Matching trials to a model's tables, and merging those that are identical into cells."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pragmatics.errors import DataWarning, listing, unknown
from pragmatics.files.exports import unquoted
from pragmatics.files.sheet import from_text
from pragmatics.files.unused import codes_of, joint
from pragmatics.fitting import columns
from pragmatics.fitting.responses import Bets, Response
from pragmatics.tables.cells import Cells, clean
from pragmatics.tables.labels import GAME, Axes, Labels

MAX_TRIALS = 20_000_000
PARTICIPANT = "participant"
_MISSING = ("", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "#N/A", "NULL", "null")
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
    """A table of trials from :func:`as_trials`, checked against a model.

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
        # The user's columns are read from here, since some may be called as those are that we add to the rows.
        self._table = frame.reset_index(drop=True)
        self._cells = Cells(self.source)
        lines = frame.index.to_flat_index()
        frame = self._table.loc[:, ~frame.columns.duplicated()].assign(row=lines)
        frame["role"] = self._roles(frame, list(layouts))
        self.participants = participants(frame) if by_participant or PARTICIPANT in frame else None
        if by_participant and (nameless := frame[_blank(frame[PARTICIPANT])]).size:
            raise self.error(nameless, "the participant is missing.")
        frame["person"] = -1 if self.participants is None else _numbers(frame[PARTICIPANT], self.participants)
        frame["count"] = frame["count"].astype(float) if "count" in frame else 1.0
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
        known = {role.lower(): role for role in roles} | {role: role for role in roles}
        codes, names = frame["role"].factorize(use_na_sentinel=False)
        found = np.array([known.get(str(name), known.get(str(name).lower(), "")) for name in names], dtype=object)
        if (bad := frame[~np.isin(found, roles)[codes]]).size:
            raise self.error(bad, str(unknown("role", bad["role"].iloc[0], roles)))
        return found[codes]

    def _column(self, rows: pd.DataFrame, name: str) -> pd.Series:
        """The user's column of this name, for these rows."""
        column = _column(self._table, name, self.source).iloc[rows.index]
        self._cells.codes(column.set_axis(pd.Index(rows["row"])))
        return column

    def _has(self, name: str) -> bool:
        return self._cells.place(list(self._table.columns), name) is not None

    def _answered(self, rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
        column = "response" if layout.kind.rated else "choice"
        if not self.observed or not len(rows):
            return rows
        blank = _blank(self._column(rows, column), None if layout.kind.rated else layout.options)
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
        numbers = _numbers(self._column(rows, column), labels)
        if (bad := rows[numbers < 0]).size:
            raise self.error(bad, str(unknown(axis, self._column(bad, column).iloc[0], labels.names)))
        found = labels.positions(torch.tensor(numbers), None if games is None else torch.tensor(games)).numpy()
        if (bad := rows[found < 0]).size:
            raise self.error(
                bad, f"the game {bad[GAME].iloc[0]!r} has no {axis} {self._column(bad, column).iloc[0]!r}."
            )
        return found

    def _block(self, rows: pd.DataFrame, layout: Layout, by_participant: bool) -> tuple[pd.DataFrame, Block]:
        if GAME in rows and GAME not in layout.given:
            games = self._column(rows, GAME)
            if len(names := games[~_blank(games)].unique().tolist()) > 1:
                raise ValueError(
                    f"The trials have the games {listing(names)}, but the model has no axis 'game'. Give it a lexicon "
                    "for each game, or drop that column to pool them."
                )
        keys: dict[str, np.ndarray] = {}
        read = []
        for axis in sorted(layout.given, key=lambda axis: axis != GAME):
            labels = layout.given[axis]
            is_given = axis == _GIVEN.get(layout.axis, "utterance") and ("given" in rows or not self._has(axis))
            column = "given" if is_given else axis
            if len(labels) == 1 and not self._has(column):
                keys[axis] = np.zeros(len(rows), dtype=int)
            else:
                keys[axis] = self._positions(rows, column, axis, labels, keys.get(GAME))
                read.append(column)
        chosen = self.observed or layout.kind.rated
        choice = (
            self._positions(rows, "choice", layout.axis, layout.options, keys.get(GAME))
            if chosen
            else np.zeros(len(rows), dtype=int)
        )
        observed = np.zeros((len(rows), 0))
        if layout.kind.rated:
            observed = (
                _responses(self._column(rows, "response"))[:, None]
                if self.observed or layout.kind is Bets
                else np.zeros((len(rows), 1))
            )
            if (bad := rows[~layout.kind._valid(observed[:, 0])]).size:
                raise self.error(bad, f"the response must be {layout.kind.allowed}.")
        self._report_unused(rows, layout, read, joint(np.zeros(len(rows)), *keys.values()), choice, observed)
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

    def _report_unused(
        self,
        rows: pd.DataFrame,
        layout: Layout,
        read: list[str],
        conditions: np.ndarray,
        choice: np.ndarray,
        observed: np.ndarray,
    ) -> None:
        """Warn of the columns that look as if the user meant them to matter. ``read`` are those of the model's axes."""
        table = self._table.loc[:, ~self._table.columns.duplicated()].iloc[rows.index]
        used = {_column(table, name, self.source).name for name in read}
        used |= {GAME, "role", "choice", "count", PARTICIPANT, "response", "trial"} & set(table.columns)
        others = table[[name for name in table if name not in used]]
        if layout.kind.rated:
            conditions = joint(conditions, choice)
        outcomes = joint(choice, *observed.T)
        people = rows["person"].to_numpy()
        is_tally = "count" in table and (rows["count"] > 1).any()
        complaints = columns.spelling_complaint(others.columns, used)
        complaints += columns.pooling_complaint(
            others, conditions, joint(conditions, people, outcomes) if is_tally else None
        )
        if "count" not in table:
            are_few = self.observed and layout.kind is not Bets and np.isin(observed, (0, 1)).all()
            # Rows with trial numbers of their own are single trials, however few repeat.
            numbered = codes_of(table["trial"]) if "trial" in table else people
            complaints += columns.count_complaint(
                others, joint(conditions, people, numbered) if are_few else conditions, outcomes if are_few else None
            )
        if "response" in table and self.observed and not layout.kind.rated:
            complaints += columns.response_complaint(table["response"], joint(conditions, choice))
        for complaint in complaints:
            warnings.warn(f"{self.source}: {complaint}", DataWarning, stacklevel=2)

    def _bets(
        self, rows: pd.DataFrame, given: np.ndarray, choice: np.ndarray, chips: np.ndarray, options: int
    ) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
        """One row for each bet, with its chips on every option."""
        numbers = self._column(rows, "trial")
        bet = joint(rows["person"].to_numpy(), codes_of(numbers.mask(_blank(numbers))))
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
        counts = rows["count"].to_numpy()
        if (bad := rows[counts != counts[first][bet]]).size:
            raise self.error(bad, "the rows of one bet must share their count. Its chips belong in 'response'.")
        spread = np.zeros((len(first), options))
        spread[bet, choice] = chips[:, 0]
        if (bad := rows.iloc[first][spread.sum(1) == 0]).size:
            raise self.error(bad, "this bet has no chips.")
        return rows.iloc[first], given[first], choice[first], spread

    def as_given(self, rows: pd.DataFrame) -> pd.DataFrame:
        """These rows of :meth:`expanded`, with the user's own columns only."""
        return self._table.iloc[self.rows.index[self._repeated()][rows.index]].set_axis(rows.index)

    def _repeated(self) -> np.ndarray:
        """The place in ``rows`` of each trial."""
        return np.repeat(np.arange(len(self.rows)), np.ceil(self.rows["count"].to_numpy()).astype(int))

    def expanded(self) -> pd.DataFrame:
        """A row for each trial, with a ``weight`` of 1. The fraction of a count is one more trial, with that weight."""
        repeats = np.ceil(self.rows["count"].to_numpy()).astype(int)
        weight = np.ones(repeats.sum())
        weight[repeats.cumsum() - 1] = self.rows["count"].to_numpy() - repeats + 1
        return self.rows.iloc[self._repeated()].assign(weight=weight).reset_index(drop=True)


def participants(frame: pd.DataFrame) -> Labels:
    """The participants, in the order of their first trials. As in a file, 1 and "1" are one person."""
    column = _column(frame, PARTICIPANT)
    names = column[~_blank(column)].drop_duplicates()
    return Labels(tuple(names[~names.astype(str).duplicated()].tolist()))


def _column(rows: pd.DataFrame, name: str, source: str = "The trials") -> pd.Series:
    place = Cells(source).place(list(rows.columns), name)
    if place is None:
        raise ValueError(
            f"The model needs a column '{name}' in the trials. Their columns are: {listing(rows.columns, 40)}."
        )
    return rows.iloc[:, place]


def _blank(column: pd.Series, labels: Labels | None = None) -> pd.Series:
    """Where a value is missing. A word such as NA is a label, if the model has it."""
    codes, names = column.factorize()
    marks = [
        code
        for code, name in enumerate(names.tolist())
        if isinstance(name, str) and _plain(name) in _MISSING and (labels is None or _find(name, labels) < 0)
    ]
    return pd.Series(np.isin(codes, [-1, *marks]), column.index)


def _responses(column: pd.Series) -> np.ndarray:
    """As numbers, with NaN for what is not one."""
    codes, names = column.factorize(use_na_sentinel=False)
    cells = Cells("")
    return np.array([None if isinstance(name, str) else cells.parse(name) for name in names], dtype=float)[codes]


def _numbers(column: pd.Series, labels: Labels) -> np.ndarray:
    codes, names = column.factorize(use_na_sentinel=False)
    return np.array([_find(name, labels) for name in names.tolist()], dtype=int)[codes]


def _find(name: Hashable, labels: Labels) -> int:
    """The number of a label, or else of the only one that it matches but for stray spaces and quotation marks."""
    number = labels.find(name)
    if number >= 0 or not isinstance(name, str):
        return number
    alike = [number for number, label in enumerate(labels) if _plain(str(label)) == _plain(name)]
    return alike[0] if len(alike) == 1 else labels.find(_plain(name))


def _plain(label: str) -> str:
    return from_text(unquoted(clean(label)))
