"""From weighted draws to equally weighted ones."""

from __future__ import annotations

import torch
from torch import Tensor

from pragmatics.inference.draws import systematic
from pragmatics.tables import logspace


def resample(log_weights: Tensor, count: int) -> Tensor:
    """Systematic resampling, in random order."""
    offset = torch.rand((1, 1), dtype=torch.float64)
    return systematic(log_weights.unsqueeze(0), offset, count)[0, torch.randperm(count)]


def too_few(log_weights: Tensor, count: int, advice: str) -> list[str]:
    """A complaint, if the weights are too uneven for ``count`` draws."""
    effective = logspace.effective_sample_size(log_weights).item()
    if effective >= count / 2:
        return []
    return [f"The draws are worth only {effective:.0f} independent ones. {advice}"]
