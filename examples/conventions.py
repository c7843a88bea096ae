"""
Conventions
===========

How do two people come to agree on what a new word means?

The speaker does not know their partner's lexicon. After each round they see what the partner picked, and ``updated``
applies Bayes' rule. That gives a belief for each round, and so a speaker for each round.

After Hawkins, Frank and Goodman (2017), "Convention-formation in iterated reference games". The instance is made up.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, LiteralListener, Speaker, distribution, plot_curves, product

words, things = ["dax", "wug"], ["dancer", "skater"]
lexica = product(dax=things, wug=things)  # what each word names


def meaning(utterance, world, lexicon):
    return 0.8 if getattr(lexicon, utterance) == world else 0.2


l0 = LiteralListener(Lexicon(meaning, words, things, latents={"lexicon": lexica}))
rounds = [{"utterance": "dax", "world": "dancer"}, {"utterance": "wug", "world": "skater"}] * 3

belief = distribution(dict.fromkeys(lexica, 1), "lexicon").updated(l0.table(), rounds)
s1 = Speaker(l0, alpha=2, utility=lambda listener: belief.expect(listener.log))

print(s1.table().given(world="dancer"))
plot_curves(s1.table().to_pandas(), "round", world="dancer")
plt.show()

# %%
# **What to notice.** In round 1 the two words tie. Round 2 is about the skater, and it too makes "dax" likelier for the
# dancer, since "wug" is now taken.
