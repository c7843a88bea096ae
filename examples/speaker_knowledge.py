"""Does "some" still mean "not all" from a speaker who saw only some of the apples?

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
