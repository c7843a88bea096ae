"""The pragmods comparison by the default route against NUTS, and the cost of ten times the trials.

Usage: python benchmarks/fitting.py PRAGMODS_FOLDER
"""

import runpy
import sys
from pathlib import Path

from timing import report, seconds

import pragmatics as rsa

study = runpy.run_path(str(Path(__file__).parents[1] / "examples/studies/pragmods.py"))
lexicon, prior, counts = study["read"](Path(sys.argv[1]))
tables = {}


def compared(trials, **options):
    tables[options.get("method", "auto")] = rsa.compare(study["bayesian_fits"](lexicon, prior, trials, **options))


ours = seconds(lambda: compared(counts), 3)
report("Depths 0 to 5, 4 x 500 draws", ours, seconds(lambda: compared(counts, method="nuts"), 1), "NUTS")
print(f"The routes' ELPDs differ by at most {(tables['auto']['elpd'] - tables['nuts']['elpd']).abs().max():.2f}.")

rows = [
    counts.sample(size, replace=True, weights="count", random_state=0)[["game", "given", "choice"]]
    for size in (10_000, 100_000)
]
few, many = (seconds(lambda each=each: compared(each), 1) for each in rows)
print(f"100,000 trial rows against 10,000: {many / few:.1f} times the time")
