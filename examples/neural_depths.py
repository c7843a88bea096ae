"""
Depth over networks
===================

Does deeper reasoning help trained networks, and can a fit find a speaker's depth?

First, listeners and speakers at depths 0 to 3 play games on generated scenes, and a model judges the speakers. Then S1
stands in for people, and three depths are fitted to what it said.

After Monroe, Hawkins, Goodman and Potts (2017), "Colors in context".
"""

import tempfile

import matplotlib.pyplot as plt

import pragmatics as rsa

with tempfile.TemporaryDirectory() as folder:
    run = rsa.train(rsa.generated_corpus(), folder, baselines=False)
    accuracy = rsa.evaluate(run, "depth", alpha=4)
    games = run.games[:150]
print(accuracy[["role", "depth", "accuracy", "low", "high"]].round(3).to_string(index=False))

# Let S1 stand in for people. Its utterances are draws, and not its best ones.
s1 = rsa.Speaker(run.listener, prior=run.speaker, alpha=4)
candidates = s1.describe_all(games, method=rsa.Importance(300)).candidates
said = candidates.groupby("game").sample(1, weights="probability", random_state=0)["utterance"]
played = rsa.Games(games.referents, games.worlds, utterances=said)

comparison = rsa.compare_run(run, range(3), role="speaker", games=played, samples=4)
print(comparison[["depth", "alpha", "cost", "lapse", "elpd_diff", "se_diff"]].round(3).to_string(index=False))
rsa.plot_comparison(comparison)
plt.show()

# %%
# **What to notice.** The speaker gains most from its first level. The listener gains little from any, since this corpus
# was generated with no distractor in view, and the control, who has both networks and does not reason, gains as much.
# The fit prefers depth 1, which made the utterances, and finds an alpha near the true 4.
