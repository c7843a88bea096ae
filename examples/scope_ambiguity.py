"""
Scope ambiguity
===============

Is "every apple isn't red" a fair thing to say when two of three are?

The sentence can mean that none are red (surface scope), or that not all are (inverse scope). L1 infers the scope and
the question under discussion. S2 addresses L1, and stands for a participant who judges the sentence.

Savinelli, Scontras and Pearl (2017), "Modeling scope ambiguity resolution as pragmatic inference". The instance is that
of Scontras, Tessler and Franke, "Probabilistic language understanding", chapter 4.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker


def meaning(utterance, world, scope):
    return utterance == "(silence)" or (world == 0 if scope == "surface" else world < 3)


lexicon = Lexicon(meaning, ["every-not", "(silence)"], range(4), latents={"scope": ["surface", "inverse"]})
questions = {"how many?": lambda red: red, "all red?": lambda red: red == 3, "none red?": lambda red: red == 0}
s1 = Speaker(LiteralListener(lexicon), question=questions)
l1 = Listener(s1, infers=["scope", "question"])
s2 = Speaker(l1)

print(l1.table().marginal("scope"), s2.table(), sep="\n\n")
s2.table().plot("bars")
plt.show()

# %%
# **What to notice.** With two red apples, S2 endorses the sentence half of the time, although it is false on the
# surface scope. L1 prefers the inverse scope, which is true in more worlds.
