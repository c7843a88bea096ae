"""A number from ``np.arange`` or from a DataFrame gives the same result as Python's own."""

import numpy as np
import pandas as pd
import pyro.distributions as dist
import pytest
from openpyxl import load_workbook

import pragmatics as rsa
from pragmatics.files.saving import save_table

LEXICON = rsa.Lexicon({"some": [1, 2], "all": [2]})
TRIALS = pd.DataFrame({"given": "some", "choice": [1, 2], "count": [70, 30]})


def listener(alpha):
    return rsa.recurse(LEXICON, 1, alpha=alpha)


def fitted(**options):
    fit = rsa.fit(listener, TRIALS, {"alpha": dist.LogNormal(0.0, 1.0)}, lapse=0.05, **options)
    return fit.posterior["alpha"].to_dataframe()


def said(run, method):
    return rsa.Speaker(run.listener, prior=run.speaker).describe_all(run.games[:3], method=method).candidates


def heard(run, **options):
    games = run.games[:3]
    l1 = rsa.recurse(run.listener, 1, utterance_prior=run.speaker)
    return l1.listen_all(games, games.utterances, **options).to_pandas()


TABULAR = {
    "sweep": lambda n: rsa.sweep(LEXICON, n),
    "fit": lambda n: fitted(draws=100 * n, seed=n),
    "nuts": lambda n: fitted(method="nuts", draws=5 * n, warmup=5 * n, chains=n, seed=n),
    "simulate": lambda n: rsa.simulate(listener(2), TRIALS[["given", "count"]], seed=n),
    "corpus": lambda n: rsa.generated_corpus(20 * n, seed=n).descriptions,
}
NEURAL = {
    "sampled": lambda run, n: said(run, rsa.Sampled(n)),
    "beam": lambda run, n: said(run, rsa.Beam(n, candidates=n)),
    "smc": lambda run, n: said(run, rsa.SMC(n)),
    "listen": lambda run, n: heard(run, samples=n, seed=n),
    "bag": lambda run, n: run.speaker.bag_of_words(samples=n).score(["a circle"], run.referents[:2]).to_pandas(),
    "evaluate": lambda run, n: rsa.evaluate(run, "depth", games=n, samples=n, seed=n),
}


@pytest.mark.filterwarnings("ignore::pragmatics.FitWarning")
@pytest.mark.parametrize("name", TABULAR)
def test_tabular_results_are_the_same(name):
    pd.testing.assert_frame_equal(TABULAR[name](np.int64(3)), TABULAR[name](3))


@pytest.mark.parametrize("name", NEURAL)
def test_neural_results_are_the_same(scene_run, name):
    pd.testing.assert_frame_equal(NEURAL[name](scene_run, np.int64(3)), NEURAL[name](scene_run, 3))


def test_a_run_is_the_same(tmp_path):
    def record(n):
        out = tmp_path / type(n).__name__
        rsa.train(rsa.generated_corpus(60), out, baselines=False, epochs=n, min_count=n, through_depth=n, seed=n)
        return (out / "run.json").read_bytes()

    assert record(np.int64(1)) == record(1)


def test_a_workbook_holds_them_as_numbers(tmp_path):
    save_table(pd.DataFrame({"depth": pd.array([3], dtype="Int64")}), tmp_path / "table.xlsx")
    assert load_workbook(tmp_path / "table.xlsx").active["A2"].value == 3
