"""Tabular recursion against Pyro with one trace for each execution, and its growth with depth."""

import functools
import json
import queue
import sys

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from timing import apart, peak_megabytes, report, seconds

import pragmatics as rsa


def lexicon_of(size):
    table = (np.random.default_rng(0).random((size, size)) < 0.3) | np.eye(size, dtype=bool)
    return rsa.Lexicon(table, range(size), range(size))


def by_traces(lexicon, depth, alpha):
    """Memoised search over executions, as RSA is usually written in Pyro."""
    truth, flat = lexicon.log.tensor, dist.Categorical(torch.ones(len(lexicon.worlds), dtype=torch.float64))

    def search(weight):
        def model():
            option = pyro.sample("option", flat)
            pyro.factor("weight", weight(int(option)))
            return int(option)

        pending, scores = queue.Queue(), torch.empty_like(flat.logits)
        pending.put(poutine.Trace())
        runner = poutine.trace(poutine.queue(model, queue=pending))
        with poutine.block():
            while not pending.empty():
                trace = runner.get_trace()
                scores[trace.nodes["_RETURN"]["value"]] = trace.log_prob_sum()
        return scores.log_softmax(0)

    @functools.cache
    def listener(level, utterance):
        return search(lambda world: speaker(level, world)[utterance] if level else truth[utterance, world])

    @functools.cache
    def speaker(level, world):
        return search(lambda utterance: alpha * listener(level - 1, utterance)[world])

    return torch.stack([listener(depth, utterance) for utterance in range(len(truth))]).exp()


if len(sys.argv) > 1:
    agent, kernel = rsa.recurse(lexicon_of(500), int(sys.argv[1])), sys.argv[2] == "True"
    print(json.dumps([seconds(lambda: agent.table(kernel=kernel), 3), peak_megabytes()]))
    sys.exit()

lexicon, found = lexicon_of(50), []
slow = seconds(lambda: found.append(by_traces(lexicon, 2, 1.5)), 1)
for kernel in (True, False):

    def ours(kernel=kernel):
        return rsa.recurse(lexicon, 2, alpha=1.5).table(kernel=kernel).probs

    np.testing.assert_allclose(ours().numpy(), found[0], atol=1e-10)
    report(
        f"50 x 50, depth 2, {'kernel' if kernel else 'parallel enumeration'}",
        seconds(ours, 51),
        slow,
        "one trace an execution",
    )

for kernel in (True, False):
    (time, memory), (more_time, more_memory) = (apart(__file__, depth, kernel) for depth in (20, 200))
    print(
        f"500 x 500, depth 200 against 20, kernel={kernel}: {more_time / time:.1f} times the time, "
        f"{more_memory / memory:.2f} times the peak memory"
    )
