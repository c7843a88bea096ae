"""
Irony
=====

Why does "terrible weather" mean amazing weather in California?

The speaker may want to convey the weather, how they feel about it, or only how strongly they feel. Terrible weather is
rare here.

Kao and Goodman (2015), "Let's talk (ironically) about the weather". The priors are those of Scontras, Tessler and
Franke, "Probabilistic language understanding", chapter 3.
"""

import matplotlib.pyplot as plt

from pragmatics import Lexicon, Listener, LiteralListener, Speaker, product

weather = {"terrible": 0.01, "ok": 0.5, "amazing": 0.5}
unhappy = {"terrible": 0.99, "ok": 0.5, "amazing": 0.01}
aroused = {"terrible": 0.9, "ok": 0.1, "amazing": 0.9}
worlds = product(weather=weather, valence=[-1, 1], arousal=["low", "high"])


def prior(world):
    valence = unhappy[world.weather] if world.valence < 0 else 1 - unhappy[world.weather]
    arousal = aroused[world.weather] if world.arousal == "high" else 1 - aroused[world.weather]
    return weather[world.weather] * valence * arousal


lexicon = Lexicon(lambda utterance, world: utterance == world.weather, weather, worlds)
l0 = LiteralListener(lexicon, prior=prior)
s1 = Speaker(l0, question={part: part for part in ("weather", "valence", "arousal")})
l1 = Listener(s1, prior=prior, infers="question")

print(l1.table().marginal("weather"))
l1.table().marginal("weather").plot()
plt.show()

# %%
# **What to notice.** "Terrible" is hardly ever taken literally, and nearly half of the time it means amazing. The two
# extremes share their high arousal, so either word can convey that.
