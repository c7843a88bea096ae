"""The experiments of Cohn-Gordon, Goodman and Potts (2018), and accuracy against compute, for a run on pictures.

First: pragmatics train FLICKR8K --unit char --out RUN
"""

import argparse

import matplotlib.pyplot as plt
from matplotlib.ticker import LogLocator, NullFormatter

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("run")
parser.add_argument("--games", type=int, help="use only this many games in each experiment")
arguments = parser.parse_args()
run = rsa.load(arguments.run)

for name in ["speakers", "variants", "novelty", "compute"]:
    table = rsa.evaluate(run, name, games=arguments.games)
    print(f"\n{name.capitalize()}. Data: {run.data}. Judge: {table['judge'].iloc[0]}.")
    print(table.drop(columns=["judge", "data"]).round(3).to_string(index=False))

ax = rsa.plot_curves(table, "seconds", "accuracy", by=["search"])
ax.set(xscale="log", xlabel="seconds a caption")
ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter())
plt.show()
