"""
Redundant modifiers
===================

Why say "small blue" when "small" would do?

Words are not perfectly reliable, and words for size are less reliable than words for colour. So meanings are numbers,
and not just true or false.

Degen, Hawkins, Graf, Kreiss and Goodman (2020), "When redundancy is useful".
"""

import math

import matplotlib.pyplot as plt

from pragmatics import Lexicon, LiteralListener, Speaker

worlds = ["big blue", "big red", "small blue"]
reliability = {"big": 0.8, "small": 0.8, "blue": 0.99, "red": 0.99}


def meaning(utterance, world):
    return math.prod(reliability[word] if word in world else 1 - reliability[word] for word in utterance.split())


# scale="log" says that L0 is proportional to exp(meaning), as in the paper.
lexicon = Lexicon(meaning, [*reliability, *worlds], worlds, scale="log")
l0 = LiteralListener(lexicon)
s1 = Speaker(l0, alpha=30)

print(s1.table())
s1.table().plot()
plt.show()

# %%
# **What to notice.** The small blue thing is the only small one, and yet it is called "small blue" with 0.79. The only
# red thing is called just "red". Speakers add a redundant colour, and seldom a redundant size.
