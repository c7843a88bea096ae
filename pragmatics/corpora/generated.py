"""A generated world of scenes with coloured shapes, and generated descriptions of them. It needs no download."""

from __future__ import annotations

import csv
import random
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw

from pragmatics.corpora.corpus import Corpus
from pragmatics.corpora.spaces import attributes
from pragmatics.runtime.storage import new_folder

NAME = "generated scenes with generated descriptions"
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
_FRAMES = ["{}", "{}", "there is {}", "i see {}", "the one with {}", "it has {}"]


def generated_corpus(scenes: int = 3000, seed: int = 0) -> Corpus:
    """Scenes of two to four objects, each with three descriptions that are true and written with no
    distractor in view.
    """
    generator = random.Random(seed)
    referents = _scenes(scenes, generator)
    rows = [
        {"text": _description(scene, generator), "worlds": (number,)}
        for number, scene in enumerate(referents)
        for _ in range(3)
    ]
    return Corpus(NAME, "attributes", referents, pd.DataFrame(rows), ATTRIBUTES, min_count=1)


def write_generated_pictures(folder: str | Path, scenes: int = 1500, seed: int = 0) -> Path:
    """Draw the generated world as a folder of pictures with ``captions.csv``, and return the folder."""
    corpus, folder = generated_corpus(scenes, seed), Path(folder)
    rows = corpus.descriptions[["worlds", "text"]].itertuples(index=False)
    captions = [(f"scene_{worlds[0]}.png", text) for worlds, text in rows]
    with new_folder(folder, "generated pictures", "captions.csv") as scratch:
        for number, scene in enumerate(corpus.referents):
            draw_scene(scene, 96).save(scratch / f"scene_{number}.png")
        with (scratch / "captions.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("image", "caption"), *captions])
    return folder


def draw_scene(scene: Iterable[str], size: int = 240) -> Image.Image:
    """A picture of a scene. Each shape has a quarter of its own."""
    image = Image.new("RGB", (480, 480), "#f4f1ea")
    pen = ImageDraw.Draw(image)
    for colour, shape, scale in map(_parts, attributes(scene)):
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


def _parts(attribute: str) -> tuple[str, str, str]:
    colour, shape, size = attribute.replace(":", " ").split()
    return colour, shape, size


def _scenes(count: int, generator: random.Random) -> list[tuple[str, ...]]:
    if not 20 <= count <= 20_000:
        raise ValueError(f"The generated world has from 20 to 20,000 scenes, not {count}.")
    scenes: dict[tuple[str, ...], None] = {}
    while len(scenes) < count:
        shapes = generator.sample(list(SHAPES), generator.choice([2, 3, 3, 4]))
        scenes[
            attributes(f"{generator.choice(list(COLOURS))} {shape}:{generator.choice(list(SIZES))}" for shape in shapes)
        ] = None
    return list(scenes)


def _description(scene: tuple[str, ...], generator: random.Random) -> str:
    phrases = []
    for colour, shape, size in map(_parts, generator.sample(scene, generator.choice([1, 1, 1, 2]))):
        words = [generator.choice(SIZES[size])] * (generator.random() < 0.3) + [colour] * (generator.random() < 0.7)
        phrases.append(" ".join(["a", *words, generator.choice(SHAPES[shape])]))
    return generator.choice(_FRAMES).format(" and ".join(phrases))
