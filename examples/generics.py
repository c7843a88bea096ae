"""
Generics
========

Why is "birds lay eggs" true, and "birds are female" not, when half of them do each?

A world is the share of a kind that has the property. A generic says that this share is above some threshold, which the
literal listener sums out. The properties differ only in their priors.

Tessler and Goodman (2019), "The language of generalization". The form of the priors is that of Scontras, Tessler and
Franke, "Probabilistic language understanding", chapter 7.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, LiteralListener, Speaker, distribution, tabulate

prevalences = [each / 100 for each in range(1, 100, 2)]
thresholds = [each / 100 for each in range(2, 100, 2)]
# The share of kinds that have the property at all, and its mean prevalence and concentration among those.
properties = {"lay eggs": (0.3, 0.5, 10), "are female": (0.99, 0.5, 50), "carry malaria": (0.01, 0.01, 5)}


def beta(mean, concentration):
    a, b = mean * concentration, (1 - mean) * concentration
    return distribution(lambda world: world ** (a - 1) * (1 - world) ** (b - 1), "world", world=prevalences).probs


mixtures = {name: share * beta(*shape) + (1 - share) * beta(0.01, 100) for name, (share, *shape) in properties.items()}
lexicon = Lexicon(
    lambda utterance, world, threshold: utterance == "(silence)" or world > threshold,
    ["generic", "(silence)"],
    prevalences,
    latents={"threshold": thresholds},
)
l0 = LiteralListener(lexicon, prior=tabulate(mixtures, property=properties), infers="threshold")
s1 = Speaker(l0, alpha=2)

table = s1.table().given(world=0.51)
print(table)
table.plot()
plt.show()

# %%
# **What to notice.** At the same prevalence of about a half, the speaker endorses "lay eggs" with 0.92 and "are female"
# with only 0.52. Most kinds lay no eggs, so the first is news. Nearly all kinds are half female.
