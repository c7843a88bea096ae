"""From a corpus to a run."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
import torch

from pragmatics.corpora.corpus import SPLITS, Corpus
from pragmatics.corpora.recognise import read_corpus
from pragmatics.corpora.spaces import Attributes, Colours, Pictures, Space, Vectors
from pragmatics.errors import unknown
from pragmatics.models.encoders import DEFAULT_ENCODER
from pragmatics.models.feature_cache import picture_features
from pragmatics.runs import folder
from pragmatics.runs.captioning import train_captioning
from pragmatics.runs.networks import Factories
from pragmatics.runs.reference import train_reference
from pragmatics.runs.run import Run, load
from pragmatics.runs.trainer import Trainer
from pragmatics.runtime import distributed
from pragmatics.runtime.devices import choose_device

_CHOICES = {"unit": ("word", "char"), "architecture": ("paper", "recurrent"), "distractors": ("own", "random")}


def train(
    data: Corpus | str | Path,
    out: str | Path,
    *,
    unit: str | None = None,
    architecture: str | None = None,
    distractors: str | None = None,
    encoder: str | None = None,
    baselines: bool | None = None,
    epochs: int | None = None,
    min_count: int | None = None,
    networks: Factories | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    overwrite: bool = False,
) -> Run:
    """Train a literal speaker, a literal listener and an independent judge into the folder ``out``.

    If it is interrupted, the same call resumes. An existing run is replaced only with ``overwrite``, and stays whole
    until the new one is done. Other files in the folder are left alone, and a second training into it is refused.

    Args:
        data: a corpus, or a path for :func:`read_corpus`.
        unit: the speaker's symbols, ``"word"`` or ``"char"``. By default characters for pictures, and words otherwise.
        architecture: except for pictures, ``"paper"`` (n-gram L0, feed-forward S0) or ``"recurrent"``.
        distractors: except for pictures, whether listeners train against a round's ``"own"`` or ``"random"`` ones.
        encoder: for pictures, the name for :class:`~pragmatics.models.PictureEncoder`.
        baselines: also train the contrastive, compiled and difference speakers. By default, except for pictures.
        epochs: for every network, in place of its own schedule.
        min_count: how often a symbol must occur to be known.
        networks: your own ``listener``, ``speaker`` or ``judge``, each as a function of a vocabulary and the number of
            features.
    """
    where, out = choose_device(device), Path(out)
    distributed.once(lambda: folder.require_room(out, overwrite))
    corpus = data if isinstance(data, Corpus) else read_corpus(data)
    photos = corpus.kind == "pictures"
    for name, value in (
        {"architecture": architecture, "distractors": distractors} if photos else {"encoder": encoder}
    ).items():
        if value is not None:
            raise ValueError(f"The option '{name}' does not apply to a corpus of {corpus.kind}.")
    options = {
        "unit": unit or ("char" if photos else "word"),
        "architecture": None if photos else architecture or "paper",
        "distractors": None if photos else distractors or "own",
        "encoder": _encoder(encoder or DEFAULT_ENCODER) if photos else None,
        "baselines": not photos if baselines is None else baselines,
        "epochs": epochs,
        "min_count": min_count,
        "networks": sorted(networks or ()),
        "seed": seed,
    }
    for name, valid in _CHOICES.items():
        if options[name] is not None and options[name] not in valid:
            raise unknown(name, options[name], valid)
    for name in set(networks or ()) - {"listener", "speaker", "judge"}:
        raise unknown("network", name, ["listener", "speaker", "judge"])
    if any(number is not None and number < 1 for number in (epochs, min_count)) or seed < 0:
        raise ValueError("epochs and min_count must be at least 1, and the seed at least 0.")
    if empty := [name for name in SPLITS if not len(corpus.split(name))]:
        raise ValueError(f"The corpus ({corpus.name}) is too small: it has nothing for the {' or '.join(empty)} split.")
    if distractors is not None and corpus.descriptions["worlds"].map(len).max() == 1:
        warnings.warn(
            "distractors has no effect: the corpus has none of its own, so listeners train against random ones.",
            stacklevel=2,
        )
    space = _space(corpus, str(options["encoder"]), where)
    fresh = {
        "format": folder.FORMAT,
        "data": {"name": corpus.name, "fingerprint": corpus.fingerprint(), "by_people": corpus.by_people},
        "options": options,
        "space": space.to_json(),
        "networks": {},
        "files": {},
    }
    with folder.training(out, fresh, overwrite) as record:
        features = (
            picture_features(corpus.referents, str(options["encoder"]), where)
            if photos
            else space(corpus.referents).numpy()
        )
        (train_captioning if photos else train_reference)(
            Trainer(corpus, space, features, out, record, where, networks or {})
        )
        distributed.once(lambda: folder.finish(out, record))
        return load(out, device=where, networks=networks)


def _encoder(name: str) -> str:
    return str(Path(name).resolve()) if name != "pixels" and Path(name).is_dir() else name


def _space(corpus: Corpus, encoder: str, device: torch.device) -> Space:
    if corpus.kind == "pictures":
        return Pictures(encoder, device)
    if corpus.kind == "attributes":
        return Attributes(corpus.attributes or sorted({name for each in corpus.referents for name in each}))
    if corpus.kind == "vectors":
        own = np.array([corpus.referents[worlds[0]] for worlds in corpus.split("train")["worlds"]])
        return Vectors(own.mean(0).tolist(), np.where(own.std(0) > 0, own.std(0), 1.0).tolist())
    return Colours()
