"""Depth by one command, on every kind of run."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from released.record import RUNS

import pragmatics as rsa

STORED = ROOT / "tests/stored/format_1"
pytestmark = pytest.mark.filterwarnings("ignore::pragmatics.FitWarning")


@pytest.mark.parametrize("name", RUNS)
def test_the_depth_experiment_has_a_row_for_each_role_and_depth(name):
    run = rsa.load(STORED / name, device="cpu")
    games = run.games[:8]
    with warnings.catch_warnings(action="ignore"):
        table = rsa.evaluate(run, "depth", games=games, second_judge=False)
    assert table[["role", "depth"]].to_numpy().tolist() == [
        [role, d] for role in ("listener", "speaker") for d in range(4)
    ]
    literal = run.listener if "listener" in run.networks else rsa.LiteralListener(run.speaker)
    probs = literal.listen_all(games, games.utterances).probs.numpy()
    assert table["accuracy"][0] == np.mean(probs[:, 0] > probs[:, 1:].max(1) * 1.0001)


def test_the_depth_experiment_scores_the_agents_that_a_user_would_build(scene_run, command):
    games = scene_run.games[:60]
    outcomes = rsa.evaluate(scene_run, "depth", games=games, alpha=4, per_game=True).groupby(["role", "depth"])
    l2 = rsa.recurse(scene_run.listener, 2, alpha=4, utterance_prior=scene_run.speaker)
    probs = l2.listen_all(games, games.utterances, samples=12).probs.numpy()
    assert outcomes.get_group(("listener", 2))["correct"].tolist() == list(probs[:, 0] > probs[:, 1] * 1.00001)
    alternatives = rsa.Alternatives(games, speaker=scene_run.speaker, samples=12)
    l0, s0 = (alternatives.bind(each).table().log for each in (scene_run.listener, scene_run.speaker))
    weights = (s0 + 4 * l0).sel(world=0).to_pandas()
    best = weights.loc[weights.groupby("game")["value"].idxmax(), "utterance"]
    assert outcomes.get_group(("speaker", 1))["utterance"].tolist() == best.tolist()
    assert "no effect" in command("evaluate", scene_run.path, "--alpha", 2).err


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_compares_its_speakers_and_says_that_it_has_no_clicks(name, command):
    result = command("compare", STORED / name, "--depths", "0-1", "--games", 4, "--samples", 1, "--format", "csv")
    table = pd.read_csv(io.StringIO(result.out))
    assert "no clicks" in result.err
    assert table[["role", "depth"]].to_numpy().tolist() == [["speaker", 0], ["speaker", 1]]
    assert table[["cost", "lapse", "elpd"]].notna().all(axis=None) and table["alpha"].isna().tolist() == [True, False]


def test_a_comparison_finds_the_depth_of_generated_people_and_resumes(scene_run, tmp_path, monkeypatch):
    own = scene_run.games[:120]
    s1 = rsa.Speaker(scene_run.listener, prior=scene_run.speaker, alpha=6)
    candidates = s1.describe_all(own, method=rsa.Importance(300)).candidates
    said = candidates.groupby("game").sample(1, weights="probability", random_state=0)["utterance"].tolist()
    probs = scene_run.listener.listen_all(own, said).probs.numpy()
    clicks = (np.random.default_rng(0).random(len(own)) > probs[:, 0]).astype(int).tolist()
    games = rsa.Games(own.referents, own.worlds, utterances=said, clicks=clicks)
    fitted = []

    def interrupted_once(meaning, trials, depths, **options):
        fitted.append((trials["role"][0], *depths))
        if len(fitted) == 4:
            raise KeyboardInterrupt
        return rsa.fit_depths(meaning, trials, depths, **options)

    monkeypatch.setattr("pragmatics.run_comparisons.fit_depths", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        rsa.compare_run(scene_run, [0, 1], games=games, samples=3, out=tmp_path)
    table = rsa.compare_run(scene_run, [0, 1], games=games, samples=3, out=tmp_path)
    assert fitted[3:] == [("speaker", 1)] * 2 and (tmp_path / "listener/comparison.csv").exists()
    by_role = table.set_index(["role", "depth"])
    assert by_role.loc[("speaker", 0), "elpd_diff"] < -10
    assert by_role.loc[("speaker", 1), "alpha"] == pytest.approx(6, rel=0.5)
    assert by_role.loc[("listener", 0), "elpd_diff"] > -3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([STORED / "colours", "--prior", "prior.csv"], "--prior is for a file of trials"),
        ([STORED / "colours", "--games", "games.csv"], "how many"),
        ([STORED / "colours", "--leave-out", "participant"], "who each speaker was"),
        (["trials.csv"], "name its lexicon with --games"),
        (["trials.csv", "--games", "games.csv", "--samples", 3], "--samples is for a run"),
    ],
)
def test_a_flag_of_the_other_use_is_refused(command, arguments, cause):
    assert cause in command("compare", *arguments).err
