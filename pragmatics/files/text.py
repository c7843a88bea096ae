"""Text files in whatever encoding and line ending they were saved with."""

from __future__ import annotations

import codecs
import json
import re
from pathlib import Path
from typing import Any

MAX_BYTES = 2**31

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


class DataWarning(UserWarning):
    """Some of the data was passed over or filled in. The message says how much, and why."""


def read_bytes(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    """The content of a file, which is refused unread if it exceeds ``limit``."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, and a file is needed here.")
    if (size := path.stat().st_size) > limit:
        raise ValueError(
            f"{path} has {size / 2**20:,.0f} MB, and the limit for such a file is {limit / 2**20:,.0f} MB."
        )
    return path.read_bytes()


def decode(content: bytes, name: str | Path) -> str:
    """UTF-8, UTF-16 or Windows-1252 text, with every line ending as a line feed."""
    encoding = next((encoding for mark, encoding in _MARKS if content.startswith(mark)), None)
    head = content[:2000]
    if encoding is None and head.count(0) > len(head) // 4:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        problem = ValueError(f"{name}, line {line}: this is not text in one known encoding. Save the file as UTF-8.")
        if encoding or _UTF8_LETTER.search(content):
            raise problem from None
        try:
            text = content.decode("cp1252")
        except UnicodeDecodeError:
            raise problem from None
    text = text.rstrip("\x00\x1a")
    if "\x00" in text:
        raise ValueError(f"{name} is not a text file.")
    return re.sub(r"\r+\n|\r", "\n", text).lstrip("\ufeff") if "\r" in text else text.lstrip("\ufeff")


def read_text(path: str | Path) -> str:
    """The text of a file."""
    return decode(read_bytes(path), path)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    return [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def parse_json(text: str, name: str | Path, first_line: int = 1) -> Any:
    """JSON, with an error that says where it is broken."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{name}, line {first_line + error.lineno - 1}: this is not valid JSON ({error.msg})."
        ) from None


def read_json(path: str | Path) -> Any:
    """The content of a JSON file."""
    return parse_json(read_text(path), path)
