"""What is measured of captions: support, repetition, and success with an image-text judge. All data are generated."""


import numpy as np
import pytest
import torch
from conftest import ROOT

import pragmatics as rsa
from pragmatics.models import EntailmentScorer
from pragmatics.runs.run import contents_of

STORED = ROOT / "tests" / "stored" / "format_1"
QUICK = {"speakers": ["paper-literal"], "games": 6, "second_judge": False}
WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "a",
    "red",
    "blue",
    "green",
    "circle",
    "square",
    "small",
    "large",
]


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def tiny_tokenizer(transformers):
    return transformers.BertTokenizer({word: number for number, word in enumerate(WORDS)}, model_max_length=64)


def tiny_classifier(transformers, folder, labels):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), initializer_range=0.5, id2label=dict(enumerate(labels)), **sizes
    )
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    tiny_tokenizer(transformers).save_pretrained(folder)
    return folder


class Premises:
    """A stand-in for a model of entailment, which remembers what it was asked."""

    def __init__(self):
        self.asked = []

    def __call__(self, premises, hypotheses):
        self.asked += zip(premises, hypotheses, strict=True)
        return torch.tensor([len(text) / 1000 for text in hypotheses], dtype=torch.float64)


@pytest.mark.parametrize("labels", [["ENTAILMENT", "NEUTRAL", "CONTRADICTION"], ["not_entailment", "entailment"]])
def test_entailment_is_the_models_own_probability_of_that_label(transformers, tmp_path, labels):
    scorer = EntailmentScorer(tiny_classifier(transformers, tmp_path, labels), device="cpu")
    premises = ["a red circle " * (12 - size) for size in range(11)] + ["a red circle " * 12]
    hypotheses = ["a blue square", "small", "a large green circle"] * 3 + ["red", "blue", "a blue square"]
    place = [label.lower() for label in labels].index("entailment")
    alone = [
        scorer.model(**scorer.tokenizer(*pair, return_tensors="pt")).logits.softmax(-1)[0, place].item()
        for pair in zip(premises, hypotheses, strict=True)
    ]
    assert np.ptp(alone) > 0.01
    np.testing.assert_allclose(scorer(premises, hypotheses), alone, atol=1e-5)
    with pytest.raises(ValueError, match="a hypothesis for each"):
        scorer("red", "big")


def test_a_classifier_of_something_else_is_refused(transformers, tmp_path):
    with pytest.raises(ValueError, match="not a model of entailment: its labels are .*positive"):
        EntailmentScorer(tiny_classifier(transformers, tmp_path, ["negative", "positive"]))


def test_support_is_by_the_targets_other_captions(picture_run):
    model, captions = Premises(), contents_of(picture_run).games.captions
    played = rsa.evaluate(picture_run, support=model, per_game=True, **QUICK)
    targets = picture_run.games.worlds[played["game"].tolist(), 0].tolist()
    premises = [" ".join(captions[target][1:]) for target in targets]
    assert model.asked == list(zip(premises, played["utterance"], strict=True))
    assert played["support"].tolist() == (played["utterance"].str.len() / 1000).tolist()
    summary = rsa.evaluate(picture_run, support=model, **QUICK).query("condition == 'all'")
    assert summary["support"].tolist() == pytest.approx(
        played.groupby("speaker", sort=False)["support"].mean().tolist()
    )
    assert "support" not in rsa.evaluate(picture_run, **QUICK)


def test_a_pictures_only_caption_does_not_support_itself(picture_run):
    run = rsa.load(picture_run.path, device="cpu")
    for captions in contents_of(run).games.captions:
        del captions[1:]
    support = rsa.evaluate(run, support=Premises(), **QUICK).query("condition == 'all'").set_index("speaker")["support"]
    assert support.isna().to_dict() == {"paper-literal": False, "corpus": True}


def test_support_is_refused_where_it_has_no_meaning(picture_run, command):
    with pytest.raises(ValueError, match="only for its own test pictures"):
        rsa.evaluate(picture_run, games=rsa.Games(picture_run.referents[:2], [[0, 1]]), support=True)
    with pytest.raises(ValueError, match="'novelty' has no measures"):
        rsa.evaluate(picture_run, "novelty", support=True)
    with pytest.raises(ValueError, match="as in EntailmentScorer"):
        rsa.evaluate(picture_run, support="roberta-large-mnli")
    refused = command("evaluate", STORED / "colours", "--support")
    assert refused.code and "this run is on colours" in refused.err


@pytest.mark.slow
def test_the_default_model_of_entailment(transformers):
    premise = "A brown dog runs through the grass . A dog is playing on a lawn ."
    true, false = EntailmentScorer(device="cpu")([premise] * 2, ["a dog outside", "a cat asleep on a sofa </s>"])
    assert true > 0.9 and false < 0.05
