"""
Reasoning over samples
======================

How can a speaker be pragmatic, when there are too many utterances to list?

A literal speaker and a literal listener are trained on generated scenes. S0 proposes descriptions of the target, and L0
says which of them would be understood. The two scenes here differ only in the colour of the square.

Andreas and Klein (2016), "Reasoning about pragmatics with neural listeners and speakers".
"""

import tempfile

import matplotlib.pyplot as plt

from pragmatics import Importance, Speaker, generated_corpus, reasoning_speaker, train

with tempfile.TemporaryDirectory() as folder:
    run = train(generated_corpus(), folder, epochs=20, baselines=False)

target = {"red circle:large", "blue square:small", "green triangle:large"}
distractor = {"red circle:large", "yellow square:small", "green triangle:large"}

said = reasoning_speaker(run.listener, run.speaker, lam=0.02).describe(target, [distractor], samples=100)
print(said, said.candidates.head(8).round(3).to_string(), sep="\n")

weighed = Speaker(run.listener, prior=run.speaker, alpha=5).describe(target, [distractor], method=Importance(1000))
print(f"\nImportance sampling: '{weighed}', with an effective sample size of {weighed.ess:.0f}.")
said.candidates.plot.scatter(
    "speaker_score", "listener_score", xlabel="log S0(u | target)", ylabel="log L0(target | u)"
)
plt.show()

# %%
# **What to notice.** Each point is a description that S0 drew. Those along the top leave L0 in no doubt, and the best
# of them mention the blue square. S1 picks the most fluent of these, at the top right.
