"""Why do speakers mention colour when size is enough? Fitted meanings, on the descriptions that Degen, Hawkins, Graf,
Kreiss and Goodman (2020) collected in their first experiment."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pyro.distributions as dist

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds degen_2020/trials.csv")
rows = pd.read_csv(parser.parse_args().data / "degen_2020" / "trials.csv")

# Only what an object shares with the target matters, so every target is called big and red.
said = rows["response"].map({"size": "big", "color": "red", "size_color": "big red"})
rows = rows.assign(given="big red", choice=said)


def objects(row):
    """In color42, colour is enough, and 2 of the 4 distractors share the target's size."""
    enough, distractors, sharing = row["condition"][:-2], int(row["condition"][-2]), int(row["condition"][-1])
    alike = "big blue" if enough == "color" else "small red"
    return ["big red"] + [alike] * sharing + ["small blue"] * (distractors - sharing)


def meaning(utterance, thing, size, colour):
    value = 1.0
    for word in utterance.split():
        reliability = size if word in ("big", "small") else colour
        value = value * (reliability if word in thing.split() else 1 - reliability)
    return value


descriptions = rsa.OfReferent(lambda thing: [*thing.split(), thing])
games = rsa.TrialGames(rows, meaning, objects=objects, utterances=descriptions, role="speaker", scale="log")


def model(alpha, size, colour, size_cost, colour_cost):
    def cost(utterance):
        return sum(size_cost if word in ("big", "small") else colour_cost for word in utterance.split())

    listener = rsa.LiteralListener(games.lexicon(size=size, colour=colour))
    return rsa.Speaker(listener, alpha=alpha, cost=cost, cost_inside=False)


priors = {"alpha": dist.Uniform(0.0, 40.0), "size": dist.Uniform(0.5, 1.0), "colour": dist.Uniform(0.5, 1.0)}
priors |= {"size_cost": dist.Uniform(0.0, 5.0), "colour_cost": dist.Uniform(0.0, 5.0)}
fit = rsa.fit(model, games.trials, priors, lapse=0.0)

cells = rsa.agreement(fit).query("option in ['big', 'red', 'big red']")
table = pd.DataFrame({name: fit.posterior[name].quantile([0.5, 0.025, 0.975]) for name in priors}).T
table = table.set_axis(["median", "2.5%", "97.5%"], axis="columns")
table.loc["r", "median"] = cells["model"].corr(cells["people"])
table["published"] = pd.Series({"r": 0.99, "colour": 0.88, "size": 0.79, "alpha": 32})
print(f"{len(games.trials):,} descriptions in {games.trials['game'].nunique()} games. r is over {len(cells)} cells.")
print(table.to_string(float_format="{:.3f}".format, na_rep=""))
cells.plot.scatter("model", "people", title=f"r = {table.loc['r', 'median']:.3f}")
plt.show()
