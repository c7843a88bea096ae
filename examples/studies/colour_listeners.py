"""Pragmatic listeners over neural semantics, on Colors in Context (Monroe, Hawkins, Goodman and Potts 2017).

First: pragmatics train rounds.csv --architecture recurrent --no-baselines --out RUN
The networks learn from train. Alphas, blend weights and the best listener are chosen on dev.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyro.distributions as dist

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data")
parser.add_argument("run")
parser.add_argument("--games", type=int, help="use only this many games of dev and of test")
arguments = parser.parse_args()
corpus, run = rsa.read_corpus(arguments.data), rsa.load(arguments.run)
FOR_ALPHA = 1000  # the number of dev games to which each depth's alpha is fitted


def prepare(rounds):
    """The games, the alternatives in each, and the trials. World 0 is the target."""
    games = rsa.Games(corpus.referents, rounds["worlds"].tolist(), utterances=rounds["text"])
    alternatives = rsa.Alternatives(games, heard=games.utterances, speaker=run.speaker, samples=8)
    return games, alternatives, pd.DataFrame({"game": range(len(games)), "given": games.utterances, "choice": 0})


def at_depth(alternatives, depth):
    l0 = alternatives.bind(run.listener)  # the network runs here, and only once
    return lambda alpha: rsa.recurse(l0, depth, alpha=alpha, utterance_prior=alternatives.counts)


splits = {name: corpus.split(name).sample(frac=1, random_state=0)[: arguments.games] for name in ("dev", "test")}
_, alternatives, trials = prepare(splits["dev"][:FOR_ALPHA])
options = {"lapse": 0.001, "chains": 2, "draws": 200}
fits = {
    depth: rsa.fit(
        at_depth(alternatives, depth), trials, {"alpha": dist.LogNormal(-0.5, 1.0) if depth else 1.0}, **options
    )
    for depth in range(4)
}
comparison = rsa.compare(fits)
print(comparison.round(3).to_string(), "\n")

results, weights = {}, None
for split, rounds in splits.items():
    games, alternatives, trials = prepare(rounds)
    listeners = {
        f"depth {depth}": alternatives.of_heard(at_depth(alternatives, depth)(comparison["alpha"].fillna(1)[depth]))
        for depth in range(4)
    }
    listeners["inverts S0"] = rsa.LiteralListener(run.speaker).listen_all(games, games.utterances)

    def blend(literal, inverse, pragmatic, listeners=listeners):
        return rsa.Blend(
            {listeners["depth 0"]: literal, listeners["inverts S0"]: inverse, listeners["depth 1"]: pragmatic}
        )

    if weights is None:
        found = rsa.fit(
            blend,
            trials,
            dict.fromkeys(["literal", "inverse", "pragmatic"], dist.Normal(0.3, 1.0)),
            lapse=0.001,
            method="map",
        )
        weights = {name: found.posterior[name].item() for name in found.posterior.data_vars}
        print("Blend weights:", {name: round(weight, 3) for name, weight in weights.items()}, "\n")
    for name, table in (listeners | {"blend": blend(**weights).table()}).items():
        log = table.log.numpy()
        results[name, split] = {
            "accuracy": np.mean(log[:, 0] > log[:, 1:].max(1)),
            "perplexity": np.exp(-log[:, 0].mean()),
        }

table = pd.DataFrame(results).T.unstack()
# Monroe et al. call the listener that inverts S0 "L1", and our depth 1 "L2".
table["published", "dev"] = pd.Series({"depth 0": 0.8330, "inverts S0": 0.8051, "depth 1": 0.8395, "blend": 0.8484})
table["published", "test"] = pd.Series({"depth 0": 0.8508, "blend": 0.8698})
best = table["accuracy", "dev"].idxmax()
print(
    table.round(4).to_string(na_rep=""),
    f"\n\nBest on dev: {best}, with {table.loc[best, ('accuracy', 'test')]:.4f} on test.",
)
rsa.plot_comparison(comparison)
plt.show()
