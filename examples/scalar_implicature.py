"""
Scalar implicature
==================

Why does "some" suggest "not all"?

A world is how many of four apples are red. "Some" is true when all four are, but that speaker had a stronger word.
``sweep`` gives the answer at many depths and alphas at once.

Goodman and Stuhlmüller (2013), "Knowledge and implicature".
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, plot_curves, recurse, sweep

lexicon = Lexicon({"none": [0], "some": [1, 2, 3, 4], "all": [4]})
l1 = recurse(lexicon, depth=1)

print(l1.table())
plot_curves(sweep(lexicon, depths=6, alpha=[0.5, 1, 2]), utterance="some", world=4)
plt.show()

# %%
# **What to notice.** The chance of all four after "some" falls from 0.25 to 0.06 in one level. With alpha 1 or more,
# further levels take it towards 0. With alpha 0.5 it levels off, so depth alone does not complete the implicature.
