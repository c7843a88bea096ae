"""Which depth explains people's clicks, and which their words? Colors in Context (Monroe et al. 2017).

First: pragmatics train rounds.csv --architecture recurrent --no-baselines --out RUN
"""

import argparse

import matplotlib.pyplot as plt

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("run")
parser.add_argument("--games", type=int, default=1000, help="how many of the test games to fit")
arguments = parser.parse_args()
run = rsa.load(arguments.run)

table = rsa.compare_run(run, range(4), games=arguments.games)
print(table.drop(columns=["weight", "r"]).round(2).to_string(index=False))

# A deep speaker's likelihood is biased with few alternatives. Does it settle?
games = run.games[:: len(run.games) // arguments.games * 5]
for depth in (1, 2, 3):
    speaker = rsa.recurse(run.listener, depth, agent="speaker", alpha=2, utterance_prior=run.speaker)
    found = {n: speaker.log_likelihood(games, games.utterances, samples=n) for n in (4, 8, 32, 128)}
    print(f"depth {depth}:", {n: round(float(each["log_likelihood"].mean()), 3) for n, each in found.items()})

rsa.plot_comparison(table)
plt.show()
