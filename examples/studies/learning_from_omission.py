"""Does a listener learn better through the pragmatics? McDowell and Goodman (2019), on colours or grids of them.

It trains a run for each seed into the folder RUNS, or goes on from those that are there.
"""

import argparse
from pathlib import Path

import pandas as pd

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data")
parser.add_argument("runs", type=Path)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--split", choices=["dev", "test"], default="test")
parser.add_argument("--architecture")
parser.add_argument("--epochs", type=int, help="for every network, in place of its own schedule")
arguments = parser.parse_args()
corpus = rsa.read_corpus(arguments.data)
games, rows = corpus.games(arguments.split), []
options = {"through_depth": 1, "baselines": False, "architecture": arguments.architecture, "epochs": arguments.epochs}

for seed in range(arguments.seeds):
    folder = arguments.runs / f"seed_{seed}"
    run = rsa.load(folder) if (folder / "run.json").exists() else rsa.train(corpus, folder, seed=seed, **options)
    alternatives = rsa.Alternatives(games, heard=games.utterances, speaker=run.speaker, seed=seed)
    for trained, network in {"L0": run.direct_listener, "L1": run.listener}.items():
        l0 = alternatives.bind(network)
        for used, listener in {"L0": l0, "L1": rsa.Listener(rsa.Speaker(l0))}.items():
            log = alternatives.of_heard(listener).log.numpy()  # World 0 is the target.
            accuracy = 100 * (log[:, 0] > log[:, 1:].max(1)).mean()
            rows.append({"trained as": trained, "used as": used, "accuracy": accuracy, "loss": -log[:, 0].mean()})

table = pd.DataFrame(rows)
print(f"{corpus.name}: {len(games):,} {arguments.split} rounds, {arguments.seeds} seeds")
print(table.groupby(["trained as", "used as"]).agg(["mean", "min", "max"]).round(3))
print(f"People: {100 * (games.trials('listener')['choice'] == 0).mean():.2f}")
