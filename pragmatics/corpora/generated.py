"""A generated world of scenes with coloured shapes, and generated descriptions of them. It needs no download."""

from __future__ import annotations

import csv
import random
from pathlib import Path

import pandas as pd

from pragmatics.corpora.corpus import Corpus
from pragmatics.corpora.notation import attributes
from pragmatics.corpora.shapes import ATTRIBUTES, COLOURS, SHAPES, SIZES, draw_scene, parts_of
from pragmatics.runtime.native import native
from pragmatics.runtime.storage import new_folder

NAME = "generated scenes with generated descriptions"
_FRAMES = ["{}", "{}", "there is {}", "i see {}", "the one with {}", "it has {}"]


def generated_corpus(scenes: int = 3000, seed: int = 0) -> Corpus:
    """A :class:`Corpus` of generated scenes and generated descriptions, which needs no download.

    A scene has two to four objects. Each has three descriptions, which are true and are made with no distractor in
    view.

    Args:
        scenes: how many, from 20 to 20,000.
        seed: the same seed gives the same corpus.

    Example:
        >>> corpus = rsa.generated_corpus(100)
        >>> corpus.referents[0]
        ('purple square:small', 'purple triangle:small', 'yellow circle:large', 'yellow diamond:large')
        >>> corpus.descriptions["text"][:3].tolist()
        ['it has a yellow diamond and a triangle', 'there is a ball', 'there is a square and a yellow diamond']
    """
    generator = random.Random(native(seed))
    referents = _scenes(scenes, generator)
    rows = [
        {"text": _description(scene, generator), "worlds": (number,)}
        for number, scene in enumerate(referents)
        for _ in range(3)
    ]
    return Corpus(NAME, "attributes", referents, pd.DataFrame(rows), ATTRIBUTES, min_count=1)


def write_generated_pictures(folder: str | Path, scenes: int = 1500, seed: int = 0) -> Path:
    """Draw the generated world as a folder of pictures with ``captions.csv``, and return the folder.

    Args:
        folder: a new folder.
        scenes, seed: as for :func:`generated_corpus`.

    Example:
        >>> folder = rsa.write_generated_pictures("pictures", 20)
        >>> pd.read_csv(folder / "captions.csv").head(2)
                 image                               caption
        0  scene_0.png  a yellow circle and a yellow diamond
        1  scene_0.png            it has a large yellow disc
    """
    corpus, folder = generated_corpus(scenes, seed), Path(folder)
    rows = corpus.descriptions[["worlds", "text"]].itertuples(index=False)
    captions = [(f"scene_{worlds[0]}.png", text) for worlds, text in rows]
    with new_folder(folder, "generated pictures", "captions.csv") as scratch:
        for number, scene in enumerate(corpus.referents):
            draw_scene(scene, 96).save(scratch / f"scene_{number}.png")
        with (scratch / "captions.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("image", "caption"), *captions])
    return folder


def _scenes(count: int, generator: random.Random) -> list[tuple[str, ...]]:
    if not 20 <= count <= 20_000:
        raise ValueError(f"The generated world has from 20 to 20,000 scenes, not {count}.")
    scenes: dict[tuple[str, ...], None] = {}
    while len(scenes) < count:
        shapes = generator.sample(list(SHAPES), generator.choice([2, 3, 3, 4]))
        objects = [f"{generator.choice(list(COLOURS))} {shape}:{generator.choice(list(SIZES))}" for shape in shapes]
        scenes[attributes(objects)] = None
    return list(scenes)


def _description(scene: tuple[str, ...], generator: random.Random) -> str:
    phrases = []
    for colour, shape, size in map(parts_of, generator.sample(scene, generator.choice([1, 1, 1, 2]))):
        size_word, words = generator.choice(SIZES[size]), []
        if generator.random() < 0.3:
            words.append(size_word)
        if generator.random() < 0.7:
            words.append(colour)
        phrases.append(" ".join(["a", *words, generator.choice(SHAPES[shape])]))
    return generator.choice(_FRAMES).format(" and ".join(phrases))
