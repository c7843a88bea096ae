"""
Polite vagueness
================

What does a kind speaker mean by a vague "good"?

Two variants make one model: the lexicon has a threshold, and the speaker has a social utility. Here the listener knows
how honest the speaker is, so ``honesty`` stays an axis of the result.

The threshold is that of Lassiter and Goodman (2013), and the utility that of Yoon, Tessler, Goodman and Frank (2016).
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, grid


def meaning(utterance, world, threshold):
    true = {"good": world >= threshold, "not good": world < threshold, "(silence)": True}[utterance]
    return 0.98 if true else 0.02  # a white lie is unlikely, and not impossible


stars = [1, 2, 3, 4, 5]
lexicon = Lexicon(meaning, ["good", "not good", "(silence)"], stars, latents={"threshold": stars[1:]})
honesty = grid(honesty=[0.2, 0.6, 1.0])
s1 = Speaker(
    LiteralListener(lexicon),
    alpha=3,
    utility=lambda listener: honesty * listener.log + (1 - honesty) * listener.expect(lambda world: world),
)
l1 = Listener(s1, infers="threshold")

table = l1.table().marginal("world").given(utterance="good")
print(table)
table.plot()
plt.show()

# %%
# **What to notice.** From an honest speaker, "good" rules out one star. From one who mostly wants to be kind, it tells
# the listener almost nothing.
