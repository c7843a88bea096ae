"""Running a neural speaker over many games, in chunks that bound its memory."""

from __future__ import annotations

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pragmatics.agents import sampling, stepwise
from pragmatics.agents.agent import Agent
from pragmatics.agents.binding import Anatomy
from pragmatics.agents.descriptions import Descriptions
from pragmatics.agents.methods import Method, Sampled, Stepwise
from pragmatics.errors import ImpossibleError
from pragmatics.games import Games
from pragmatics.runtime import distributed
from pragmatics.runtime.devices import derive_seed


def describe(speaker: Agent, games: Games, samples: int | None, method: Method | None, seed: int) -> Descriptions:
    """Each chunk has a seed of its own, so the result is the same however many processes share the chunks."""
    if samples is not None and method is not None:
        raise ValueError("Give either samples or a method, not both.")
    chosen = Sampled(samples) if samples is not None else method or speaker.method or Sampled()
    if not isinstance(chosen, Sampled | Stepwise):
        raise TypeError(
            f"The method must be Sampled(), Importance(), Greedy(), Beam(), Ancestral() or SMC(), not {chosen!r}."
        )
    anatomy = Anatomy(speaker)
    rows_per_world = chosen.samples if isinstance(chosen, Sampled) else stepwise.width(chosen)

    @torch.no_grad()
    def run(numbers: Tensor) -> tuple[pd.DataFrame, list[list[int]], Tensor | None]:
        generator = torch.Generator().manual_seed(derive_seed(seed, int(numbers[0])))
        if isinstance(chosen, Sampled):
            outcome = sampling.describe(speaker, anatomy, games[numbers], chosen, generator)
        else:
            outcome = stepwise.describe(speaker, anatomy, games[numbers], chosen, generator)
        return outcome.frame(numbers), outcome.winners(), None if outcome.ess is None else outcome.ess.cpu()

    chunks = games._chunks(
        anatomy.proposal.batch_rows, rows_per_world, len(anatomy.speakers) > isinstance(chosen, Sampled)
    )
    frames, winners, sizes = zip(*distributed.share(run, chunks, "Describing"), strict=True)
    candidates = pd.concat(frames).sort_values("game", kind="stable", ignore_index=True)
    best = candidates.drop_duplicates("game")
    if failed := sorted(set(range(len(games))) - set(best.loc[best["probability"] > 0, "game"])):
        where = f" of game {failed[0]}" if len(games) > 1 else ""
        raise ImpossibleError(
            f"Every candidate utterance is impossible for the target{where}. Try more samples, or a wider beam."
        )
    order = torch.cat(chunks).argsort().tolist()
    symbols = [row for part in winners for row in part]
    ess = None if sizes[0] is None else np.concatenate([each.numpy() for each in sizes])[order]
    return Descriptions(
        best["utterance"].tolist(), candidates, ess, (speaker, games, chosen, [symbols[place] for place in order])
    )
