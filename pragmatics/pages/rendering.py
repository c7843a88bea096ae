"""Templates, and referents as pictures."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from PIL import Image

from pragmatics.corpora import generated
from pragmatics.corpora.spaces import attributes, rgb
from pragmatics.models.pictures import Region, open_picture

if TYPE_CHECKING:
    from pragmatics.runs.run import Run

_SIDE = 480


def render(template: str, **values: Any) -> str:
    """A page. Every value is escaped, so that a caption or a file name stays text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(**values)


def picture_of(referent: Any, kind: str) -> Image.Image | None:
    """A picture of a colour, a photograph or a generated scene. Other referents have none."""
    if kind == "colours":
        red, green, blue = (round(255 * part) for part in rgb(referent))
        return Image.new("RGB", (160, 160), (red, green, blue))
    if kind == "pictures" and isinstance(referent, str | Path | Region | Image.Image):
        image = open_picture(referent)
        image.thumbnail((_SIDE, _SIDE))
        return image
    if kind == "attributes" and set(attributes(referent)) <= set(generated.ATTRIBUTES):
        return generated.draw_scene(referent)
    return None


def picture_in_run(run: Run, place: int) -> Image.Image | None:
    """A picture of one of a run's test referents."""
    files = run._stored_games["pictures"]
    if files and files[place]:
        return picture_of(run._picture(files[place]), "pictures")
    return picture_of(run.referents[place], run.kind)


def encoded(image: Image.Image) -> tuple[str, bytes]:
    """The format and content of a picture file. Flat colours are kept exact."""
    kind, buffer = "png" if image.getcolors(4096) else "jpeg", io.BytesIO()
    image.save(buffer, kind, quality=88)
    return kind, buffer.getvalue()


def data_url(image: Image.Image) -> str:
    """A picture that needs no file."""
    kind, content = encoded(image)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
