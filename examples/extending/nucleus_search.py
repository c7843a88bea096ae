"""A search of your own: nucleus sampling (Holtzman et al. 2020) from the step-by-step speaker, on generated scenes."""

import math
import tempfile
from dataclasses import dataclass

import pragmatics as rsa
from pragmatics.inference import Draw, Stepwise


class DrawFromNucleus(Draw):
    def __init__(self, width, seeds, mass):
        super().__init__(width, seeds)
        self.mass = mass

    def keep(self, hypotheses, log_probs, symbols):
        """Rule out a symbol if the likelier ones already hold the mass, and then draw as usual."""
        probs, order = log_probs.exp().sort(descending=True)
        likelier = probs.scatter(-1, order, probs.cumsum(-1) - probs)
        return super().keep(hypotheses, log_probs.masked_fill(likelier >= self.mass, -math.inf), symbols)


@dataclass(frozen=True)
class Nucleus(Stepwise):
    mass: float = 0.9
    hypotheses: int = 200

    def strategy(self, seeds, potential):
        return DrawFromNucleus(self.hypotheses, seeds, self.mass)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        s0 = rsa.train(rsa.generated_corpus(), folder, epochs=5, baselines=False).speaker
    s1 = rsa.Speaker(rsa.LiteralListener(s0), prior=s0, alpha=3)
    target, distractor = {"red circle:large", "blue square:small"}, {"red circle:large", "green square:small"}
    for mass in (1.0, 0.6):
        said = s1.describe(target, [distractor], method=Nucleus(mass))
        print(f"A mass of {mass} leaves {len(said.candidates)} utterances. The commonest is '{said}'.")
