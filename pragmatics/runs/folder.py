"""The stored form of a run.

``run.json`` names every other file, with its checksum, and is written last. A file's name includes its content's hash,
so a new training never touches the files of the run that it will replace. Until it is done, its record is
``training.json``.
"""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from pragmatics.models.storage import atomic

FORMAT = 1
FINISHED, UNFINISHED = "run.json", "training.json"
_OURS = re.compile(
    r"\.?[a-z_]+(-[0-9a-f]{12}|\.checkpoint)\.(safetensors|json)(\.partial)?|\.(run|training)\.json\.partial"
)


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(
        f"The run in {path.parent} is damaged: {path.name} {cause}. Restore it, or train again with --overwrite."
    )


def read_record(path: Path) -> dict[str, Any]:
    """The content of ``run.json`` or ``training.json``."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        raise _damaged(path, "is not valid JSON") from None
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise _damaged(path, "has no format version")
    if record["format"] > FORMAT:
        raise ValueError(
            f"The run in {path.parent} has the newer format version {record['format']}. "
            f"This release reads up to {FORMAT}, so upgrade pragmatics."
        )
    if record.pop("checksum", None) != _checksum(record):
        raise _damaged(path, "has been changed")
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Write ``run.json`` or ``training.json``."""
    with atomic(path) as file:
        file.write(json.dumps(record | {"checksum": _checksum(record)}, separators=(",", ":")).encode())


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def store(folder: Path, name: str, suffix: str, content: bytes) -> dict[str, str]:
    """Write a file, and return its entry for the record."""
    digest = hashlib.sha256(content).hexdigest()
    with atomic(path := folder / f"{name}-{digest[:12]}{suffix}") as file:
        file.write(content)
    return {"file": path.name, "sha256": digest}


def fetch(folder: Path, entry: dict[str, str]) -> bytes:
    """The checked content of the file of an entry."""
    if not (path := folder / Path(entry["file"]).name).is_file():
        raise _damaged(path, "is missing")
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != entry["sha256"]:
        raise _damaged(path, "is not as it was saved")
    return content


def checkpoint(folder: Path, name: str) -> Path:
    """Where a network in training keeps its state."""
    return folder / f"{name}.checkpoint.safetensors"


def begin(folder: Path, record: dict[str, Any], overwrite: bool) -> dict[str, Any]:
    """The record to go on from: that of the same training if it was interrupted, and otherwise ``record``."""
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. Name a folder for the run.")
    if (folder / UNFINISHED).exists():
        try:
            earlier = read_record(folder / UNFINISHED)
        except ValueError:
            if not overwrite:
                raise
            earlier = {}
        if all(earlier.get(key) == record[key] for key in ("data", "options")):
            return earlier
        if not overwrite:
            raise FileExistsError(
                f"{folder} holds an unfinished training with other data or options. "
                "Repeat that command to resume it, or add --overwrite."
            )
    elif (folder / FINISHED).exists() and not overwrite:
        raise FileExistsError(f"{folder} already holds a run. Name another folder, or add --overwrite to replace it.")
    elif (
        not (folder / FINISHED).exists()
        and not overwrite
        and folder.exists()
        and any(not each.name.startswith(".") for each in folder.iterdir())
    ):
        raise FileExistsError(
            f"{folder} is not empty. Name another folder, or add --overwrite to put the run beside its files."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob(checkpoint(folder, "*").name):
        stale.unlink()
    write_record(folder / UNFINISHED, record)
    return record


def finish(folder: Path, record: dict[str, Any]) -> None:
    """Make ``record`` the folder's run, and remove the files of ours that it does not name."""
    write_record(folder / FINISHED, record)
    (folder / UNFINISHED).unlink()
    named = {entry["file"] for entry in record["files"].values()}
    for path in folder.iterdir():
        if _OURS.fullmatch(path.name) and path.name not in named:
            path.unlink()
