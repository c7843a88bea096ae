"""
The reference game
==================

Why does "blue" mean the blue square?

A speaker picks out one of three objects with one word. "Blue" is true of two of them, and yet listeners agree on which
is meant.

Frank and Goodman (2012), "Predicting pragmatic reasoning in language games".
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker

lexicon = Lexicon(
    {
        "blue": ["blue square", "blue circle"],
        "green": ["green square"],
        "square": ["blue square", "green square"],
        "circle": ["blue circle"],
    }
)
l0 = LiteralListener(lexicon)
s1 = Speaker(l0, alpha=1.0)
l1 = Listener(s1)

print(s1.table(), l1.table(), sep="\n\n")
l1.table().plot()
plt.show()

# %%
# **What to notice.** After "blue", L1 gives the blue square 0.6, where L0 would give 0.5. The speaker's table shows
# why: the blue circle has a word of its own, so it is called "blue" only a third of the time.
