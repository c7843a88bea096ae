"""S1 over samples against pyro.infer.Importance on the same networks, and its memory over all the test games.

Usage: python benchmarks/sampling.py RUN
"""

import sys

import pyro
import pyro.distributions as dist
import torch
from timing import peak_megabytes, report, seconds

import pragmatics as rsa
from pragmatics.runs.run import contents_of

run = rsa.load(sys.argv[1])
speaker, listener, games = run.networks["speaker"], run.networks["listener"], run.games
contents = contents_of(run)
s1 = rsa.Speaker(run.listener, prior=run.speaker, alpha=49)


def one_at_a_time(worlds):
    """The same speaker as a plain Pyro model, with a site for each word."""
    log_probs, state = speaker.start(worlds[:1])
    said = []
    for position in range(speaker.max_length):
        word = pyro.sample(f"word_{position}", dist.Categorical(logits=log_probs[0]))
        if word == speaker.end:
            break
        said.append(int(word))
        log_probs, state = speaker.step(state, word.view(1))
    tokens = listener.vocabulary.encode([speaker.decode(said)]).to(worlds.device)
    pyro.factor("listener", 49 * listener(tokens, worlds.unsqueeze(0)).log_softmax(-1)[0, 0])


@torch.no_grad()
def by_pyro(count):
    for numbers in games.worlds[:count].tolist():
        worlds = contents.kind([games.referents[number] for number in numbers]).to(contents.device)
        pyro.infer.Importance(one_at_a_time, num_samples=100).run(worlds).get_normalized_weights()


ours = seconds(lambda: s1.describe_all(games, method=rsa.Importance(100)), 1) / len(games)
print(f"Peak memory for {len(games):,} games at 100 samples: {peak_megabytes():,.0f} MB")
report("One game at 100 samples", ours, seconds(lambda: by_pyro(20), 1) / 20, "pyro.infer.Importance")
