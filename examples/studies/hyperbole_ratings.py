"""The hyperbole model against people's ratings, with the data of Kao, Wu, Bergen and Goodman (2014)."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, product, tabulate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder with priors_used_by_authors.csv and Experiment1_normalized.csv")
data = parser.parse_args().data

measured = pd.read_csv(data / "priors_used_by_authors.csv").set_index(["domain", "price"])
domains, prices = measured.index.unique("domain"), measured.index.unique("price")
worlds = product(price=prices, affect=[False, True])


def weight(domain, world):
    price_prior, affect = measured.loc[domain, world.price]
    return price_prior * (affect if world.affect else 1 - affect)


prior = tabulate(weight, domain=domains, world=worlds)
questions = {
    "exact": "price",
    "rounded": lambda world: round(world.price, -1),
    "exact and affect": ["price", "affect"],
    "rounded and affect": lambda world: (round(world.price, -1), world.affect),
    "affect": "affect",
}
l0 = LiteralListener(Lexicon(lambda utterance, world: utterance == world.price, prices, worlds), prior=prior)
s1 = Speaker(l0, question=questions, prior=lambda utterance: 1.3 if utterance % 10 == 0 else 1.0)
l1 = Listener(s1, prior=prior, infers={"question": [0.17, 0.17, 0.17, 0.17, 0.34]})
predicted = (l1.table().marginal("world") ** 0.36).marginal("price").to_pandas()

ratings = pd.read_csv(data / "Experiment1_normalized.csv").rename(columns={"interpretation": "price"})
cells = predicted.merge(ratings.groupby(["domain", "utterance", "price"], as_index=False)["interpretationProb"].mean())
r = cells["probability"].corr(cells["interpretationProb"])
print(f"r = {r:.3f} over {len(cells)} cells")
cells.plot.scatter("probability", "interpretationProb", xlabel="model", ylabel="people", title=f"r = {r:.3f}")
plt.show()
