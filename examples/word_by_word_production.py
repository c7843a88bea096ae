"""Does a speaker who chooses one word at a time say what one who plans ahead would?

Cohn-Gordon, Goodman and Potts (2019), "An incremental iterated response model of pragmatics".
"""

import math

import matplotlib.pyplot as plt

from pragmatics import Lexicon, LiteralListener, Speaker, distribution

worlds = ["red dress", "blue dress", "red hat"]
true_of = {"dress": worlds[:2], "red dress": worlds[:1], "red object": [worlds[0], worlds[2]]}
sentences = {utterance: (*utterance.split(), "<end>") for utterance in true_of}
prefixes = sorted({words[:length] for words in sentences.values() for length in range(len(words))})


def meaning(word, world, prefix):
    """The share of the completions of the prefix and the word that are true."""
    completions = [each for each, words in sentences.items() if words[: len(prefix) + 1] == (*prefix, word)]
    return sum(world in true_of[each] for each in completions) / max(len(completions), 1)


lexicon = Lexicon(meaning, ["red", "dress", "object", "<end>"], worlds, latents={"prefix": prefixes})
next_word = Speaker(LiteralListener(lexicon)).table().given(world="red dress")
chances = {
    utterance: math.prod(next_word.prob(prefix=words[:place], utterance=word) for place, word in enumerate(words))
    for utterance, words in sentences.items()
}
word_by_word = distribution(chances, "utterance")
planning_ahead = Speaker(LiteralListener(Lexicon(true_of))).table().given(world="red dress")

print("Word by word:", word_by_word, "\n\nPlanning ahead:", planning_ahead)
word_by_word.plot()
plt.show()
