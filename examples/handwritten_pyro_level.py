"""
A level in plain Pyro
=====================

What if the listener suspects that the speaker is not paying attention?

No argument of ``Listener`` says that, so this level is an ordinary Pyro model. It calls the speaker as it would a
distribution. ``PyroAgent`` makes it an agent, which the next speaker can address.

The game is that of Frank and Goodman (2012).
"""

import matplotlib.pyplot as plt
import pyro
import pyro.distributions as dist
import torch

from pragmatics import Lexicon, LiteralListener, PyroAgent, Speaker

lexicon = Lexicon(
    {
        "blue": ["blue square", "blue circle"],
        "green": ["green square"],
        "square": ["blue square", "green square"],
        "circle": ["blue circle"],
    }
)
s1 = Speaker(LiteralListener(lexicon), alpha=3)


def suspicious(utterance):
    world = pyro.sample("world", dist.Categorical(torch.ones(3)))
    distracted = pyro.sample("distracted", dist.Bernoulli(0.2))
    glimpsed = pyro.sample("glimpsed", dist.Categorical(torch.ones(3)))
    s1(torch.where(distracted.bool(), glimpsed, world), obs=utterance)


l1 = PyroAgent(suspicious, given={"utterance": lexicon.utterances}, over={"world": lexicon.worlds})
s2 = Speaker(l1, alpha=3)

print(l1.table(), s2.table(), sep="\n\n")
l1.table().plot()
plt.show()

# %%
# **What to notice.** No cell is zero: even after "circle", a square keeps some probability, since the speaker may have
# looked at the wrong object.
