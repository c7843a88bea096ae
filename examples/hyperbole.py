"""
Hyperbole
=========

Did the kettle really cost $10,000?

A world has a price and a feeling. The speaker wants to answer one question under discussion, which may be only about
the feeling, and the listener infers which. Round numbers cost less to say.

Kao, Wu, Bergen and Goodman (2014), "Nonliteral understanding of number words". The priors here are made up.
``studies/hyperbole_ratings.py`` uses the measured ones, and compares with people.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, product

price_prior = {50: 0.42, 51: 0.40, 500: 0.06, 501: 0.06, 1000: 0.02, 1001: 0.02, 10000: 0.01, 10001: 0.01}
worlds = product(price=price_prior, annoyed=[False, True])


def prior(world):
    annoyance = world.price / (world.price + 100)
    return price_prior[world.price] * (annoyance if world.annoyed else 1 - annoyance)


questions = {
    "exact price": "price",
    "rough price": lambda world: round(world.price, -1),
    "exact price and feeling": ["price", "annoyed"],
    "rough price and feeling": lambda world: (round(world.price, -1), world.annoyed),
    "feeling": "annoyed",
}
lexicon = Lexicon(lambda utterance, world: utterance == world.price, price_prior, worlds)
l0 = LiteralListener(lexicon, prior=prior)
s1 = Speaker(l0, question=questions, cost=lambda utterance: 0.0 if utterance % 10 == 0 else 1.0)
l1 = Listener(s1, prior=prior, infers="question")

print(l1.table().marginal("price"), l1.table().marginal("annoyed"), sep="\n\n")
l1.table().marginal("price").plot()
plt.show()

# %%
# **What to notice.** "10,000" is taken to mean about 50 more often than about 10,000, and it says almost surely that
# the speaker is annoyed. Along the diagonal, a sharp number such as 51 is taken more literally than a round one.
