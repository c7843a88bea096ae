"""The tables and figures of Andreas and Klein (2016), for any run, with a model as the judge.

First: pragmatics train DATA --out RUN
"""

import argparse

import matplotlib.pyplot as plt

import pragmatics as rsa

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("run")
parser.add_argument("--games", type=int, help="use only this many games in each experiment")
arguments = parser.parse_args()
run, tables = rsa.load(arguments.run), {}

for name in ["speakers", "samples", "lambda", *["differences"] * (run.kind == "attributes"), "contexts"]:
    table = tables[name] = rsa.evaluate(run, name, games=None if name == "contexts" else arguments.games)
    print(f"\n{name.capitalize()}. Data: {run.data}. Judge: {table['judge'].iloc[0]}.")
    print(table.drop(columns=["judge", "data"]).round(3).to_string(index=False))

left, right = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")[1]
rsa.plot_curves(tables["samples"], "samples", "accuracy", by=["condition"], ax=left).set(xscale="log")
curve = tables["lambda"][tables["lambda"]["condition"] == "all"]
rsa.plot_curves(curve, "fluency", "accuracy", by=[], ax=right).set(
    xlabel="fluency (a trigram model's log-probability a word)"
)
for lam, fluency, accuracy in curve[["lambda", "fluency", "accuracy"]].itertuples(index=False):
    offset = (-48, 6) if lam == 0.02 else (6, 2)
    right.annotate(f"\u03bb = {lam:g}", (fluency, accuracy), xytext=offset, textcoords="offset points", fontsize=8)
plt.show()
