"""Character-level beam search against rerunning each prefix, against its bare matrix products, and its growth.

The speaker has the size of the default captioner, with random weights, and never ends early, so the work is fixed.
"""

import string

import torch
from timing import report, seconds

import pragmatics as rsa
from pragmatics.models import RecurrentSpeaker, Vocabulary

torch.manual_seed(0)
torch.set_grad_enabled(False)
WIDTH, ALPHA, LENGTH = 10, 5.0, 50
network = RecurrentSpeaker(
    Vocabulary(string.ascii_lowercase + " '", "char"), 2048, 384, 32, 128, max_length=LENGTH
).eval()
network.output.bias[network.end] = -1e4
s0 = rsa.LiteralSpeaker(network)
s1 = rsa.Speaker(rsa.LiteralListener(s0), prior=s0, alpha=ALPHA).using(rsa.Beam(WIDTH))
features = torch.randn(40, 2048)


def games(count, pictures):
    return rsa.Games(features, [[(game + place) % 40 for place in range(pictures)] for game in range(count)])


def rerunning(worlds):
    """For each step, beam and picture, the network reads the whole prefix again."""
    beams = [(0.0, [network.end], torch.zeros(len(worlds), dtype=torch.float64))]
    for _ in range(LENGTH):
        options = []
        for score, prefix, belief in beams:
            scores = torch.cat([network(torch.tensor([prefix]), world.unsqueeze(0))[:, -1] for world in worlds])
            literal = scores[:, 2:].log_softmax(-1).double()
            listener = (belief.unsqueeze(1) + literal).log_softmax(0)
            speaker = (literal[0] + ALPHA * listener[0]).log_softmax(0).tolist()
            options += [
                (score + each, [*prefix, symbol + 2], listener[:, symbol]) for symbol, each in enumerate(speaker)
            ]
        beams = sorted(options, key=lambda option: -option[0])[:WIDTH]
    return network.decode(beams[0][1])


many, said = games(20, 10), []
ours = seconds(lambda: s1.describe_all(many), 3) / len(many)
slow = seconds(lambda: said.append(rerunning(features[:10])), 1)
assert said[0] == s1.describe_all(many[:1]).utterances[0]
report("One caption among ten pictures", ours, slow, "rerunning each prefix")

rows = len(many) * WIDTH * 10
weights = [network.lstm.weight_ih_l0, network.lstm.weight_hh_l0, network.output.weight]
products = [(torch.randn(rows, each.shape[1]), each.T, torch.empty(rows, len(each))) for each in weights]
bare = (
    seconds(lambda: [torch.mm(inputs, each, out=out) for inputs, each, out in products], 15) * (LENGTH - 1) / len(many)
)
report("The same", ours, bare, "its bare matrix products")

base = seconds(lambda: s1.describe_all(games(10, 10)), 3)
print(f"Four times the pictures: {seconds(lambda: s1.describe_all(games(10, 40)), 3) / base:.1f} times the time")
network.max_length = 4 * LENGTH
print(f"Four times the length: {seconds(lambda: s1.describe_all(games(10, 10)), 3) / base:.1f} times the time")
