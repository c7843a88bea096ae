"""Opening a picture as a person would see it, whatever its encoding."""

from __future__ import annotations

import functools
import hashlib
import re
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"})
MAX_PIXELS = 170_000_000
_THUMBNAIL_SIDE = 480
_NAMED_REGION = re.compile(r"(.+)#" + ",".join([r" *(-?\d+) *"] * 4))


@dataclass(frozen=True)
class Region:
    """A box ``(left, top, right, bottom)`` of a picture file, in pixels from its top left corner when upright.

    Wherever a picture is named by text, ``"photo.jpg#10,20,110,220"`` is the same region.

    Attributes:
        clip: take the nearest part of the picture if the box is empty or goes beyond it, as some in corpora do.
            Otherwise such a box is refused.
    """

    path: str | Path
    box: tuple[int, int, int, int]
    clip: bool = field(default=False, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | Path):
            raise TypeError(f"A region is of a picture file, not of a {type(self.path).__name__}.")
        box = tuple(np.asarray(self.box).tolist())
        is_whole = all(side == int(side) for side in box)
        if len(box) != 4 or not (is_whole or self.clip):  # Some corpora have fractions of pixels.
            raise ValueError(f"A box is (left, top, right, bottom), in whole pixels, not {box}.")
        object.__setattr__(self, "box", tuple(map(int, box)) if is_whole else box)

    def __str__(self) -> str:
        return f"{self.path}#{','.join(map(str, self.box))}"


Picture = str | Path | Region | Image.Image


def file_and_box(picture: str | Path | Region) -> tuple[Path, tuple[int, int, int, int] | None]:
    """A picture's file, and its box if it is a region."""
    if isinstance(picture, Region):
        return Path(picture.path), picture.box
    if not isinstance(picture, str | Path):
        raise TypeError(
            f"A picture is a file, a region or an image, not a {type(picture).__name__}. A run's games hold features: "
            "for a model that looks at pictures, play Games(run.referents, run.games.worlds)."
        )
    if not Path(picture).exists() and (named := _NAMED_REGION.fullmatch(str(picture))):
        left, top, right, bottom = map(int, named.groups()[1:])
        return Path(named[1]), (left, top, right, bottom)
    return Path(picture), None


def identity(picture: Picture) -> Hashable:
    """What stays the same for as long as the picture does, by which to remember what was made of it."""
    if isinstance(picture, Image.Image):
        return picture.size, hashlib.sha256(_as_rgb(picture).tobytes()).digest()
    path, box = file_and_box(picture)
    return _version(path), box, isinstance(picture, Region) and picture.clip


def thumbnail(picture: Picture) -> Image.Image:
    """A picture at a size for a page."""
    image = open_picture(picture)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return image


def open_picture(picture: Picture) -> Image.Image:
    """An upright 8-bit RGB image. Transparent parts are white."""
    if isinstance(picture, Image.Image):
        return _as_rgb(picture)
    path, box = file_and_box(picture)
    version = _version(path)
    if box is None:
        return _decode(path)
    whole = _decode_for_regions(path, version)
    left, top = min(max(box[0], 0), whole.width - 1), min(max(box[1], 0), whole.height - 1)
    right, bottom = max(min(box[2], whole.width), left + 1), max(min(box[3], whole.height), top + 1)
    may_clip = isinstance(picture, Region) and picture.clip
    if (left, top, right, bottom) != box and not may_clip:
        raise ValueError(
            f"The region {picture} is empty or goes beyond its picture, which is {whole.width} pixels wide and "
            f"{whole.height} high. A box is left, top, right, bottom, in pixels."
        )
    return whole.crop((left, top, right, bottom))


def _version(path: Path) -> Hashable:
    if not path.is_file():
        hint = " A region is FILE#left,top,right,bottom, in whole pixels." if "#" in path.name else ""
        raise FileNotFoundError(f"There is no picture file {path}.{hint}")
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=2)
def _decode_for_regions(path: Path, _version: Hashable) -> Image.Image:
    """The regions of a picture come one after another, and share its decoding."""
    return _decode(path)


def _decode(picture: Path) -> Image.Image:
    try:
        # Pillow warns from half of our limit on, and refuses by itself a little above it.
        quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
        with quiet, Image.open(picture) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return _as_rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise ValueError(
            f"The picture {picture} has more than the limit of {MAX_PIXELS // 10**6} million pixels. Scale it down."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise ValueError(f"The picture {picture} cannot be read: {error}") from error


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit values instead of scaling them.
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
