"""
Lexical uncertainty
===================

Does "scored" exclude "aced", to a listener who is unsure what it means?

A player hit none, some or all of the shots. The speaker may use "scored" broadly, or in one of two narrower senses, and
the listener infers the lexicon together with the world.

Potts, Lassiter, Levy and Frank (2016), "Embedded implicatures as pragmatic inferences under compositional lexical
uncertainty".
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker

worlds = ["none", "some", "all"]
scored = {"broad": ["some", "all"], "not all": ["some"], "all": ["all"]}
meanings = Lexicon(
    lambda utterance, world, lexicon: (
        world in {"scored": scored[lexicon], "aced": ["all"], "(silence)": worlds}[utterance]
    ),
    ["scored", "aced", "(silence)"],
    worlds,
    latents={"lexicon": scored},
)
cost = {"(silence)": 5}
s1 = Speaker(LiteralListener(meanings), cost=cost)
l1 = Listener(s1, infers="lexicon")
# An expert speaker also wants the listener to learn the lexicon.
s2 = Speaker(l1, cost=cost, utility=lambda listener: listener.marginal("world").log + listener.marginal("lexicon").log)

print(l1.table().marginal("world"), s2.table().given(lexicon="not all"), sep="\n\n")
l1.table().marginal("world").plot()
plt.show()

# %%
# **What to notice.** "Scored" means some and not all with 0.71, although the listener began with no preference among
# the three senses. The second table is that of the expert speaker, whose sense is "not all".
