"""The coloured shapes of the generated world, and pictures of its scenes."""

from __future__ import annotations

from collections.abc import Iterable

from PIL import Image, ImageDraw

from pragmatics.corpora.notation import attributes

COLOURS = {
    "red": "#d62f2f",
    "green": "#2e9e44",
    "blue": "#2f5fd6",
    "yellow": "#f0c419",
    "purple": "#8e44ad",
    "black": "#222222",
}
SHAPES = {
    "circle": ["circle", "circle", "ball", "disc"],
    "square": ["square", "square", "box"],
    "triangle": ["triangle"],
    "diamond": ["diamond"],
}
SIZES = {"small": ["small", "little"], "large": ["large", "big"]}
ATTRIBUTES = [f"{colour} {shape}:{size}" for shape in SHAPES for colour in COLOURS for size in SIZES]


def draw_scene(scene: Iterable[str], size: int = 240) -> Image.Image:
    """A picture of a scene. Each shape has a quarter of its own."""
    image = Image.new("RGB", (480, 480), "#f4f1ea")
    pen = ImageDraw.Draw(image)
    for colour, shape, scale in map(parts_of, attributes(scene)):
        row, column = divmod(list(SHAPES).index(shape), 2)
        x, y, r = 125 + 230 * column, 125 + 230 * row, 100 if scale == "large" else 55
        corners = {
            "triangle": [(x, y - r), (x + r, y + r), (x - r, y + r)],
            "diamond": [(x, y - r), (x + r, y), (x, y + r), (x - r, y)],
        }
        if shape in corners:
            pen.polygon(corners[shape], COLOURS[colour])
        else:
            (pen.ellipse if shape == "circle" else pen.rectangle)((x - r, y - r, x + r, y + r), COLOURS[colour])
    return image.resize((size, size), Image.Resampling.LANCZOS)


def parts_of(attribute: str) -> tuple[str, str, str]:
    """The colour, shape and size of an object."""
    colour, shape, size = attribute.replace(":", " ").split()
    return colour, shape, size
