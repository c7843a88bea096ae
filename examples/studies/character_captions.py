"""The experiments of Cohn-Gordon, Goodman and Potts (2018), and accuracy against compute, for a run on pictures.

First: pragmatics train FLICKR8K --unit char --out RUN
"""

import argparse

import matplotlib.pyplot as plt
import torch
from matplotlib.ticker import LogLocator, NullFormatter

import pragmatics as rsa
from pragmatics.models import ImageTextScorer

EXPERIMENTS = ["speakers", "variants", "novelty", "compute"]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("run")
parser.add_argument("--experiments", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
parser.add_argument("--games", type=int, help="use only this many games in each experiment")
parser.add_argument("--judge", default="google/siglip-base-patch16-224", help="SigLIP or CLIP: a hub name or folder")
parser.add_argument("--bfloat16", action="store_true", help="run that judge in bfloat16, which some CPUs do faster")
arguments = parser.parse_args()

run = rsa.load(arguments.run)
scorer = ImageTextScorer(arguments.judge, dtype=torch.bfloat16 if arguments.bfloat16 else torch.float32)
both_judges = {"the paper's": run.judge, arguments.judge: rsa.LiteralListener(scorer)}

tables = {}
for name in arguments.experiments:
    judges = both_judges if name in ("speakers", "variants") else {"the paper's": run.judge}
    tables[name] = rsa.evaluate(run, name, games=arguments.games, judges=judges)
    for judge, rows in tables[name].groupby("judge", sort=False):
        print(f"\n{name.capitalize()}. Data: {run.data}. Judge: {judge}.")
        print(rows.drop(columns=["judge", "data"]).round(4).to_string(index=False), flush=True)

if "compute" in tables:
    ax = rsa.plot_curves(tables["compute"], "seconds", "accuracy", by=["search"])
    ax.set(xscale="log", xlabel="seconds a caption")
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    plt.show()
