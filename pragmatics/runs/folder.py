"""The stored form of a run.

``run.json`` names every other file, with its checksum, and is written last. A file's name includes its content's hash,
so a new training never touches the files of the run that it will replace. Until it is done, its record is
``training.json``, which also names each network's checkpoint, and under ``owned`` the files to remove in the end unless
the run needs them. A file is named there before it is written, and no file is removed that a record does not name.
"""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from pragmatics.corpora.kind import Json
from pragmatics.runs.record import FORMAT, File, Record
from pragmatics.runtime import distributed
from pragmatics.runtime.storage import atomic, has_files, sole_writer

FINISHED, UNFINISHED = "run.json", "training.json"
_BEGINNING = b'{"format":1,"data":{"name":'
_KEYS = {"format", "data", "options", "space", "networks", "files"}


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(
        f"The run in {path.parent} is damaged: {path.name} {cause}. Restore it, or train again with --overwrite."
    )


def read_record(path: Path) -> Record:
    """The content of ``run.json`` or ``training.json``."""
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        raise _damaged(path, "is not valid JSON") from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise _damaged(path, "has no format version")
    if content["format"] > FORMAT:
        raise ValueError(
            f"The run in {path.parent} has the newer format version {content['format']}. "
            f"This release reads up to {FORMAT}, so upgrade pragmatics."
        )
    if content.pop("checksum", None) != _checksum(content):
        raise _damaged(path, "has been changed")
    try:
        return Record.from_json(content)
    except ValueError as error:
        raise _damaged(path, str(error)) from None


def write_record(path: Path, record: Record, finished: bool = False) -> None:
    """Write ``training.json``, or if ``finished``, ``run.json``."""
    content = record.to_json(finished)
    with atomic(path) as file:
        file.write(json.dumps(content | {"checksum": _checksum(content)}, separators=(",", ":")).encode())


def _checksum(content: dict[str, Json]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def store(folder: Path, record: Record, name: str, suffix: str, content: bytes) -> File:
    """Write a file of the training ``record``, and return its entry."""
    digest = hashlib.sha256(content).hexdigest()
    path = folder / f"{name}-{digest[:12]}{suffix}"
    ours = _named(record) | _named(_whole_record(folder / FINISHED))
    while os.path.lexists(path) and path.name not in ours:
        path = folder / f"{name}-{secrets.token_hex(6)}{suffix}"
    record.owned.append(path.name)
    write_record(folder / UNFINISHED, record)
    with atomic(path) as file:
        file.write(content)
    return File(path.name, digest)


def fetch(folder: Path, entry: File) -> bytes:
    """The checked content of the file of an entry."""
    if not (path := folder / Path(entry.file).name).is_file():
        raise _damaged(path, "is missing")
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != entry.sha256:
        raise _damaged(path, "is not as it was saved")
    return content


def new_checkpoint(name: str) -> str:
    """A name for a network's checkpoint that no other file has."""
    return f"{name}-{secrets.token_hex(6)}.checkpoint.safetensors"


def require_room(folder: Path, overwrite: bool) -> None:
    """Refuse a folder that no training may use, whatever its data and options."""
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. Name a folder for the run.")
    for path in (folder / FINISHED, folder / UNFINISHED):
        if os.path.lexists(path) and not _is_record(path):
            raise FileExistsError(
                f"{path} is not the record of a run, and a training would replace it. "
                "Name another folder, or move that file away."
            )
    if overwrite or (folder / UNFINISHED).exists():
        return
    if (folder / FINISHED).exists():
        raise FileExistsError(f"{folder} already holds a run. Name another folder, or add --overwrite to replace it.")
    if has_files(folder):
        raise FileExistsError(
            f"{folder} is not empty. Name another folder, or add --overwrite to put the run beside its files."
        )


@contextmanager
def training(folder: Path, fresh: Record, overwrite: bool) -> Iterator[Record]:
    """Hold the folder, and give the record to go on from: that of the same training if it was interrupted."""
    with ExitStack() as held:
        distributed.once(lambda: held.enter_context(sole_writer(folder)))
        record = distributed.once(lambda: _begin(folder, fresh, overwrite))
        try:
            yield record
        except (ValueError, OSError, ImportError):
            # Where nothing was learnt, the corrected command need not say --overwrite.
            if not record.networks and distributed.rank() == 0:
                (folder / UNFINISHED).unlink(missing_ok=True)
            raise


def _begin(folder: Path, fresh: Record, overwrite: bool) -> Record:
    require_room(folder, overwrite)
    path = folder / UNFINISHED
    earlier = read_record(path) if path.exists() and not overwrite else _whole_record(path)
    if earlier and earlier.data == fresh.data and earlier.options == fresh.options and earlier.space == fresh.space:
        return earlier
    if earlier and not overwrite:
        raise FileExistsError(
            f"{folder} holds an unfinished training with other data or options. "
            "Repeat that command to resume it, or add --overwrite."
        )
    abandoned = _named(earlier) - _named(_whole_record(folder / FINISHED))
    record = replace(fresh, owned=sorted(abandoned))
    write_record(path, record)
    _remove(folder, abandoned)
    return record


def finish(folder: Path, record: Record) -> None:
    """Make ``record`` the folder's run, and remove the files of the run before it and of the training."""
    require_room(folder, overwrite=True)
    ours = _named(record) | _named(_whole_record(folder / FINISHED))
    write_record(folder / UNFINISHED, replace(record, owned=sorted(ours)))
    run = replace(record, checkpoints={}, owned=[])
    write_record(folder / FINISHED, run, finished=True)
    _remove(folder, ours - _named(run))
    (folder / UNFINISHED).unlink()


def _is_record(path: Path) -> bool:
    """Whether we wrote this file, though it may since have been changed or cut short."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    try:
        record = json.loads(content)
    except ValueError:
        return content.startswith(_BEGINNING)
    return isinstance(record, dict) and record.keys() >= _KEYS


def _whole_record(path: Path) -> Record | None:
    """A record, or nothing if it is absent or damaged, since a damaged one could name anyone's files."""
    try:
        return read_record(path)
    except (FileNotFoundError, ValueError):
        return None


def _named(record: Record | None) -> set[str]:
    if record is None:
        return set()
    stored = [entry.file for entry in record.files.values()]
    return {Path(name).name for name in (*stored, *record.checkpoints.values(), *record.owned)}


def _remove(folder: Path, names: set[str]) -> None:
    for name in sorted(names):
        (folder / name).unlink(missing_ok=True)
