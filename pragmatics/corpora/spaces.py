"""The kinds of referent, and how each becomes a feature vector."""

from __future__ import annotations

import colorsys
import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pragmatics.errors import unknown
from pragmatics.models.encoders import PictureEncoder
from pragmatics.models.pictures import Region

SEPARATOR = "|"
HEX = re.compile(r"#?([0-9a-fA-F]{6}|[0-9a-fA-F]{3})")


class Space:
    """Called on a list of referents, it gives their features ``(referent, feature)``."""

    kind: str

    def __call__(self, referents: Sequence[Any]) -> Tensor:
        raise NotImplementedError

    def to_json(self) -> dict[str, Any]:
        """What :func:`space_from_json` needs."""
        return {"kind": self.kind}


class Colours(Space):
    """Hex codes, as the Fourier features of their HSV coordinates (Monroe, Goodman and Potts 2016)."""

    kind = "colours"

    def __call__(self, referents: Sequence[str]) -> Tensor:
        hsv = torch.tensor([colorsys.rgb_to_hsv(*rgb(each)) for each in referents]) * torch.tensor([1.0, 0.5, 0.5])
        angles = 2 * torch.pi * hsv @ torch.tensor(list(itertools.product([0.0, 1.0, 2.0], repeat=3))).T
        return torch.cat([angles.cos(), angles.sin()], -1)


def rgb(code: str) -> tuple[float, float, float]:
    """The red, green and blue of a hex code, from 0 to 1."""
    if not (match := HEX.fullmatch(str(code).strip())):
        raise ValueError(
            f"{code!r} is not a colour. Give a hex code such as '#3366cc' (in a shell, quote it or leave out the #)."
        )
    digits = match[1] if len(match[1]) == 6 else "".join(2 * digit for digit in match[1])
    red, green, blue = (value / 255 for value in bytes.fromhex(digits))
    return red, green, blue


class Vectors(Space):
    """Lists of numbers, standardised by the training set's mean and spread."""

    kind = "vectors"

    def __init__(self, mean: Sequence[float], spread: Sequence[float]) -> None:
        self.mean, self.spread = list(mean), list(spread)

    def __call__(self, referents: Sequence[Any]) -> Tensor:
        rows = []
        for each in referents:
            try:
                rows.append(
                    np.array(each.split(SEPARATOR) if isinstance(each, str) else each, dtype=float).reshape(
                        len(self.mean)
                    )
                )
            except ValueError:
                raise ValueError(
                    f"{each!r} is not a referent of this model, which takes {len(self.mean)} numbers joined by '|'."
                ) from None
        return torch.from_numpy((np.stack(rows) - self.mean) / self.spread).float()

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "mean": self.mean, "spread": self.spread}


class Attributes(Space):
    """Sets of attributes, as indicators. An attribute ``object:variant`` is that object in some pose or size."""

    kind = "attributes"

    def __init__(self, names: Sequence[str]) -> None:
        self.names = {name: place for place, name in enumerate(names)}

    def __call__(self, referents: Sequence[Any]) -> Tensor:
        features = np.zeros((len(referents), len(self.names)), dtype=np.float32)
        for row, each in enumerate(referents):
            for name in attributes(each):
                if name not in self.names:
                    raise unknown("attribute", name, self.names)
                features[row, self.names[name]] = 1
        return torch.from_numpy(features)

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "names": list(self.names)}


def attributes(referent: str | Iterable[str]) -> tuple[str, ...]:
    """The sorted attributes of a referent, which may be written ``red|round``."""
    parts = referent.split(SEPARATOR) if isinstance(referent, str) else referent
    return tuple(sorted({str(part).strip() for part in parts} - {""}))


def objects(referent: Iterable[str]) -> frozenset[str]:
    """A referent's attributes without their variants."""
    return frozenset(name.partition(":")[0] for name in referent)


class Pictures(Space):
    """Picture files or images, through a frozen encoder."""

    kind = "pictures"

    def __init__(self, encoder: str, device: torch.device | str = "cpu") -> None:
        self.encoder, self.device = encoder, device
        self._network = functools.cache(lambda: PictureEncoder(self.encoder).to(self.device))
        self._of_file = functools.lru_cache(4096)(lambda picture, _changed: self._network()([picture])[0])

    def __call__(self, referents: Sequence[Any]) -> Tensor:
        return torch.stack([self._one(each) for each in referents])

    def _one(self, picture: Any) -> Tensor:
        if isinstance(picture, str | Path | Region):
            path = picture.path if isinstance(picture, Region) else Path(picture)
            if not path.is_file():
                raise FileNotFoundError(f"There is no picture file {path}.")
            return self._of_file(picture, path.stat().st_mtime_ns)
        return self._network()([picture])[0]

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "encoder": self.encoder}


def name_of(referent: Any) -> str:
    """A referent in words."""
    if isinstance(referent, Sequence | set | frozenset) and not isinstance(referent, str):
        return "|".join(map(str, referent))
    return str(referent) if isinstance(referent, str | Path | Region) else ""


def space_from_json(stored: dict[str, Any], device: torch.device) -> Space:
    """The space that a run was trained in."""
    settings = {name: value for name, value in stored.items() if name != "kind"}
    if stored["kind"] == Pictures.kind:
        return Pictures(**settings, device=device)
    return {each.kind: each for each in (Colours, Vectors, Attributes)}[stored["kind"]](**settings)
