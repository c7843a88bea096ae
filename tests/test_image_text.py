"""Image-text models as listeners, over pictures and their regions."""

import pytest
import torch
from PIL import Image

import pragmatics as rsa
from pragmatics.models import ImageTextScorer, Region
from pragmatics.models.pictures import open_picture

hf = pytest.importorskip("transformers")
tiny = pytest.importorskip("tiny_models")
matchers = pytest.importorskip("tiny_matchers")

PICTURES = tiny.noise((16, 16), (56, 40), (24, 48))
TEXTS = ["a dog", "a small blue square purred at the dog", "a red circle"]


@pytest.fixture(scope="module", params=["siglip", "clip"])
def scorer(request, tmp_path_factory):
    return ImageTextScorer(matchers.matcher(request.param, tmp_path_factory.mktemp("matcher")), device="cpu")


@pytest.fixture
def photo(tmp_path):
    PICTURES[1].save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def own_logit(scorer, text, picture):
    """One pair at a time, as the model's documentation has it."""
    is_siglip = scorer.model.config.model_type == "siglip"
    padding = {"padding": "max_length", "max_length": matchers.LENGTH} if is_siglip else {}
    ids = scorer.processor.tokenizer([text], return_tensors="pt", **padding)["input_ids"]
    pixels = scorer.processor.image_processor([picture], return_tensors="pt")["pixel_values"]
    return scorer.model(input_ids=ids, pixel_values=pixels).logits_per_text.item()


def test_the_scores_are_the_models_own_logits(scorer):
    expected = torch.tensor([[own_logit(scorer, text, picture) for picture in PICTURES] for text in TEXTS])
    assert expected.std(0).min() > 0.01 and expected.std(1).min() > 0.01
    torch.testing.assert_close(scorer(TEXTS, PICTURES), expected, atol=1e-4, rtol=0)
    heard = rsa.LiteralListener(scorer).listen(TEXTS[1], PICTURES).probs.numpy()
    assert heard == pytest.approx(expected[1].softmax(0).numpy(), abs=1e-4)


def test_a_region_is_scored_as_its_crop(scorer, photo):
    crop = PICTURES[1].crop((8, 4, 40, 30))
    scores = scorer(TEXTS, [crop, Region(photo, (8, 4, 40, 30)), f"{photo}#8,4,40,30", photo])
    torch.testing.assert_close(scores[:, 1:3], scores[:, :1].expand(-1, 2), atol=1e-4, rtol=0)
    assert (scores[:, 3] - scores[:, 0]).abs().max() > 0.01


def test_a_file_that_changes_is_looked_at_again(scorer, photo):
    scorer(TEXTS, [photo])
    PICTURES[2].save(photo)
    torch.testing.assert_close(scorer(TEXTS, [photo]), scorer(TEXTS, PICTURES[2:]), atol=1e-4, rtol=0)


def test_a_model_of_another_kind_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"type 'gpt2'.*siglip"):
        ImageTextScorer(tiny.language_model("gpt2", tmp_path))


@pytest.mark.parametrize("box", ["0,0,57,40", "10,10,10,20", "30,5,20,10", "-1,0,5,5"])
def test_a_box_outside_its_picture_is_refused(photo, box):
    with pytest.raises(ValueError, match="56 pixels wide and 40 high"):
        open_picture(f"{photo}#{box}")


def test_a_picture_is_decoded_once_for_its_regions(photo, monkeypatch):
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path: opened.append(path) or real(path))
    sizes = [open_picture(Region(photo, (0, 0, side, side))).size for side in (5, 6, 7)]
    assert sizes == [(5, 5), (6, 6), (7, 7)] and opened == [photo]
