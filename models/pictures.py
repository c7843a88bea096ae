"""Opening a picture as a person would see it, whatever its encoding."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"})
MAX_PIXELS = 170_000_000
_THUMBNAIL_SIDE = 480


@dataclass(frozen=True)
class Region:
    """A box ``(left, top, right, bottom)`` of a picture file, in pixels."""

    path: Path
    box: tuple[int, int, int, int]

    def __str__(self) -> str:
        return f"{self.path}#{','.join(map(str, self.box))}"


Picture = str | Path | Region | Image.Image


def file_and_box(picture: str | Path | Region) -> tuple[Path, tuple[int, int, int, int] | None]:
    """A picture's file, and its box if it is a region."""
    return (picture.path, picture.box) if isinstance(picture, Region) else (Path(picture), None)


def thumbnail(picture: Picture) -> Image.Image:
    """A picture at a size for a page."""
    image = open_picture(picture)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return image


def open_picture(picture: Picture) -> Image.Image:
    """An upright 8-bit RGB image. Transparent parts are white."""
    if isinstance(picture, Image.Image):
        return _as_rgb(picture)
    if isinstance(picture, Region):
        whole = open_picture(picture.path)
        left, top = min(max(picture.box[0], 0), whole.width - 1), min(max(picture.box[1], 0), whole.height - 1)
        right, bottom = min(picture.box[2], whole.width), min(picture.box[3], whole.height)
        return whole.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    if not Path(picture).is_file():
        raise FileNotFoundError(f"There is no picture file {picture}.")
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
