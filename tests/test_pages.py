"""The report and the experiment in headless Chromium. The participant is a script."""

import functools
import http.server
import os
import shutil
import threading

import pandas as pd
import pytest
from toy import Toy

import pragmatics as rsa
from pragmatics.runs.run import contents_of

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"></script><b>bold</b>'
FORMULA = "=1+1"


def test_a_report_shows_its_captions_as_text(page, picture_run, pictures, tmp_path):
    target = shutil.copy(pictures / "scene_0.png", tmp_path / ("a&b.png" if os.name == "nt" else "<i>x.png"))
    said = picture_run.speakers["pragmatic"].describe(target, [pictures / "scene_1.png"])
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(rsa.write_report(tmp_path / "why.html", said, MARKUP).as_uri())
    assert page.text_content("#literal") == MARKUP and page.text_content(".name") == target.name
    assert page.text_content("#pragmatic").removesuffix("\u220e") == said.utterance
    assert page.locator("#pragmatic span").count() == len(said.trace()) and page.locator("polyline").count() == 2
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [96, 96]
    assert len([url for url in requests if not url.startswith("data:")]) == 1 and not page.faults


def test_symbols_and_text_worlds_stay_text_too(page, tmp_path):
    toy = Toy()
    toy.decode = lambda symbols: "".join(MARKUP for _ in symbols)
    s0 = rsa.LiteralSpeaker(toy, features=lambda worlds: list(range(len(worlds))))
    said = rsa.Speaker(rsa.LiteralListener(s0), prior=s0).describe(MARKUP, ["other"], method=rsa.Greedy())
    page.goto(rsa.write_report(tmp_path / "why.html", said, "").as_uri())
    assert (
        MARKUP in page.text_content("#pragmatic")
        and page.text_content(".name") == MARKUP
        and page.locator("img").count() == 0
    )


@pytest.fixture
def server(tmp_path):
    posted = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", posted
        running.shutdown()


def test_the_experiment_from_the_first_screen_to_the_scored_csv(page, server, command, scene_run, tmp_path):
    if not (jspsych := os.environ.get("JSPSYCH")):
        pytest.skip("JSPSYCH does not name a local copy of jsPsych")
    address, posted = server
    outputs = pd.DataFrame(
        {"speaker": name, "game": game, "utterance": text}
        for name, text in (("markup", MARKUP), ("formula", FORMULA))
        for game in range(8)
    )
    outputs.to_csv(tmp_path / "outputs.csv", index=False)
    assert (
        command(
            "study",
            "make",
            scene_run.path,
            "--out",
            tmp_path / "study",
            "--outputs",
            tmp_path / "outputs.csv",
            "--jspsych",
            jspsych,
            "--post-to",
            f"{address}/save",
        ).code
        == 0
    )
    numbers = contents_of(scene_run).games.numbers
    targets = {
        frozenset(numbers[place] for place in own): numbers[own[0]] for own in scene_run.games.worlds[:8].tolist()
    }
    for person in range(2):
        page.goto(f"{address}/study/?participant=p{person}&list={person}")
        page.click("text=Continue")
        for _ in range(10):  # It understands the markup, and misunderstands the formula.
            caption = page.text_content(".caption")
            shown = [
                int(each.get_attribute("src").split("/")[1].split(".")[0])
                for each in page.locator(".referent img").all()
            ]
            if caption in (MARKUP, FORMULA):
                place = shown.index(targets[frozenset(shown)]) ^ (caption == FORMULA)
            else:
                place = int("last one" in caption)
            page.locator(".referent").nth(place).click()
        page.click("text=Continue")
        for _ in range(8):
            page.locator(".jspsych-btn").nth(4 if page.text_content(".caption") == MARKUP else 1).click()
        page.wait_for_selector("text=have been sent")
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as(tmp_path / f"{person}.csv")
    files = [tmp_path / "0.csv", tmp_path / "1.csv"]
    assert posted == [file.read_bytes() for file in files] and not page.faults and page.title() == "Which one is it?"
    rows = pd.concat(map(pd.read_csv, files)).query("task == 'listener'")
    assert set(rows["caption"]) == {MARKUP, "'" + FORMULA} and set(rows["target_position"]) == {1, 2}
    assert (rows.groupby("pair_id")["system"].nunique() == 2).all() and set(rows["participant"]) == {"p0", "p1"}
    table = rsa.score_study(files, run=scene_run).set_index("system")
    assert table[["n", "accuracy", "fluency"]].to_dict("index") == {
        "formula": {"n": 8, "accuracy": 0, "fluency": 2},
        "markup": {"n": 8, "accuracy": 1, "fluency": 5},
    }


@pytest.mark.parametrize("kind", ["scene_run", "picture_run"])
def test_a_study_of_a_runs_own_speakers_has_its_pictures(request, kind, tmp_path):
    text = rsa.make_study(request.getfixturevalue(kind), tmp_path / "study", games=3).read_text()
    stimuli = list((tmp_path / "study" / "stimuli").iterdir())
    assert "https://unpkg.com/jspsych@" in text and stimuli and all(f"stimuli/{each.name}" in text for each in stimuli)
