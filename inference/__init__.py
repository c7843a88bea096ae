"""Every way to compute an agent. The names here are public, for writing a search of your own.

See docs/extending.md. The modules behind these names are not public.
"""

from pragmatics.inference.candidates import Candidates, Outcome
from pragmatics.inference.draws import Seeds
from pragmatics.inference.method import Method
from pragmatics.inference.neural_speaker import NeuralSpeaker
from pragmatics.inference.stepwise.methods import Stepwise
from pragmatics.inference.stepwise.search import Hypotheses
from pragmatics.inference.stepwise.strategies import Draw, KeepBest, Resample, Strategy

__all__ = [
    "Candidates",
    "Draw",
    "Hypotheses",
    "KeepBest",
    "Method",
    "NeuralSpeaker",
    "Outcome",
    "Resample",
    "Seeds",
    "Stepwise",
    "Strategy",
]
