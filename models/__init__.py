"""Networks and their training. The names here are public. The modules behind them are not."""

from pragmatics.models.cells import CellListener, CellSpeaker
from pragmatics.models.encoders import PictureEncoder
from pragmatics.models.entailment import EntailmentScorer
from pragmatics.models.feedforward import (
    ChoiceRanker,
    DescriptionEncoder,
    FeedForwardSpeaker,
    NgramListener,
    ReferentEncoder,
)
from pragmatics.models.image_text import ImageTextScorer
from pragmatics.models.literal_speaker import Describer
from pragmatics.models.pictures import Region
from pragmatics.models.pretrained import PretrainedSpeaker
from pragmatics.models.recurrent import RecurrentListener, RecurrentSpeaker
from pragmatics.models.sentences import SentenceScorer
from pragmatics.models.vocabulary import Vocabulary

__all__ = [
    "CellListener",
    "CellSpeaker",
    "ChoiceRanker",
    "Describer",
    "DescriptionEncoder",
    "EntailmentScorer",
    "FeedForwardSpeaker",
    "ImageTextScorer",
    "NgramListener",
    "PictureEncoder",
    "PretrainedSpeaker",
    "RecurrentListener",
    "RecurrentSpeaker",
    "ReferentEncoder",
    "Region",
    "SentenceScorer",
    "Vocabulary",
]
