"""
Metaphor
========

What do you learn from "John is a whale"?

A world is a kind of animal with three features. The speaker wants to convey one feature, and may name the wrong kind to
do so. ``marginal`` picks out parts of the world.

Kao, Bergen and Goodman (2014), "Formalizing the pragmatics of metaphor understanding". The priors are those of
Scontras, Tessler and Franke, "Probabilistic language understanding", chapter 3, rounded.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, product

worlds = product(kind=["whale", "person"], large=[1, 0], graceful=[1, 0], majestic=[1, 0])
whale = [0.305928, 0.138078, 0.179115, 0.130988, 0.094727, 0.053142, 0.060152, 0.037870]
person = [0.116876, 0.105788, 0.115681, 0.130847, 0.152882, 0.128098, 0.114695, 0.135133]
prior = [0.01 * each for each in whale] + [0.99 * each for each in person]

lexicon = Lexicon(lambda utterance, world: utterance == world.kind, ["whale", "person"], worlds)
l0 = LiteralListener(lexicon, prior=prior)
s1 = Speaker(l0, alpha=3, question={part: part for part in ("large", "graceful", "majestic")})
l1 = Listener(s1, prior=prior, infers="question")

table = l1.table().marginal("kind", "large")
print(table)
table.plot()
plt.show()

# %%
# **What to notice.** After "whale", John is still almost surely a person. But he is now probably a large one, which he
# is not after "person".
