"""A language small enough to list, and RSA over it in plain loops."""

import itertools
import math

import torch
from torch import nn

LETTERS = " ab"  # symbol 0 is the end


class Toy(nn.Module):
    """Up to three letters. A world is its number, and each (world, prefix) has its own random distribution."""

    end, max_length = 0, 3

    def __init__(self, worlds=3, seed=0):
        super().__init__()
        scores = torch.randn(worlds, 3**4, 3, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
        self.register_buffer("table", scores.log_softmax(-1))

    def start(self, worlds):
        worlds = torch.as_tensor(worlds).to(self.table.device)
        return self.table[worlds, 0], (worlds, torch.zeros_like(worlds))

    def step(self, state, symbols):
        worlds, codes = state[0], state[1] * 3 + symbols
        return self.table[worlds, codes], (worlds, codes)

    def select(self, state, rows):
        return state[0][rows], state[1][rows]

    def encode(self, text):
        return [LETTERS.index(letter) for letter in text]

    def decode(self, symbols):
        return "".join(LETTERS[symbol] for symbol in symbols)

    def next(self, world, prefix):
        code = sum(3**place * symbol for place, symbol in enumerate(reversed(self.encode(prefix))))
        return self.table[world, code].exp().tolist()

    def steps(self, text):
        """Each (prefix, symbol) at which the speaker has a choice."""
        return [(text[:place], symbol) for place, symbol in enumerate([*self.encode(text), 0])][: self.max_length]

    def probability(self, world, text):
        return math.prod(self.next(world, prefix)[symbol] for prefix, symbol in self.steps(text))


LANGUAGE = ["".join(letters) for length in range(4) for letters in itertools.product("ab", repeat=length)]


def normalised(weights):
    total = sum(weights)
    return [weight / total if total else 0.0 for weight in weights]


def speaker_by_loops(literal, alpha, depth, belief=None, prior=None):
    """literal[world][option] to the speaker[world][option] at this depth."""
    worlds, options = range(len(literal)), range(len(literal[0]))
    speaker, belief, prior = literal, belief or [1.0] * len(literal), prior or literal
    for _ in range(depth):
        listener = [normalised([belief[w] * speaker[w][u] for w in worlds]) for u in options]
        speaker = [normalised([prior[w][u] * listener[u][w] ** alpha for u in options]) for w in worlds]
    return speaker


def whole_speaker(toy, worlds, alpha, depth=1):
    literal = [[toy.probability(world, text) for text in LANGUAGE] for world in worlds]
    return dict(zip(LANGUAGE, speaker_by_loops(literal, alpha, depth)[0], strict=True))


def stepwise_by_loops(toy, worlds, text, alpha, depth, update, prior=None):
    """The probability of the text under the step-by-step speaker, and the belief after each symbol."""
    probability, belief, beliefs = 1.0, normalised([1.0] * len(worlds)), []
    for prefix, symbol in toy.steps(text):
        literal = [toy.next(world, prefix) for world in worlds]
        speaker = speaker_by_loops(literal, alpha, depth, belief, prior and [prior.next(0, prefix)] * len(worlds))
        probability *= speaker[0][symbol]
        evidence = [
            {"literal": own[symbol], "speaker": said[symbol], "printed": own[symbol] ** 2, "flat": 1.0}[update]
            for own, said in zip(literal, speaker, strict=True)
        ]
        belief = normalised([old * new for old, new in zip(belief, evidence, strict=True)])
        beliefs.append(belief)
    return probability, beliefs
