"""A pretrained model's literal and pragmatic captions, on the caption-overlap clusters of a run's test pictures.

The run supplies only the clusters and the judges. `second_judge` matches each caption to people's captions, and
`support` is the probability that those entail it.
"""

import argparse

import numpy as np

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("run")
parser.add_argument("--targets", type=int, default=200)
arguments = parser.parse_args()
run = rsa.load(arguments.run)

# Whole clusters, evenly from the tightest to the loosest, so that each picture is encoded once.
overlap = np.flatnonzero(np.array(run.games.conditions) == "TS2").reshape(-1, run.games.worlds.shape[1])
wanted = -(-arguments.targets // overlap.shape[1])
games = run.games[overlap[((np.arange(wanted) + 0.5) * len(overlap) / wanted).astype(int)].ravel()[: arguments.targets]]

# Short captions are more often true, so two more literal speakers may stop wherever the pragmatic one may. One says
# its likeliest caption of about ten words, to a listener who learns nothing, and one its likeliest of any length.
speakers = rsa.pretrained_speakers()
literal = speakers["literal"]
deaf = rsa.LiteralListener(lambda captions, pictures: np.zeros((len(captions), len(pictures))), scale="log")
as_long = rsa.Speaker(deaf, prior=literal, cost=lambda caption: 3 * abs(len(caption.split()) - 10))
speakers["literal, as long"] = as_long.using(rsa.Phrases())
speakers["literal, any length"] = literal.using(rsa.Phrases(rounds=2))

played = rsa.evaluate(run, speakers=speakers, games=games, support=True, per_game=True)
said = played.pivot(index="game", columns="speaker", values="utterance")
print(said[["literal", "pragmatic"]][::20].to_string(), "\n")
measures = ["second_judge", "correct", "support", "length", "fluency"]
print(played.groupby("speaker", sort=False)[measures].mean().round(3).assign(n=len(games)).to_string())
won = played.pivot(index="game", columns="speaker", values="second_judge")
for rival in ("literal", "literal, as long"):
    print(f"Paired test by the second judge, against {rival}: p = {rsa.paired_test(won['pragmatic'], won[rival]):.2g}")
