"""Why does "some" suggest "not all"? Goodman and Stuhlmüller (2013), "Knowledge and implicature"."""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, plot_curves, recurse, sweep

lexicon = Lexicon({"none": [0], "some": [1, 2, 3, 4], "all": [4]})
l1 = recurse(lexicon, depth=1)

print(l1.table())
plot_curves(sweep(lexicon, depths=6, alpha=[0.5, 1, 2]), utterance="some", world=4)
plt.show()
