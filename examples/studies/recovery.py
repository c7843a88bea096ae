"""On simulated data: do intervals cover the true alpha, is the depth recovered, and do the grid and NUTS agree?"""

import argparse
import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyro.distributions as dist

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sets", type=int, default=200, help="the number of simulated data sets")
sets = parser.parse_args().sets

# Wrong models are fitted on purpose here, and they push alpha to the edge of its prior.
warnings.filterwarnings("ignore", ".*edge of its prior", rsa.FitWarning)

# Put your own game and design here, to see what they can tell apart.
lexicon = rsa.Lexicon({f"at least {least}": range(least, 6) for least in range(6)})
design = pd.DataFrame({"given": lexicon.utterances, "count": 100})
priors = {"alpha": dist.LogNormal(0.5, 0.5), "lapse": dist.Beta(1.0, 9.0)}


def model(depth):
    return lambda alpha: rsa.recurse(lexicon, depth, alpha=alpha)


rows = []
for seed in range(sets):
    trials = rsa.simulate(model(1), design, priors, seed=seed)
    draws = rsa.fit(model(1), trials, priors, seed=seed).posterior["alpha"]
    rows.append([trials.attrs["parameters"]["alpha"], *np.quantile(draws, [0.05, 0.5, 0.95])])
true, low, middle, high = np.array(rows).T
print(f"90% intervals cover the true alpha in {np.mean((low <= true) & (true <= high)):.1%} of {sets} data sets.")

found = []
for seed in range(max(4, sets // 5)):
    trials = rsa.simulate(model(seed % 4), design, {"alpha": 2.0}, lapse=0.05, seed=seed)
    found.append((seed % 4, rsa.compare(rsa.fit_depths(lexicon, trials, range(4), seed=seed))["elpd"].idxmax()))
print(
    pd.DataFrame(found, columns=["true depth", "best by ELPD"])
    .value_counts()
    .unstack(fill_value=0)
    .sort_index()
    .sort_index(axis=1)
)

trials = rsa.simulate(model(1), design, {"alpha": 2.0}, lapse=0.05)
for method in ("grid", "nuts"):
    result = rsa.fit(model(1), trials, priors, method=method, draws=min(500, 20 * sets))
    alpha, error = result.posterior["alpha"], float(az.mcse(result)["alpha"])
    print(f"{method}: alpha = {float(alpha.mean()):.3f} (Monte Carlo error {error:.3f}), sd {float(alpha.std()):.3f}")

plt.errorbar(true, middle, [middle - low, high - middle], fmt="o", markersize=3, alpha=0.5)
plt.axline((1, 1), slope=1, color="0.6")
plt.gca().set(xlabel="true alpha", ylabel="posterior median and 90% interval")
plt.show()
