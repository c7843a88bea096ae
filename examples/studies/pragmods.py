"""How deeply do listeners reason? The data of Frank, Emilsson, Peloquin, Goodman and Potts (langcog/pragmods)."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pyro.distributions as dist

from pragmatics import Lexicon, compare, fit, plot_agreement, plot_comparison, plot_posteriors, recurse, sweep, tabulate


def read(data):
    """The lexicon and measured prior of each condition, and the counts."""
    counts = pd.read_csv(data / "models.csv", dtype={"cond": str}).assign(game=lambda rows: rows.expt + " " + rows.cond)
    matrices = pd.read_csv(data / "matrices.csv").rename(columns={"object": "world", "true": "value"})
    games = counts.drop_duplicates("game")
    lexicon = Lexicon(games[["game", "matrix"]].merge(matrices).drop(columns="matrix"))
    prior = tabulate(games.set_index("game")[lexicon.worlds], game=games["game"], world=lexicon.worlds)
    return lexicon, prior, counts.rename(columns={"query": "given", "object": "choice"})


def bayesian_fits(lexicon, prior, counts, **options):
    """A fit of the authors' model at each depth. Their literal listener has no prior, and no alpha."""
    fits = {0: fit(recurse(lexicon, 0), counts, **options)}
    for depth in range(1, 6):
        fits[depth] = fit(
            lambda alpha, depth=depth: recurse(lexicon, depth, alpha=alpha, prior=prior, prior_at="last"),
            counts,
            {"alpha": dist.LogNormal(0.0, 1.0)},
            **options,
        )
    return fits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with models.csv, matrices.csv and authors_model_output")
    data = parser.parse_args().data
    lexicon, prior, counts = read(data)

    def predictions(prior):
        alphas = [step / 10 for step in range(51)]
        pragmatic = sweep(lexicon, range(1, 6), alpha=alphas, prior=prior, prior_at="last")
        rows = pd.concat([sweep(lexicon, [0], alpha=alphas), pragmatic])
        return rows.rename(columns={"utterance": "given", "world": "choice"}).merge(
            counts[["game", "given", "choice", "p"]]
        )

    def correlations(rows):
        return rows.groupby(["depth", "alpha"]).apply(lambda cells: cells["probability"].corr(cells["p"])).unstack()

    with_prior = predictions(prior)
    r = correlations(with_prior)
    summary = {
        "r with the prior": r[1.0],
        "best alpha": r[1:].idxmax(axis=1),
        "r without": correlations(predictions(None))[1.0],
    }
    print(pd.DataFrame(summary).round(2).T)

    theirs = pd.read_csv(data / "authors_model_output/sims_prior_bstrap_errs.csv", dtype={"cond": str})
    theirs = theirs.assign(game=theirs.expt + " " + theirs.cond, choice=theirs["object"])[
        ["game", "choice", "depth", "preds"]
    ]
    both = with_prior[with_prior["alpha"] == 1].merge(theirs)
    print(
        f"\nLargest difference from the authors' {len(both)} predictions: "
        f"{(both.probability - both.preds).abs().max():.1e}\n"
    )

    fits = bayesian_fits(lexicon, prior, counts)
    table = compare(fits)
    print(table.round(3).to_string())
    axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")[1]
    plot_comparison(table, ax=axes[0])
    plot_agreement(fits[table["elpd"].idxmax()], ax=axes[1])
    plot_posteriors(fits, "alpha", ax=axes[2])
    plt.show()
