"""How do two people come to agree on what a new word means?

Hawkins, Frank and Goodman (2017), "Convention-formation in iterated reference games".
"""

import itertools

import matplotlib.pyplot as plt
import pandas as pd

from pragmatics import Lexicon, LiteralListener, Speaker, Table, distribution, plot_curves

words, things = ["dax", "wug"], ["dancer", "skater"]
lexica = list(itertools.product(things, repeat=2))  # what each word names
meanings = Lexicon(
    lambda utterance, world, lexicon: 0.95 if lexicon[words.index(utterance)] == world else 0.05,
    words,
    things,
    latents={"lexicon": lexica},
)
l0 = LiteralListener(meanings)
belief = distribution(dict.fromkeys(lexica, 1), "lexicon")

speakers = []
for said, picked in [("dax", "dancer"), ("wug", "skater"), ("dax", "dancer"), ("wug", "skater")]:
    speakers.append(Speaker(l0, alpha=2, utility=lambda listener, belief=belief: belief.expect(listener.log)).table())
    belief = Table.from_scores(belief.log + l0.table().log.sel(utterance=said, world=picked), "lexicon")

print(belief)
rounds = pd.concat(table.to_pandas().assign(round=number) for number, table in enumerate(speakers, 1))
plot_curves(rounds, "round", world="dancer")
plt.show()
