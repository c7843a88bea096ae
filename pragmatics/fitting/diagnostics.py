"""Plain warnings about a fit."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
import torch
import xarray as xr
from scipy import special
from torch import Tensor

from pragmatics.errors import listing
from pragmatics.fitting import arviz_versions
from pragmatics.fitting.parameters import Site
from pragmatics.fitting.problem import Problem
from pragmatics.fitting.trials import Trials

HIGH_RHAT = 1.01
_NEAR_BOUND = 3.9  # The logit of the last 2% of an interval.
_MOST_FOR_TAILS = 12  # Among many numbers, some lie beyond every draw of the prior by chance.
_GROSS_MISFIT = 0.4


def chain_complaints(posterior: xr.Dataset, names: list[str], diverging: Tensor | None, sampler: str) -> Iterator[str]:
    """Divergences and a high R-hat."""
    if diverging is not None and diverging.any():
        yield (
            f"{int(diverging.sum())} of {diverging.numel()} {sampler} transitions diverged, "
            "so the draws may be biased. Tighten the priors, or raise warmup."
        )
    rhats = arviz_versions.rhat(posterior[names]) if posterior.sizes["chain"] > 1 else {}
    if high := {name: value for name, value in rhats.items() if not value <= HIGH_RHAT}:
        worst = max(high.values())
        yield f"The chains disagree: R-hat is up to {worst:.3f} for {listing(high)}. Raise draws and warmup."


def pareto_complaints(shapes: np.ndarray, unit: str, draws: int) -> Iterator[str]:
    """A Pareto k that is too high for PSIS. The limit is ArviZ's, and is lower with fewer draws."""
    limit = min(1 - 1 / math.log10(draws), 0.7)
    if bad := int((~(shapes <= limit)).sum()):
        yield (
            f"The Pareto k is above {limit:.2g} for at least {bad} of the distinct {unit}s, "
            f"which sway the fit too much for its ELPD to be reliable with {draws:,} draws. "
            "cross_validate needs no such approximation."
        )


def effect_complaints(idle: list[str], tangled: list[str]) -> Iterator[str]:
    """Parameters of which the trials say nothing, or nothing apart from each other."""
    if idle:
        verb, whose = ("has", "its") if len(idle) == 1 else ("have", "their")
        yield f"{listing(idle)} {verb} no effect on these trials, so {whose} posterior is {whose} prior."
    if tangled:
        yield (
            f"The data cannot tell {listing(tangled)} apart: other combinations predict exactly the same. "
            "Fix one, or add conditions."
        )


def order_complaints(trials: Trials, dims: Mapping[str, Mapping[str, Iterable[Hashable]]]) -> Iterator[str]:
    """Labels for a vector that are those of one of the model's axes, in another order."""
    layouts = [block.layout for block in trials.blocks.values()]
    axes = {axis: labels for each in layouts for axis, labels in (each.given | {each.axis: each.options}).items()}
    for name, labelled in dims.items():
        for axis in labelled.keys() & axes.keys():
            theirs, ours = ([str(label) for label in each[axis]] for each in (labelled, axes))
            if theirs != ours and sorted(theirs) == sorted(ours):
                yield (
                    f"dims= labels '{name}' by position, and the model's {axis}s are in another order: "
                    f"{listing(axes[axis])}. Unless the model itself orders '{name}' as dims= does, it is mislabelled."
                )


def edge_complaints(problem: Problem, vectors: Tensor) -> Iterator[str]:
    """A posterior that is pressed against a bound of its prior, or lies beyond it."""
    for name, site in problem.sites.items():
        below, above = _pressed(site, vectors[:, site.place], problem.prior_draws[:, site.place])
        if name in problem.model.rates:  # A rate near 0 is no surprise.
            below = False
        for pressed, side, bound in ((below, "lower", site.lower_bound), (above, "upper", site.upper_bound)):
            if pressed:
                where = f"far in its {side} tail" if bound is None else f"against its {side} bound"
                shown = problem.reported(name)
                advice = "Widen the prior" + ("." if bound is None else ", unless the parameter can go no further.")
                yield f"The posterior of '{shown}' is at the edge of its prior, {where}. {advice}"


def _pressed(site: Site, own: Tensor, prior: Tensor) -> tuple[bool, bool]:
    """Whether any of a site's numbers is at the lower edge of its prior, and whether any is at the upper."""
    if site.lower_bound is not None and site.upper_bound is not None:

        def crowds(sign: int) -> bool:
            after, before = ((sign * each > _NEAR_BOUND).double().mean(0) for each in (own, prior))
            return bool((after > 0.1 + 2 * before).any())

        return crowds(-1), crowds(1)
    if site.shape and (site.shape.numel() > _MOST_FOR_TAILS or not site.is_elementwise):
        return False, False
    middle = own.median(0).values
    return bool((middle < prior.amin(0)).any()), bool((middle > prior.amax(0)).any())


def misfit_complaints(agreement: pd.DataFrame) -> Iterator[str]:
    """Responses that the model expects less than a guess would give, and that people give far more often.

    The lapse rate absorbs these, so that the fit looks sound. The usual cause is a miscoded item.
    """
    is_share = agreement["people"].between(-1e-9, 1 + 1e-9)
    agreement = agreement[is_share.groupby(agreement["role"]).transform("all")]  # Other scales have no such bound.
    if agreement.empty:
        return
    people, model = agreement["people"].clip(0, 1), agreement["model"].clip(0, 1)
    guess = 1 / agreement.groupby(["role", "condition"])["option"].transform("size").clip(lower=2)
    unexpected = (model < 0.9 * guess) & (people > model + _GROSS_MISFIT)
    # Hoeffding's bound on the chance of such a mean, which holds for any responses from 0 to 1.
    surprise = agreement["n"] * (special.rel_entr(people, model) + special.rel_entr(1 - people, 1 - model))
    bad = agreement[unexpected & (surprise > math.log(1e4 * len(agreement)))]
    if bad.empty:
        return
    cells = [
        f"{row.option!r} given {row.condition!r} ({row.role}, {row.n:,.0f} trials: "
        f"people {row.people:.0%}, the model {row.model:.0%})"
        for row in bad.nlargest(5, "n").itertuples()
    ]
    more = f", and {len(bad) - len(cells)} more" if len(bad) > len(cells) else ""
    yield (
        f"People often gave a response that the model all but rules out: {'; '.join(cells)}{more}. "
        "The lapse rate absorbs such trials, so check that these items are coded rightly."
    )


def summary_of(problem: Problem, vector: Tensor) -> str:
    """The parameters' values at one vector, for a message."""
    with torch.no_grad():
        values = problem.evaluate(vector).sites.values
    texts = {name: np.array2string(values[name].numpy(), precision=3, separator=", ") for name in problem.sites}
    return ", ".join(f"{name} = {text}" for name, text in texts.items())
