"""The record of a run: what ``run.json`` and ``training.json`` hold, as types."""

from __future__ import annotations

import dataclasses
import types
import typing
from dataclasses import dataclass, field
from typing import Any

from pragmatics.corpora.kind import Json

FORMAT = 1
_WHILE_TRAINING = ("checkpoints", "owned")


@dataclass(frozen=True)
class Data:
    """The corpus that was trained on."""

    name: str
    fingerprint: str
    by_people: bool


@dataclass(frozen=True)
class Options:
    """The arguments of ``train``. One that does not apply to the corpus is None."""

    unit: str
    architecture: str | None
    distractors: str | None
    encoder: str | None
    baselines: bool
    epochs: int | None
    min_count: int | None
    networks: list[str]
    seed: int
    through_depth: int | None = None
    amortise: bool | None = None


@dataclass
class Network:
    """How to build a network, and once it is trained, how that went. ``settings`` are its constructor's."""

    architecture: str
    settings: dict[str, Json]
    vocabulary: dict[str, Json]
    view: str
    examples: int | None = None
    held_out_loss: float | None = None


@dataclass(frozen=True)
class File:
    """A file in the run's folder."""

    file: str
    sha256: str


@dataclass(kw_only=True)
class Record:
    """A run. A field whose default is None is left out of the JSON while it is None, so older runs may lack it.

    Attributes:
        space: the name of the kind of referent, under ``kind``, and its settings.
        tuned: for captioners, the search settings that were chosen on dev.
        checkpoints: during training, the file in which each network keeps its state.
        owned: during training, the files to remove in the end unless the run needs them.
    """

    format: int = FORMAT
    data: Data
    options: Options
    space: dict[str, Json]
    networks: dict[str, Network]
    files: dict[str, File]
    checkpoints: dict[str, str] = field(default_factory=dict)
    owned: list[str] = field(default_factory=list)
    tuned: dict[str, dict[str, Json]] | None = None

    @classmethod
    def from_json(cls, content: dict[str, Json]) -> Record:
        """The record, or a ValueError that says which entry is wrong."""
        record = _read(cls, content, "")
        if not isinstance(record.space.get("kind"), str):
            raise ValueError("has no entry 'space.kind'")
        if "checkpoints" not in content:  # The records of version 0.1.0 leave these names implicit.
            begun = [name for name in record.networks if name not in record.files]
            record.checkpoints = {name: f"{name}.checkpoint.safetensors" for name in begun}
        return record

    def to_json(self, finished: bool = False) -> dict[str, Json]:
        """The content of ``training.json``, or if ``finished``, of ``run.json``."""
        left_out = _WHILE_TRAINING if finished else ()
        return {name: value for name, value in _written(self).items() if name not in left_out}


def _written(value: Any) -> Json:
    if isinstance(value, dict):
        return {key: _written(each) for key, each in value.items()}
    if not dataclasses.is_dataclass(value):
        return value
    content = {}
    for each in dataclasses.fields(value):
        entry = getattr(value, each.name)
        is_absent = entry is None and each.default is None
        if not is_absent:
            content[each.name] = _written(entry)
    return content


def _read(wanted: Any, value: Json, entry: str) -> Any:
    """``value`` as the type ``wanted``. ``entry`` says where it is, as in ``options.seed``."""
    if wanted is Any:
        return value
    container, arguments = typing.get_origin(wanted), typing.get_args(wanted)
    if container is types.UnionType:
        return None if value is None else _read(arguments[0], value, entry)
    is_part = dataclasses.is_dataclass(wanted)
    if not _is_a(value, dict if is_part else container or wanted):
        raise ValueError(f"has a value of the wrong type in the entry '{entry}'")
    if is_part:
        return _read_part(wanted, value, f"{entry}." if entry else "")
    if container is dict:
        return {key: _read(arguments[1], each, f"{entry}.{key}") for key, each in value.items()}
    if container is list:
        return [_read(arguments[0], each, entry) for each in value]
    return value


def _is_a(value: Json, wanted: type) -> bool:
    """Runs hold options as users gave them, such as ``baselines=0``, so any number serves for any other."""
    return isinstance(value, int | float if wanted in (bool, int, float) else wanted)


def _read_part(part: Any, content: dict[str, Json], prefix: str) -> Any:
    wanted = typing.get_type_hints(part)
    if strangers := [name for name in content if name not in wanted]:
        raise ValueError(f"has the unknown entry '{prefix}{strangers[0]}'")
    for each in dataclasses.fields(part):
        is_required = each.default is dataclasses.MISSING and each.default_factory is dataclasses.MISSING
        if is_required and each.name not in content:
            raise ValueError(f"has no entry '{prefix}{each.name}'")
    return part(**{name: _read(wanted[name], value, prefix + name) for name, value in content.items()})
