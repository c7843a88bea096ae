"""Do individuals differ in depth? The trials of Franke and Degen (2016), "Reasoning in reference games"."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyro.distributions as dist
import torch
from scipy.optimize import least_squares

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder with games.csv, salience_E10.csv and the trial files")
parser.add_argument("--draws", type=int, default=500, help="for each of four chains")
arguments = parser.parse_args()
data = arguments.data

games = (
    pd.read_csv(data / "games.csv").melt(["game", "object"], var_name="utterance").rename(columns={"object": "world"})
)
lexicon = rsa.Lexicon(games)
objects = {"target": "tt", "competitor": "tc", "distractor": "td"}
salience = pd.read_csv(data / "salience_E10.csv", index_col="game").rename(columns=objects).to_dict("index")


def read(name, excluded, given, choices):
    columns = {"game": "redimptype", "choice": "response", "participant": "workerid"}
    trials = rsa.read_trials(data / name, columns)[["game", "choice", "participant"]]
    trials = trials[~trials["participant"].isin(map(str, excluded))]
    return trials.assign(given=np.where(trials["game"] == "simple", *given), choice=trials["choice"].map(choices))


words = {"target": "mt", "competitor": "mc", "distractor1": "md1", "distractor2": "md2"}
trials = {
    "listener": read("comprehension_E10.csv", [7, 14, 32, 49, 55], ("mc", "mt"), objects),
    "speaker": read("production_E10.csv", [48, 59], ("tc", "tt"), words),
}
l0, s0 = rsa.LiteralListener(lexicon), rsa.LiteralSpeaker(lexicon)


def population(role, alpha, error):
    """The authors' model: a speaker who errs, and a listener who inverts that speaker."""
    speaker = rsa.distribution(rsa.Speaker(l0, alpha=alpha).table().probs * (1 - 4 * error) + error, "utterance")
    return speaker if role == "speaker" else rsa.Listener(speaker, prior=salience).table()


def proportions(role, alpha, error):
    names = (
        {"world": "choice", "utterance": "given"} if role == "listener" else {"world": "given", "utterance": "choice"}
    )
    people = trials[role].groupby(["game", "given"])["choice"].value_counts(normalize=True).reset_index()
    return population(role, alpha, error).to_pandas().rename(columns=names).merge(people)


cells = []
for role in trials:
    best = least_squares(
        lambda x, role=role: proportions(role, *x).eval("probability - proportion"), [2, 0.01], bounds=(0, [20, 0.25])
    ).x
    print(f"{role}: alpha {best[0]:.2f}, error {best[1]:.4f}")
    cells.append(proportions(role, *best))
cells = pd.concat(cells)
print(f"r = {cells['probability'].corr(cells['proportion']):.3f} over {len(cells)} proportions")


def types(role, alpha):
    """Agents who take no, one or two steps of reasoning about the other."""
    if role == "listener":
        return {0: l0, 1: rsa.Listener(s0, alpha=alpha), 2: rsa.Listener(rsa.Speaker(l0, alpha=alpha), alpha=alpha)}
    return {0: s0, 1: rsa.Speaker(l0, alpha=alpha), 2: rsa.Speaker(rsa.Listener(s0, alpha=alpha), alpha=alpha)}


axes = plt.subplots(2, 1, figsize=(9, 5), layout="constrained")[1]
positive, errors = dist.LogNormal(0.5, 1.0), dist.Uniform(0.0, 0.25)
for role, ax in zip(trials, axes, strict=True):
    options = {"trials": trials[role], "draws": arguments.draws}
    fits = {
        "population": rsa.fit(
            lambda alpha, error, role=role: population(role, alpha, error),
            priors={"alpha": positive, "error": errors},
            lapse=0,
            **options,
        ),
        "mixture of depths": rsa.fit(
            lambda alpha, shares, role=role: rsa.Mixture(types(role, alpha), shares),
            priors={"alpha": positive, "shares": dist.Dirichlet(torch.ones(3))},
            **options,
        ),
    }
    print(f"\nLeaving out one {role} at a time:\n{rsa.compare(fits, leave_out='participant').round(3).to_string()}")
    posterior = fits["mixture of depths"].posterior
    print("Shares of depths 0, 1 and 2:", posterior["shares"].mean(("chain", "draw")).to_numpy().round(2))
    people = posterior["type_probability"].mean(("chain", "draw")).to_pandas()
    people.sort_values(["2", "1"]).plot.bar(
        stacked=True, width=1, ax=ax, xticks=[], xlabel=f"{role}s", ylabel="P(depth)"
    )
    ax.legend(title="depth", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()
