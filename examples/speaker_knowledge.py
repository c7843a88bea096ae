"""
A speaker who does not know
===========================

Does "some" still mean "not all" from a speaker who saw only some of the apples?

The speaker looks at one, two or all of three apples, and the listener knows how many. That number is ``access``. The
speaker has a ``belief`` in place of the world, and the listener infers what they saw.

Goodman and Stuhlmüller (2013), "Knowledge and implicature". The base rate is that of Scontras, Tessler and Franke,
"Probabilistic language understanding", chapter 2.
"""

import matplotlib.pyplot as plt
from scipy.stats import binom, hypergeom

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, distribution

red = range(4)  # how many of the three apples are red
lexicon = Lexicon({"none": [0], "some": [1, 2, 3], "all": [3]}, worlds=red)
prior = distribution(lambda world: binom.pmf(world, 3, 0.8), "world", world=red)
sees = distribution(
    lambda seen, access, world: hypergeom.pmf(seen, 3, world, access), "seen", seen=red, access=[1, 2, 3], world=red
)

l0 = LiteralListener(lexicon, prior=prior)
s1 = Speaker(l0, belief=sees.posterior(prior))
l1 = Listener(s1, prior=prior, infers={"seen": sees})

table = l1.table().marginal("world").given(utterance="some")
print(table)
table.plot()
plt.show()

# %%
# **What to notice.** From a speaker who saw everything, "some" leaves only 0.27 for all three apples. From one who saw
# a single apple it leaves 0.64. Ignorance cancels the implicature.
