"""
Iterated best response
======================

Where does reasoning end, if everyone always picks the best option?

With an infinite alpha, an agent takes its best option and shares any ties. ``fixed_point`` adds levels until nothing
changes.

Franke (2011), "Quantity implicatures, exhaustive interpretation, and rational conversation".
"""

import math

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, fixed_point

lexicon = Lexicon({"glasses": ["glasses only", "both"], "hat": ["both"], "face": ["bare", "glasses only", "both"]})
l0 = LiteralListener(lexicon)


def best_response(listener):
    return Listener(Speaker(listener, alpha=math.inf), alpha=math.inf, fallback=l0)


listener, depth = fixed_point(best_response, l0)

print(f"Nothing changes at depth {depth}.", listener.table(), sep="\n")
listener.table().plot()
plt.show()

# %%
# **What to notice.** Each word ends up with one face. Even "face", which is true of all three, comes to mean the one
# that has nothing else to mention.
