"""The utterances that a channel names, which must be scored whether or not they were drawn."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from pragmatics.inference.anatomy import Anatomy
from pragmatics.inference.candidates import Candidates
from pragmatics.tables.logspace import IMPOSSIBLE


def with_named(anatomy: Anatomy, drawn: Candidates, measure: Tensor | None) -> tuple[Candidates, Tensor | None]:
    """``drawn``, and after them what the recursion names. That is there for sure, so its log measure is 0."""
    if not (named := anatomy.named_utterances):
        return drawn, measure
    texts = list(dict.fromkeys([*drawn.texts, *named]))
    numbers = {text: number for number, text in enumerate(texts)}
    renumbered = torch.tensor([*(numbers[text] for text in drawn.texts), -1])[drawn.slots]
    extra = torch.tensor([numbers[text] for text in named])
    was_drawn = (renumbered.unsqueeze(-1) == extra).any(1)
    slots = torch.cat([renumbered, extra.masked_fill(was_drawn, -1)], 1)
    padding_last = (slots < 0).long().argsort(dim=1, stable=True)  # This leaves the drawn ones in their slots.
    slots = slots.gather(1, padding_last)
    if measure is not None:
        measure = functional.pad(measure, (0, len(named)), value=IMPOSSIBLE)
        measure = measure.masked_fill(torch.isin(slots, extra).to(measure.device), 0.0)
    return Candidates(drawn.games, texts, slots), measure
