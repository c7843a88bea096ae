"""What people clicked, and who played, from a corpus to a table of trials."""

import pytest

import pragmatics as rsa

COLOURS = ["#ff0000", "#00ff00", "#0000ff"]


def played():
    return rsa.Games(
        COLOURS,
        [[0, 1, 2], [1, 2], [2, 0, 1]],
        utterances=["red", "green", "blue"],
        clicks=[2, None, 0],
        speaker_ids=["a", "b", "c"],
        listener_ids=["x", "y", "z"],
    )


def test_games_become_trials_for_either_role():
    assert played().trials("listener").to_dict("list") == {
        "game": [0, 2],
        "role": ["listener"] * 2,
        "given": ["red", "blue"],
        "choice": [2, 0],
        "participant": ["x", "z"],
    }
    assert played().trials("speaker").to_dict("list") == {
        "game": [0, 1, 2],
        "role": ["speaker"] * 3,
        "given": [0, 0, 0],
        "choice": ["red", "green", "blue"],
        "participant": ["a", "b", "c"],
    }


def test_clicks_and_players_survive_indexing():
    trials = played()[[2, 0]].trials("listener")
    assert trials[["game", "choice", "participant"]].to_numpy().tolist() == [[0, 0, "z"], [1, 2, "x"]]
    assert played()[1:].speaker_ids == ["b", "c"]


def test_games_say_what_they_lack():
    said = rsa.Games(COLOURS, [[0, 1]], utterances=["red"])
    assert "participant" not in said.trials("speaker")
    with pytest.raises(ValueError, match="no clicks"):
        said.trials("listener")
    with pytest.raises(ValueError, match="no utterances"):
        rsa.Games(COLOURS, [[0, 1]]).trials("speaker")
    with pytest.raises(ValueError, match="role"):
        said.trials("hearer")


@pytest.mark.parametrize("click", [2, -1, 0.5, True, "target"])
def test_a_click_must_be_a_place_of_its_own_game(click):
    with pytest.raises(ValueError, match="click"):
        rsa.Games(COLOURS, [[0, 1, 2], [1, 2]], clicks=[2, click])
