"""
Vague adjectives
================

How expensive is "expensive"?

The word is true above a threshold, which the listener does not know. The threshold is a latent of the lexicon. L0 and
S1 are given it, and L1 infers it together with the price.

Lassiter and Goodman (2013), "Context, scale structure, and statistics in the interpretation of positive-form
adjectives". The numbers are those of Scontras, Tessler and Franke, "Probabilistic language understanding", chapter 5.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker

prices = {2: 1, 6: 2, 10: 3, 14: 4, 18: 4, 22: 3, 26: 2, 30: 1}  # each price of a book, and its prior weight
lexicon = Lexicon(
    lambda utterance, world, threshold: utterance == "(silence)" or world >= threshold,
    ["expensive", "(silence)"],
    prices,
    latents={"threshold": prices},
)
l0 = LiteralListener(lexicon, prior=prices)
s1 = Speaker(l0, alpha=10, cost={"expensive": 1}, cost_inside=False)
l1 = Listener(s1, prior=prices, infers="threshold")

print(l1.table().marginal("world"), l1.table().marginal("threshold"), sep="\n\n")
l1.table().marginal("world").plot()
plt.show()

# %%
# **What to notice.** The likeliest prices move from 14 and 18 in the prior to 18 and 22. The threshold settles in the
# middle: a low one would make the word useless, and a high one would seldom be met.
