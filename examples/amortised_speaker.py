"""Compile the pragmatic speaker into a network that speaks in one pass, on generated scenes.

Andreas and Klein (2016), "Reasoning about pragmatics with neural listeners and speakers", ask whether that can be done.
"""

import tempfile

import matplotlib.pyplot as plt
import pandas as pd
import pyro

from pragmatics import Importance, Speaker, evaluate, generated_corpus, train

with tempfile.TemporaryDirectory() as folder:
    run = train(generated_corpus(1000), folder, baselines=False, amortise=True)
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
ess.plot.hist(bins=20, alpha=0.6, xlabel="effective sample size of 100 draws", ylabel="games")
plt.show()
