"""What is passed to a command, a run, an evaluation or a plot is used, or reported."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pyro.distributions as dist
import pytest
from conftest import ROOT

import pragmatics as rsa

STORED = ROOT / "tests" / "stored" / "format_1"
SCENES = ["red circle:large|blue square:small", "red circle:large|green square:small"]


@pytest.fixture(scope="module")
def run():
    return rsa.load(STORED / "attributes", device="cpu")


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lexicon.csv").write_text("word,one,two\nsome,1,1\nall,0,1\n")
    (tmp_path / "trials.csv").write_text("given,choice,count\nsome,one,40\nsome,two,9\n")
    (tmp_path / "people.csv").write_text("experiment,system,pair_id,chose_target\npilot,literal,0,1\n")
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict lexicon.csv --prior-at last", "--prior-at has no effect without --prior"),
        ("predict lexicon.csv --cost-outside", "--cost-outside has no effect without --cost"),
        ("compare trials.csv --games lexicon.csv --depths 0 --prior-at last", "--prior-at has no effect"),
        ("compare trials.csv --games lexicon.csv --depths 0 --overwrite", "--overwrite has no effect without --out"),
        ("study score people.csv --device cpu", "--device has no effect without --run"),
    ],
)
def test_an_idle_flag_is_named(command, arguments, message):
    result = command(*arguments.split())
    assert result.code == 0 and message in result.err


def test_describe_says_when_its_flags_give_another_model(command, pictures):
    assert command("describe", *SCENES, "--model", STORED / "attributes").err == ""
    assert "another model" in command("describe", *SCENES, "--model", STORED / "attributes", "--search", "beam").err
    assert "no distractor" in command("describe", SCENES[0], "--model", STORED / "attributes").err
    files = [pictures / "scene_0.png", pictures / "scene_1.png"]
    assert "a rerank" in command("describe", *files, "--model", STORED / "words", "--search", "greedy").err


def test_naming_a_speakers_own_belief_changes_nothing(command, pictures):
    files = [pictures / "scene_0.png", pictures / "scene_1.png"]
    describe = ["describe", *files, "--model", STORED / "words", "--candidates", "--format", "csv"]
    plain = command(*describe)
    assert plain.code == 0 and command(*describe, "--belief", "literal").out == plain.out


def test_train_and_load_name_what_they_cannot_use():
    with pytest.warns(UserWarning, match="distractors has no effect"):
        rsa.train(rsa.generated_corpus(40), "run", distractors="own", epochs=1, baselines=False)
    with pytest.warns(UserWarning, match="not trained with your own 'listener'"):
        rsa.load("run", networks={"listener": rsa.models.NgramListener})


def test_a_network_that_cannot_be_built_is_refused_before_any_training(tmp_path):
    with pytest.raises(ValueError, match="'listener' must be a class or a function"):
        rsa.train(rsa.generated_corpus(40), tmp_path / "run", networks={"listener": None})
    assert not (tmp_path / "run").exists()


def test_evaluate_reports_what_it_cannot_use(run):
    with pytest.raises(ValueError, match="one or more names"):
        rsa.evaluate(run, speakers=[], games=2)
    with pytest.raises(ValueError, match="Give your speaker another name"):
        rsa.evaluate(run, speakers={"corpus": run.speakers["literal"]}, games=2)
    with pytest.warns(rsa.DataWarning, match="not 100,000"):
        rsa.evaluate(run, speakers=["literal"], games=100_000)
    with pytest.warns(rsa.DataWarning, match="1 of 2 games have no distractor"):
        rsa.evaluate(run, speakers=["literal"], games=rsa.Games(run.games.referents, [[0, 1], [2]]))
    with pytest.warns(UserWarning, match="per_game has no effect"):
        rsa.evaluate(rsa.load(STORED / "words"), "novelty", games=1, per_game=True)


def study_of(page):
    return json.JSONDecoder().raw_decode('{"' + page.read_text().partition('{"')[2])[0]


def test_a_study_shows_each_evaluated_caption_with_its_own_referents(command, run):
    flags = ["--speakers", "literal", "--games", 3, "--per-game", "--format", "csv"]
    Path("said.csv").write_text(command("evaluate", run.path, *flags).out)
    assert command("study", "make", run.path, "--out", "study", "--outputs", "said.csv").code == 0
    direct = rsa.make_study(run, "direct", speakers=["literal"], games=3)
    shown, right = (
        [(item["worlds"], item["captions"]["literal"]) for item in study_of(page)["items"]]
        for page in (Path("study/index.html"), direct)
    )
    assert shown == right and len(shown) == 3


def test_a_study_refuses_the_outputs_of_other_games(run):
    said = rsa.evaluate(run, speakers=["literal"], games=run.games[2:4], per_game=True)
    assert said["game"].unique().tolist() == [0, 1]
    with pytest.raises(ValueError, match=r"Row 0 of the outputs describes the referents .*, but test game 0 has"):
        rsa.make_study(run, "study", outputs=said)


def test_a_study_names_an_empty_or_missing_utterance(run):
    Path("said.csv").write_text("speaker,game,utterance\nmine,0,a ball\nmine,1,\n")
    with pytest.warns(rsa.DataWarning, match=r"empty \(first in row 3\)"):
        rsa.make_study(run, "study", outputs="said.csv")
    Path("said.csv").write_text("speaker,game,utterance\nmine,0,a ball\nMine,1,a cup\n")
    with pytest.raises(ValueError, match="game 0 lacks one by 'Mine'"):
        rsa.make_study(run, "other", outputs="said.csv")


def test_a_studys_outputs_are_checked_in_a_dataframe_too(run):
    outputs = pd.DataFrame({"Speaker": "mine", "Game": [0, 1], "Utterance": "a ball"})
    with pytest.warns(UserWarning, match="outputs takes the place"):
        rsa.make_study(run, "study", outputs=outputs, games=1)
    with pytest.raises(ValueError, match="Row 1 of the outputs has the game -1"):
        rsa.make_study(run, "other", outputs=outputs.assign(Game=[0, -1]))
    with pytest.raises(ValueError, match="no column 'game'"):
        rsa.make_study(run, "other", outputs=outputs.drop(columns="Game"))


def test_the_first_speaker_of_a_large_set_gets_distractors_too(scene_run):
    speaker = scene_run.speakers["pragmatic"]
    said = rsa.describe_set({"first": speaker, "second": speaker}, scene_run.referents[:8], distractors=2)
    first, second = (part["utterance"].tolist() for _, part in said.groupby("speaker"))
    assert first == second


def test_a_missing_score_is_not_chosen_as_the_best():
    candidates = pd.DataFrame({"game": 0, "speaker_score": [-1.0, None], "listener_score": [-0.1, -2.0]})
    with pytest.raises(ValueError, match="Row 1 of the candidates has no speaker_score"):
        rsa.choose_by_lambda(candidates, 0.5)
    with pytest.raises(ValueError, match="no column 'game'"):
        rsa.choose_by_lambda(candidates.drop(columns="game"), 0.5)


def test_curves_neither_merge_nor_drop_rows_unsaid(shapes):
    frame = rsa.sweep(shapes, 2, alpha=[1, 3])
    cell = {"utterance": "blue", "world": "blue square"}
    assert len(rsa.plot_curves(frame, by="alpha", **cell).lines) == 2
    assert len(rsa.plot_curves(frame.replace({"alpha": {3: None}}), by=["alpha"], **cell).lines) == 2
    with pytest.warns(UserWarning, match="several values of probability at one depth"):
        rsa.plot_curves(frame, by=[], **cell)
    with pytest.raises(ValueError, match="Unknown column 'deep'"):
        rsa.plot_curves(frame, "deep")


@pytest.mark.filterwarnings("error")
def test_joint_rows_are_not_set_beside_others_unsaid():
    def tall(utterance, world, theta):
        return utterance == "silence" or world >= theta

    lexicon = rsa.Lexicon(tall, utterances=["tall", "silence"], worlds=[1, 2], latents={"theta": [1, 2]})
    literal = rsa.LiteralListener(lexicon)
    pragmatic = rsa.Listener(rsa.Speaker(literal), infers="theta")
    with pytest.warns(UserWarning, match="joint with 'theta' only for the depth 1,"):
        rsa.collect({0: literal, 1: pragmatic})
    with pytest.warns(UserWarning, match="joint with 'theta' only for the depth 0,"):
        rsa.sweep(pragmatic, 1)
    for alike in (rsa.sweep(lexicon, 1), rsa.collect({"a": pragmatic, "b": pragmatic})):
        assert set(alike["theta"]) == {1, 2}


def test_posteriors_say_when_they_are_pooled_or_absent(shapes):
    def model(salience, idle):
        return rsa.recurse(shapes, 1, prior=salience)

    trials = pd.DataFrame({"given": "blue", "choice": ["blue square", "blue circle"], "count": [30, 10]})
    priors = {"salience": dist.LogNormal(0.0, 1.0).expand([3]), "idle": dist.Normal(0.0, 1.0)}
    with pytest.warns(rsa.FitWarning):
        fits = {"only": rsa.fit(model, trials, priors, lapse=0.0, method="importance", draws=50)}
    with pytest.warns(UserWarning, match="'salience' is 3 numbers"):
        rsa.plot_posteriors(fits, "salience")
    with pytest.warns(UserWarning, match="nothing is drawn"):
        rsa.plot_posteriors(fits, "idle")


def test_predict_keeps_every_axis_of_the_lexicon(command, tmp_path):
    rows = ["condition,utterance,world,value", "a,some,1,1", "a,some,2,1", "b,some,1,0", "b,some,2,1"]
    (tmp_path / "lexicon.csv").write_text("\n".join(rows))
    printed = command("predict", tmp_path / "lexicon.csv", "--depth", 0, "--format", "csv").out.splitlines()
    assert printed[:2] == ["condition,utterance,world,probability", "a,some,1,0.5"]


def test_a_series_by_game_is_the_dict_by_game():
    games, alphas = rsa.Lexicon.of_games({game: {"some": [1, 2], "all": [2]} for game in "ab"}), {"a": 1.0, "b": 4.0}
    assert rsa.sweep(games, 1, alpha=pd.Series(alphas)).equals(rsa.sweep(games, 1, alpha=alphas))


def test_a_speaker_who_ignores_the_world_is_refused_alone_and_among_games():
    small = {"some": [1, 2], "all": [2]}
    for lexicon in (rsa.Lexicon(small), rsa.Lexicon.of_games({"small": small, "large": {"some": [1, 2, 3]}})):
        speaker = rsa.Speaker(rsa.LiteralListener(lexicon), utility=lambda table: -table.entropy())
        with pytest.raises(ValueError, match="does not depend on the world"):
            rsa.Listener(speaker).table()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"completion_url": "javascript:alert(1)"}, "must start with https://"),
        ({"datapipe": "https://pipe.jspsych.org/admin/abc"}, "is the experiment ID"),
        ({"datapipe": "abc", "post_to": "/save"}, "not both"),
        ({"contact": " "}, "contact is empty"),
        ({"consent": "form.html"}, "boxes or buttons of its own"),
        ({"consent": "consent.docx"}, "must be a .txt, .md or .html file"),
    ],
)
def test_a_study_that_would_strand_its_participants_is_refused(scene_run, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "form.html").write_text("<INPUT type=checkbox> I am over 18")
    with pytest.raises(ValueError, match=cause):
        rsa.make_study(scene_run, tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()


def test_the_command_hands_the_study_all_of_its_options(command, scene_run, tmp_path):
    (tmp_path / "consent.txt").write_text("You may stop.")
    given = {
        "datapipe": "abc123",
        "contact": "The lab",
        "completion-url": "https://x.test/y",
        "completion-code": "C0DE",
    }
    flags = [f"--{name}={value}" for name, value in (given | {"consent": tmp_path / "consent.txt"}).items()]
    assert command("study", "make", scene_run.path, "--out", tmp_path / "study", "--games", 1, *flags).code == 0
    page = (tmp_path / "study" / "index.html").read_text()
    assert all(value in page for value in [*given.values(), "You may stop.", "https://pipe.jspsych.org/api/data/"])


@pytest.mark.filterwarnings("ignore:the (run|model)'s own")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("scene_run", {"traced": True}),
        ("scene_run", {"search": "ancestral", "depth": 2}),
        ("picture_run", {"search": "beam", "samples": 3}),
    ],
)
def test_captions_differ_only_by_pragmatics(request, kind, options):
    run = request.getfixturevalue(kind)
    speakers, targets = rsa.speakers_of(run, **options), run.games.worlds[:8, :1]

    def said(worlds):
        return [each.describe_all(rsa.Games(run.games.referents, worlds)).utterances for each in speakers.values()]

    literal, pragmatic = said(targets.repeat(1, 2))
    assert literal == pragmatic and said(run.games.worlds[:8, :2])[0] == literal
