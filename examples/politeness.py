"""
Politeness
==========

How good was your talk, if a kind colleague calls it "good"?

A world is a rating from one to five hearts. The speaker's utility mixes being understood with making the listener feel
good, and the listener infers the weight, ``honesty``.

Yoon, Tessler, Goodman and Frank (2016), "Talking with tact". The numbers are those of Scontras, Tessler and Franke,
"Probabilistic language understanding", chapter 9.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, grid

fits = {
    "terrible": [0.95, 0.85, 0.02, 0.02, 0.02],
    "bad": [0.85, 0.95, 0.02, 0.02, 0.02],
    "okay": [0.02, 0.25, 0.95, 0.65, 0.35],
    "good": [0.02, 0.05, 0.55, 0.95, 0.93],
    "amazing": [0.02, 0.02, 0.02, 0.65, 0.95],
}
honesty = grid(honesty=[0.1, 0.3, 0.5, 0.7, 0.9])


def utility(listener):
    return honesty * listener.log + (1 - honesty) * listener.expect(lambda hearts: 1.25 * hearts)


l0 = LiteralListener(Lexicon(list(fits.values()), fits, worlds=[1, 2, 3, 4, 5]))
s1 = Speaker(l0, alpha=10, utility=utility)
l1 = Listener(s1, infers="honesty")
s2 = Speaker(l1, utility=lambda listener: listener.log)  # wants to convey both the hearts and how honest it is

print(l1.table().marginal("world"), l1.table().marginal("honesty"), s2.table().given(world=1), sep="\n\n")
l1.table().marginal("world").plot()
plt.show()

# %%
# **What to notice.** "Good" most likely means three hearts, although it fits four and five best. "Amazing" is the least
# informative word, and a sign of a kind speaker. Harsh words are believed.
