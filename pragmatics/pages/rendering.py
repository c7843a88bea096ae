"""Templates, and pictures as parts of pages."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image


def render(template: str, **values: Any) -> str:
    """A page. Every value is escaped, so that a caption or a file name stays text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(**values)


def encoded(image: Image.Image) -> tuple[str, bytes]:
    """The format and content of a picture file. Flat colours are kept exact."""
    kind, buffer = "png" if image.getcolors(4096) else "jpeg", io.BytesIO()
    image.save(buffer, kind, quality=88)
    return kind, buffer.getvalue()


def data_url(image: Image.Image) -> str:
    """A picture that needs no file."""
    kind, content = encoded(image)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
