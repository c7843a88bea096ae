"""Every route on a GPU against the CPU."""

import numpy as np
import pandas as pd
import pyro.distributions as dist
import pytest
import torch
from toy import Toy

import pragmatics as rsa

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("kernel", [True, False])
def test_tables(shapes, kernel):
    cpu, gpu = (
        rsa.recurse(shapes.to(device), 3, alpha=[1, 2], cost={"blue": 1}, prior=[1, 2, 3]).table(kernel=kernel)
        for device in ("cpu", "cuda")
    )
    assert gpu.log.tensor.is_cuda
    np.testing.assert_allclose(gpu.probs.numpy(), cpu.probs.numpy(), atol=1e-12)


@pytest.mark.parametrize(
    "method",
    [rsa.Sampled(50), rsa.Importance(50), rsa.Greedy(), rsa.Beam(3, rerank=True), rsa.Ancestral(5), rsa.SMC(20)],
)
def test_searches(method):
    def said(device):
        s0 = rsa.LiteralSpeaker(Toy().to(device))
        return rsa.Speaker(rsa.LiteralListener(s0), prior=s0, alpha=2).describe_all(
            rsa.Games.each_against_the_rest(range(3)), method=method
        )

    pd.testing.assert_frame_equal(said("cuda").candidates, said("cpu").candidates)


def test_a_bag_of_words_under_a_beam_that_is_not_normalised():
    def said(device):
        s0 = rsa.LiteralSpeaker(Toy().to(device))
        s1 = rsa.Speaker(rsa.LiteralListener(s0.bag_of_words()), prior=s0, alpha=2)
        return s1.describe(0, [1, 2], method=rsa.Beam(3, normalise=False)).candidates

    pd.testing.assert_frame_equal(said("cuda"), said("cpu"))


def test_trained_agents(scene_run, picture_run):
    for run in (scene_run, picture_run):
        games, gpu = run.games[:20], rsa.load(run.path, device="cuda")
        for name in ("judge", "listener"):
            tables = [getattr(each, name).listen_all(games, games.utterances).probs.numpy() for each in (gpu, run)]
            np.testing.assert_allclose(*tables, atol=2e-2)


def test_training(tmp_path):
    run = rsa.train(rsa.generated_corpus(900), tmp_path, epochs=12, device="cuda")
    accuracy = rsa.evaluate(run).query("condition == 'all'").set_index("speaker")["accuracy"]
    assert accuracy["pragmatic"] > accuracy["literal"] + 0.1


def test_fitting(shapes):
    counts = pd.DataFrame({"given": "blue", "choice": ["blue square", "blue circle"], "count": [115, 65]})
    cpu, gpu = (
        rsa.fit_depths(shapes.to(device), counts, [1], alpha=dist.LogNormal(0.0, 1.0))[1] for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu.posterior["alpha"], cpu.posterior["alpha"], atol=1e-6)
