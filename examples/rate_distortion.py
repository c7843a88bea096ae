"""What if a speaker prefers the words that speakers already use?

Zaslavsky, Hu and Levy (2020), "A rate-distortion view of human pragmatic reasoning".
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralSpeaker, Speaker, collect, distribution, grid, plot_curves

lexicon = Lexicon(
    [[1.0, 0.1, 0.1], [1.0, 1.0, 0.1], [0.1, 1.0, 1.0]], ["hat", "glasses", "moustache"], ["hat", "middle", "moustache"]
)
prior = distribution(dict.fromkeys(lexicon.worlds, 1), "world")
alpha = grid(alpha=[0.5, 1.0, 1.2])  # below 1, words lose their meaning

speakers = {0: LiteralSpeaker(lexicon)}
for depth in range(1, 16):
    last = speakers[depth - 1]
    in_use = (prior * last.table()).marginal("utterance")
    speakers[depth] = Speaker(Listener(last, prior=prior), alpha=alpha, prior=in_use)

print(speakers[15].table())
plot_curves(collect(speakers), world="hat", utterance="hat")
plt.show()
