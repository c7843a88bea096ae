"""
An amortised speaker
====================

Can the pragmatic speaker be compiled into a network that speaks in one pass?

With ``amortise=True``, a further network learns to approximate S1. It can speak by itself, or propose utterances for S1
as a Pyro guide. The scenes are generated, and a model judges.

Andreas and Klein (2016), "Reasoning about pragmatics with neural listeners and speakers", ask whether that can be done.
"""

import tempfile

import matplotlib.pyplot as plt
import pandas as pd
import pyro

from pragmatics import Importance, Speaker, evaluate, generated_corpus, train

with tempfile.TemporaryDirectory() as folder:
    run = train(generated_corpus(2000), folder, epochs=5, baselines=False, amortise=True)
    table = evaluate(run, speakers=["literal", "amortised", "pragmatic"])
print(table.query("condition == 'all'")[["speaker", "accuracy", "fluency"]].round(3).to_string(index=False))

s1, guide = Speaker(run.listener, prior=run.speaker, alpha=10), run.amortised(alpha=10)
target, distractors = {"red circle:large", "blue square:small"}, [{"red circle:large", "green square:small"}]
posterior = pyro.infer.Importance(
    s1.utterance_model(target, distractors), guide.utterance_model(target, distractors), 100
)
print(f"\nAs a Pyro guide, its 100 draws are worth {posterior.run().get_ESS():.0f} from S1.")

ess = pd.DataFrame(
    {
        name: [said.ess for said in s1.describe_all(run.games[::10], method=Importance(100, proposal=proposal))]
        for name, proposal in {"S0": run.speaker, "amortised": guide}.items()
    }
)
print(ess.mean().round(1).to_frame("mean effective sample size"))
ess.plot.hist(bins=20, alpha=0.6, xlabel="effective sample size of 100 draws", ylabel="games")
plt.show()

# %%
# **What to notice.** The amortised speaker is understood about as often as the pragmatic one, with no search. As a
# proposal it wastes fewer draws than S0 does, so its effective sample sizes lie to the right.
