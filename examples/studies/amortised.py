"""The amortised speaker of any run: how well it is understood by a model, and how good a proposal it is.

First: pragmatics train DATA --out RUN --amortise
"""

import argparse

import numpy as np
import pandas as pd

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("run")
parser.add_argument("--games", type=int, help="use only about this many games")
arguments = parser.parse_args()
run = rsa.load(arguments.run)

speakers = {name: speaker for name, speaker in run.speakers.items() if name in ("literal", "compiled", "pragmatic")}
for alpha in (10, 49):
    speakers[f"amortised, alpha {alpha}, one sample"] = run.amortised(alpha)
    speakers[f"amortised, alpha {alpha}, greedy"] = run.amortised(alpha).using(rsa.Greedy())
table = rsa.evaluate(run, speakers=speakers, games=arguments.games)
print(table[["speaker", "condition", "accuracy", "low", "high", "length", "fluency"]].round(3).to_string(index=False))

# A proposal that always said one thing would have a perfect effective sample size. So on some of the games, each
# proposal's estimate of the probability of S1's likeliest utterance is also held against that of 5,000 draws from S0.
s1 = rsa.Speaker(run.listener, prior=run.speaker, alpha=10)
games = run.games[:: max(1, len(run.games) // (arguments.games or len(run.games)))]
some = games[:: max(5, len(games) // 200)]
reference = [said.candidates.iloc[0] for said in s1.describe_all(some, method=rsa.Importance(5000), seed=1)]
rows = []
for name, proposal in {"S0": run.speaker, "amortised": run.amortised(10)}.items():
    sampler = s1.using(rsa.Importance(100, proposal=proposal))
    errors = [
        said.candidates.set_index("utterance")["probability"].get(best["utterance"], 0) - best["probability"]
        for said, best in zip(sampler.describe_all(some), reference, strict=True)
    ]
    ess = np.mean([said.ess for said in sampler.describe_all(games)])
    rows.append({"proposal": name, "mean ess": ess, "rms error": np.sqrt(np.mean(np.square(errors)))})
proposals = pd.DataFrame(rows).set_index("proposal")
print(f"\nImportance(100) for S1 with alpha 10:\n{proposals.round(3)}")
