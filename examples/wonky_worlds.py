"""
Wonky worlds
============

Marbles always sink, so why does "some of the marbles sank" still mean not all?

The listener is unsure whether its usual prior holds here. So the prior depends on a latent, ``kind``, which the
listener infers.

Degen, Tessler and Goodman (2015), "Wonky worlds: listeners revise world knowledge when utterances are odd".
"""

import matplotlib.pyplot as plt
from scipy.stats import binom

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, distribution

sank = range(16)
lexicon = Lexicon({"none": [0], "some": sank[1:], "all": [15]}, worlds=sank)
prior = distribution(
    lambda kind, world: binom.pmf(world, 15, 0.995) if kind == "usual" else 1,
    "world",
    kind=["usual", "wonky"],
    world=sank,
)
s1 = Speaker(LiteralListener(lexicon, prior=prior), alpha=10)
l1 = Listener(s1, prior=prior, infers={"kind": {"usual": 0.5, "wonky": 0.5}})

print(l1.table().marginal("kind"), l1.table().marginal("world").given(utterance="some"), sep="\n\n")
l1.table().marginal("world").plot()
plt.show()

# %%
# **What to notice.** "Some" would be an odd thing to say of usual marbles, so the listener gives 0.70 to their being
# wonky. All fifteen then have only 0.24, though the usual prior gives them over 0.9.
