"""A trained run, loaded."""

from __future__ import annotations

import json
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from pragmatics.agents.agent import Agent
from pragmatics.agents.listeners import LiteralListener
from pragmatics.agents.speakers import reasoning_speaker
from pragmatics.corpora.spaces import space_from_json
from pragmatics.errors import listing, unknown
from pragmatics.games import Games
from pragmatics.inference.sampled import Sampled
from pragmatics.models.pictures import Region
from pragmatics.runs import folder, networks
from pragmatics.runs.networks import Factories
from pragmatics.runs.tuning import stepwise_speaker
from pragmatics.runtime.devices import choose_device, seeded
from pragmatics.runtime.storage import load_tensors

BASELINES = ("contrastive", "compiled", "difference")
PAPER_SETTINGS: dict[str, dict[str, Any]] = {
    "char": {"depth": 1, "alpha": 5.0, "width": 10, "belief": "printed"},
    "word": {"depth": 1, "alpha": 1.0, "width": 1, "belief": "printed"},
}
"""Those of Cohn-Gordon, Goodman and Potts (2018), by unit."""


class Run:
    """The trained agents of a run folder, and its test games. :func:`load` and :func:`train` return one.

    Attributes:
        networks: the ``torch.nn.Module``s by name.
        kind: ``"colours"``, ``"vectors"``, ``"attributes"`` or ``"pictures"``.
        data: the name of the corpus.
    """

    def __init__(self, path: Path, record: dict[str, Any], trained: dict[str, nn.Module], device: torch.device) -> None:
        self.path, self.networks, self._record, self._device = path, trained, record, device
        self._space = space_from_json(record["space"], device)
        self.kind, self.data = self._space.kind, record["data"]["name"]
        self._agents = {
            name: networks.agent(network, record["networks"][name], self._space) for name, network in trained.items()
        }

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}: {', '.join(self.networks)}, trained on {self.data})"

    def _agent(self, name: str) -> Agent:
        if name not in self._agents:
            raise unknown("network of this run", name, self._agents)
        return self._agents[name]

    @property
    def speaker(self) -> Agent:
        """The literal speaker S0."""
        return self._agent("speaker")

    @property
    def listener(self) -> Agent:
        """The discriminative literal listener L0."""
        return self._agent("listener")

    @property
    def language_model(self) -> Agent:
        """For pictures, a speaker that does not see them, to use as a prior over utterances."""
        return self._agent("language_model")

    @property
    def judge(self) -> Agent:
        """A listener that shares no weights or training examples with the other agents."""
        judge = self._agent("judge")
        return LiteralListener(judge) if judge.role == "speaker" else judge

    @cached_property
    def speakers(self) -> dict[str, Agent]:
        """The speakers that :func:`evaluate` compares, each with its own search method."""
        found = {name: self._agents[name].using(Sampled(1)) for name in BASELINES if name in self._agents}
        if self.kind != "pictures":
            pragmatic = reasoning_speaker(self.listener, self.speaker).using(Sampled(100))
            return {
                "literal": self.speaker.using(Sampled(1)),
                "literal-best": self.speaker.using(Sampled(100)),
                **found,
                "pragmatic": pragmatic,
            }
        paper = PAPER_SETTINGS[self._record["options"]["unit"]]
        settings = {"paper-literal": {"depth": 0, "width": paper["width"]}, "paper-pragmatic": paper}
        return {
            name: stepwise_speaker(self.speaker, each, listener=self._agents.get("listener"))
            for name, each in (self._record.get("tuned", {}) | settings).items()
        } | found

    @cached_property
    def games(self) -> Games:
        """The test games, with their conditions and what people said in them. Pictures are given by their features."""
        stored = self._stored_games
        referents = stored["referents"]
        if self.kind == "pictures":
            referents = safetensors.torch.load(self._file("features"))["features"].numpy()
        return Games(referents, stored["worlds"], stored["conditions"], stored["utterances"])

    @cached_property
    def referents(self) -> list[Any]:
        """The referents that the numbers in ``games.worlds`` stand for. For pictures, these are the files."""
        stored = self._stored_games["referents"]
        if self.kind != "pictures":
            return stored
        return [Region(self._picture(path), tuple(box)) if box else self._picture(path) for path, *box in stored]

    def _picture(self, stored: str) -> Path:
        return (self.path.resolve() / stored).resolve()

    def _file(self, name: str) -> bytes:
        if name not in self._record["files"]:
            raise ValueError(
                f"The training in {self.path} is unfinished, and has no {name} yet. Repeat its command to resume it."
            )
        return folder.fetch(self.path, self._record["files"][name])

    @cached_property
    def _stored_games(self) -> dict[str, Any]:
        return json.loads(self._file("games"))

    @property
    def _judge_name(self) -> str:
        if self.kind == "pictures":
            return (
                f"a model: it inverts a second {self._record['options']['unit']} captioner, trained on "
                "the other half of train"
            )
        return f"a model: the {self._record['networks']['judge']['architecture']} trained on dev"


def load(
    path: str | Path,
    *,
    device: str | torch.device | None = None,
    networks: Factories | None = None,
    unfinished: bool = False,
) -> Run:
    """Open a run folder.

    Args:
        device: by default CUDA, if there is one.
        networks: those of your own that it was trained with.
        unfinished: open an interrupted training, with the last good state of each network that it had begun.
    """
    path, where = Path(path), choose_device(device)
    if not path.is_dir():
        raise FileNotFoundError(f"There is no run folder {path}.")
    name = folder.UNFINISHED if unfinished and (path / folder.UNFINISHED).exists() else folder.FINISHED
    if not (path / name).exists():
        if (path / folder.UNFINISHED).exists():
            raise ValueError(f"The training in {path} is unfinished. Repeat its command to resume it.")
        raise FileNotFoundError(f"{path} is not a run folder, or is damaged: it has no {folder.FINISHED}.")
    record = folder.read_record(path / name)
    if unused := sorted(set(networks or ()) - set(record["options"]["networks"])):
        warnings.warn(
            f"The run in {path} was not trained with your own {listing(unused)}, so that entry of networks is "
            "not used. To use it, pass it to train().",
            stacklevel=2,
        )
    return Run(path, record, _networks(path, record, networks or {}, where), where)


def _networks(path: Path, record: dict[str, Any], factories: Factories, device: torch.device) -> dict[str, nn.Module]:
    contents = {name: folder.fetch(path, entry) for name, entry in record["files"].items()}
    trained = {}
    for name, stored in record["networks"].items():
        if name in contents:
            weights = safetensors.torch.load(contents[name])
        elif (checkpoint := path / folder.checkpoints(record)[name]).exists():
            saved = load_tensors(checkpoint)
            weights = {
                key.removeprefix("network/"): value for key, value in saved.items() if key.startswith("network/")
            }
        else:
            continue
        with seeded(0):  # Building a network draws numbers, which should not disturb the caller's.
            trained[name] = networks.build(name, stored, factories)
        trained[name].load_state_dict(weights)
        trained[name].to(device).eval()
    return trained
