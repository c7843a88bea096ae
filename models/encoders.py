"""Frozen picture encoders."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lazy_loader
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from pragmatics.models.hub import import_transformers, model_folder
from pragmatics.models.pictures import Picture, open_picture
from pragmatics.runtime.devices import device_of
from pragmatics.runtime.storage import load_tensors

torchvision = lazy_loader.load("torchvision")  # It takes seconds to import, and only a ResNet needs it.

DEFAULT_ENCODER = "timm/resnet50.a1_in1k"
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}


class PictureEncoder(nn.Module):
    """From pictures to feature vectors. Pictures are squashed to a square, so that nothing is cropped away.

    Args:
        name: ``"pixels"`` (a 12 x 12 thumbnail, which needs no download), or the hub name or folder of a ResNet in
            timm's layout, which is loaded into torchvision, or of a vision model that ``transformers`` loads.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, name: str | Path = DEFAULT_ENCODER) -> None:
        super().__init__()
        self.size = 224
        self.pretrained_transformer = False
        settings: dict[str, Any] = dict(_IMAGENET)
        if name == "pixels":
            self.size = 12
            self.network: nn.Module = _Thumbnail()
        else:
            folder = model_folder(name)
            architecture = json.loads((folder / "config.json").read_text()).get("architecture", "")
            if architecture.startswith("resnet"):
                self.network = _resnet(architecture, folder)
            else:
                self.network = import_transformers().AutoModel.from_pretrained(folder, dtype=torch.float32)
                self.network = getattr(self.network, "vision_model", self.network)
                self.pretrained_transformer = True
                if not (folder / "preprocessor_config.json").exists():
                    raise ValueError(f"'{name}' is not a picture encoder: it has no preprocessor_config.json.")
                settings |= json.loads((folder / "preprocessor_config.json").read_text())
        self.register_buffer("mean", torch.tensor(settings["image_mean"]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(settings["image_std"]).view(3, 1, 1))
        self.eval().requires_grad_(False)

    def forward(self, pictures: Sequence[Picture]) -> Tensor:
        """Features ``(picture, feature)``, on the encoder's device."""
        return torch.cat([self._encode(pictures[start : start + 8]) for start in range(0, len(pictures), 8)])

    def _encode(self, pictures: Sequence[Picture]) -> Tensor:
        images = [open_picture(each).resize((self.size, self.size), Image.Resampling.BICUBIC) for each in pictures]
        stacked = torch.from_numpy(np.stack([np.asarray(image) for image in images]))
        pixels = stacked.to(device_of(self)).permute(0, 3, 1, 2)
        features = self.network((pixels / 255 - self.mean) / self.std)
        if not self.pretrained_transformer:
            return features
        states = features.last_hidden_state
        return states.mean((2, 3)) if states.dim() == 4 else torch.cat([states[:, 0], states[:, 1:].mean(1)], -1)


class _Thumbnail(nn.Module):
    """The pixels less the picture's median colour, so that a plain background is zero."""

    def forward(self, pixels: Tensor) -> Tensor:
        flat = pixels.flatten(2)
        return (flat - flat.median(2, keepdim=True).values).flatten(1) / 4


def _resnet(architecture: str, folder: Path) -> nn.Module:
    network = torchvision.models.get_model(architecture)
    network.load_state_dict(load_tensors(folder / "model.safetensors"))
    network.fc = nn.Identity()
    return network.to(memory_format=torch.channels_last)
