"""Files that are either whole or absent, however the program stops, and folders with one writer."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import filelock
import safetensors
import safetensors.torch
from torch import Tensor

LOCK = ".pragmatics.lock"


def _scratch_in(folder: Path) -> Path:
    """A name that neither the user nor another writer has."""
    return folder / f".pragmatics-{secrets.token_hex(8)}.partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Name a scratch file, which takes the place of ``path`` once it is complete and on disk."""
    scratch = _scratch_in(path.parent)
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """As :func:`replacing`, with the scratch file open."""
    with replacing(path) as scratch, scratch.open("xb") as file:
        yield file


def require_replaceable(path: Path, what: str, is_ours: Callable[[bytes], bool]) -> None:
    """Refuse to save a ``what`` as ``path``, unless that is free, empty, or by its first bytes an earlier one."""
    if not path.absolute().parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} for the {what}.")
    if not os.path.lexists(path):
        return
    if path.is_file():
        with path.open("rb") as file:
            beginning = file.read(2**20)
        if not beginning or is_ours(beginning):
            return
    raise FileExistsError(
        f"{path} already exists, and is not a {what} that pragmatics wrote. Name another file, or move that one away."
    )


def has_files(folder: Path) -> bool:
    """Whether anything is in a folder, apart from hidden files such as our lock."""
    return folder.is_dir() and any(not each.name.startswith(".") for each in folder.iterdir())


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keep other writers out of a folder, which is made if need be. The lock ends with the process that holds it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise FileExistsError(
            f"Another process is writing to {folder}. Wait until it ends, or name another folder."
        ) from None
    with held:
        yield


def require_new_folder(folder: Path, what: str) -> None:
    """Refuse a place for ``what`` that holds anything."""
    if folder.is_file() or has_files(folder):
        raise FileExistsError(f"{folder} already exists, and is not empty. Name a new folder for the {what}.")


@contextmanager
def new_folder(folder: Path, what: str, index: str) -> Iterator[Path]:
    """Name a scratch folder, whose content moves into ``folder`` once it is complete. The file ``index`` moves last."""
    require_new_folder(folder, what)
    with sole_writer(folder):
        scratch = _scratch_in(folder)
        scratch.mkdir()
        try:
            yield scratch
            require_new_folder(folder, what)
            for entry in sorted(scratch.iterdir(), key=lambda entry: entry.name == index):
                entry.rename(folder / entry.name)
        finally:
            shutil.rmtree(scratch)
    (folder / LOCK).unlink(missing_ok=True)  # From here on, the content keeps other writers out.


def path_from(folder: Path, file: Path) -> str:
    """A file's path from a folder, so that a project can be moved whole."""
    try:
        return Path(os.path.relpath(file.absolute(), folder.resolve())).as_posix()
    except ValueError:  # On Windows, it is on another drive.
        return str(file.absolute())


def resolved_from(folder: Path, path: str) -> Path:
    """The file that :func:`path_from` was given."""
    return (folder.resolve() / path).resolve()


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """The content of a safetensors file."""
    return safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    )


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write a safetensors file atomically."""
    with atomic(path) as file:
        file.write(tensor_bytes(tensors))


def load_tensors(path: Path) -> dict[str, Tensor]:
    """Read a safetensors file onto the CPU."""
    try:
        return safetensors.torch.load(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
