"""
Rate and distortion
===================

What if a speaker prefers the words that speakers already use?

Each speaker's prior over utterances is how often the speaker before it used them. ``recurse`` has no such option, so
the levels are built in a loop, and ``collect`` gathers their tables.

Zaslavsky, Hu and Levy (2020), "A rate-distortion view of human pragmatic reasoning".
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralSpeaker, Speaker, collect, distribution, grid, plot_curves

lexicon = Lexicon(
    [[1.0, 0.1, 0.1], [1.0, 1.0, 0.1], [0.1, 1.0, 1.0]], ["hat", "glasses", "moustache"], ["hat", "middle", "moustache"]
)
prior = distribution(dict.fromkeys(lexicon.worlds, 1), "world")
alpha = grid(alpha=[0.5, 1.0, 1.2])

speakers = {0: LiteralSpeaker(lexicon)}
for depth in range(1, 16):
    last = speakers[depth - 1]
    in_use = (prior * last.table()).marginal("utterance")
    speakers[depth] = Speaker(Listener(last, prior=prior), alpha=alpha, prior=in_use)

print(speakers[15].table())
plot_curves(collect(speakers), world="hat", utterance="hat")
plt.show()

# %%
# **What to notice.** Alpha 1 is a turning point. Above it, each world gets a word of its own. Below it, the speaker
# comes to say the same things in every world.
