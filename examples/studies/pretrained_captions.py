"""A pretrained model's literal and pragmatic captions, on the caption-overlap clusters of a run's test pictures.

The run supplies only the clusters and the judges. `second_judge` matches each caption to people's captions.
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

speakers = rsa.pretrained_speakers()
speakers["literal, beam"] = speakers["literal"].using(rsa.Beam(4, length_penalty=1))
played = rsa.evaluate(run, speakers=speakers, games=games, per_game=True)
print(
    played.pivot(index="game", columns="speaker", values="utterance")[["literal", "pragmatic"]][::20].to_string(), "\n"
)
print(
    played.groupby("speaker", sort=False)[["second_judge", "correct", "length", "fluency"]]
    .mean()
    .round(3)
    .assign(n=len(games))
)
won = played.pivot(index="game", columns="speaker", values="second_judge")
for rival in ("literal", "literal, beam"):
    print(f"Paired test by the second judge, against {rival}: p = {rsa.paired_test(won['pragmatic'], won[rival]):.2g}")
