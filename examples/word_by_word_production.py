"""
Speaking word by word
=====================

Does a speaker who chooses one word at a time say what one who plans ahead would?

``WordByWord`` has a speaker reason about each next word, given those so far. ``OneOf`` sets it beside the speaker who
weighs whole utterances.

Cohn-Gordon, Goodman and Potts (2019), "An incremental iterated response model of pragmatics".
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, LiteralListener, OneOf, Speaker, WordByWord

lexicon = Lexicon(
    {"dress": ["red dress", "blue dress"], "red dress": ["red dress"], "red object": ["red dress", "red hat"]}
)
planning_ahead = Speaker(LiteralListener(lexicon))
word_by_word = WordByWord(lexicon, lambda words: Speaker(LiteralListener(words)))

both = OneOf(speaker={"planning ahead": planning_ahead, "word by word": word_by_word})
table = both.table().given(world="red dress")
print(table)
table.plot()
plt.show()

# %%
# **What to notice.** The planner prefers "red dress", which leaves no doubt. The word-by-word speaker prefers the
# ambiguous "dress". It does begin with "red" more often, but a third of the time it then goes on with "object".
