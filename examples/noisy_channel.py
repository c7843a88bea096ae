"""
A noisy channel
===============

Why say the longer "Robert", when "Rob" is just as true?

"Rob" may be heard as "Bob". A ``channel`` says what may be heard for each thing that is said, and both the speaker and
the listener allow for it.

After Bergen and Goodman (2015), "The strategic use of noise in pragmatic reasoning". The instance is made up.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker

lexicon = Lexicon({"Bob": ["Bob"], "Rob": ["Rob"], "Robert": ["Rob"], "Alice": ["Alice"]})
channel = {  # what is said, and the chance of each thing that may be heard
    "Bob": {"Bob": 0.8, "Rob": 0.2},
    "Rob": {"Rob": 0.8, "Bob": 0.2},
    "Robert": {"Robert": 1.0},
    "Alice": {"Alice": 1.0},
}
l0 = LiteralListener(lexicon, channel=channel)
s1 = Speaker(l0, alpha=4, cost={"Robert": 0.3}, channel=channel)
l1 = Listener(s1, channel=channel)

print(s1.table(), l1.table(), sep="\n\n")
s1.table().plot()
plt.show()

# %%
# **What to notice.** The speaker pays for "Robert" two times in three. A listener who hears "Rob" therefore suspects a
# misheard "Bob", and gives that nearly a half.
