"""How referents are written: hex codes, and numbers or attributes joined by ``|``."""

from __future__ import annotations

import colorsys
import re
from collections.abc import Iterable

SEPARATOR = "|"
HEX = re.compile(r"#?([0-9a-fA-F]{6}|[0-9a-fA-F]{3})")
HSL_TOPS = (360, 100, 100)


def hex_of_hsl(hue: float, saturation: float, lightness: float) -> str:
    """The hex code of a colour whose hue is in degrees, and whose other parts are in percent."""
    colour = colorsys.hls_to_rgb(hue / 360, lightness / 100, saturation / 100)
    return "#" + bytes(round(255 * part) for part in colour).hex()


def rgb(code: str) -> tuple[float, float, float]:
    """The red, green and blue of a hex code, from 0 to 1."""
    if not (match := HEX.fullmatch(str(code).strip())):
        raise ValueError(
            f"{code!r} is not a colour. Give a hex code such as '#3366cc' (in a shell, quote it or leave out the #)."
        )
    digits = match[1] if len(match[1]) == 6 else "".join(2 * digit for digit in match[1])
    red, green, blue = (value / 255 for value in bytes.fromhex(digits))
    return red, green, blue


def attributes(referent: str | Iterable[str]) -> tuple[str, ...]:
    """The sorted attributes of a referent, which may be written ``red|round``."""
    parts = referent.split(SEPARATOR) if isinstance(referent, str) else referent
    return tuple(sorted({str(part).strip() for part in parts} - {""}))
