"""On generated data: does a design that is chosen for its information tell depth 2 from 3 better than a plain one?"""

import argparse
import functools
import itertools
import warnings

import numpy as np
import pandas as pd
import pyro.distributions as dist
from scipy import stats

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sets", type=int, default=100, help="the number of generated data sets for each figure")
parser.add_argument("--games", type=int, default=40, help="the number of generated games to choose among")
arguments = parser.parse_args()

# Wrong models are fitted on purpose here, and they push alpha to the edge of its prior.
warnings.filterwarnings("ignore", ".*edge of its prior", rsa.FitWarning)
DEPTHS, TRIALS = (2, 3), 600
priors = {"alpha": dist.LogNormal(0.5, 0.5), "lapse": dist.Beta(1.0, 9.0)}

# The game and the design of recovery.py.
scale = rsa.Lexicon({f"at least {least}": range(least, 6) for least in range(6)})
plain = pd.DataFrame({"given": scale.utterances, "count": TRIALS // 6})

# Generated games of the same size: six objects, each with up to four of six features, and a word for each feature.
words = list("abcdef")
things = ["".join(features) for size in range(1, 5) for features in itertools.combinations(words, size)]
generator = np.random.default_rng(0)
scenes = [" ".join(generator.choice(things, 6, replace=False)) for _ in range(arguments.games)]
rows = pd.DataFrame([{"scene": scene, "given": word} for scene in scenes for word in words if word in scene])


def games_of(table):
    games = rsa.TrialGames(
        table, lambda word, thing: word in thing, objects=lambda row: row["scene"].split(), utterances=words
    )
    return games.lexicon(), games.trials


def models(lexicon):
    return {depth: functools.partial(rsa.recurse, lexicon, depth) for depth in DEPTHS}


lexicon, candidates = games_of(rows)
chosen = rsa.choose_design(models(lexicon), candidates, priors, trials=TRIALS)
print(chosen[["scene", "given", "count"]].to_string(index=False))
print(f"These {TRIALS} trials, from {len(candidates)} candidates, should give {chosen.attrs['bits']:.2f} of 1 bit.")

designs = {
    "recovery.py's": lambda seed: (scale, plain),
    "six random candidates": lambda seed: games_of(rows.sample(6, random_state=seed).assign(count=TRIALS // 6)),
    "chosen": lambda seed: games_of(chosen),
}
truths = {"alpha 2, lapse .05": {"alpha": 2.0, "lapse": 0.05}, "from the priors": priors}


def is_recovered(design, truth, seed):
    """As in recovery.py, the depth with the best ELPD wins, and the fits are not told the priors of the truth."""
    lexicon, table = design(seed)
    depth = DEPTHS[seed % 2]
    trials = rsa.simulate(models(lexicon)[depth], table, truth, seed=seed)
    return rsa.compare(rsa.fit_depths(lexicon, trials, DEPTHS, seed=seed))["elpd"].idxmax() == depth


found = {}
for truth, design in itertools.product(truths, designs):
    seeds = range(1000, 1000 + arguments.sets)  # The design was chosen with the seed 0.
    found[truth, design] = sum(is_recovered(designs[design], truths[truth], seed) for seed in seeds)
    low, high = stats.binomtest(found[truth, design], arguments.sets).proportion_ci(method="wilson")
    print(
        f"{truth}, {design}: {found[truth, design]} of {arguments.sets} recovered [{low:.0%}, {high:.0%}]", flush=True
    )
