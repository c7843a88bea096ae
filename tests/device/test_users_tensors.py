"""What a user brings may be on the device: games, a level in plain Pyro, and a network that is to learn."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
import torch.distributed

import pragmatics as rsa
from pragmatics.models import RecurrentListener, Vocabulary
from pragmatics.runtime import distributed
from pragmatics.runtime.devices import CPU, seeded


def test_games_from_tensors(device):
    def games(where):
        features, worlds = torch.eye(3).to(where), torch.tensor([[0, 1], [2, 0], [1, 2]]).to(where)
        played = rsa.Games(features, worlds, clicks=worlds[:, 0] % 2, conditions=worlds[:, 1], speaker_ids=worlds[:, 0])
        return [
            played,
            played[torch.tensor([2, 0]).to(where)],
            rsa.Games(features, list(worlds)),
            rsa.Games.of(features[0], [features[1], torch.eye(3)[2]]),
            rsa.Games.each_against_the_rest(features, worlds),
        ]

    listener = rsa.LiteralListener(lambda texts, worlds: worlds[:, : len(texts)].T, scale="log")
    for there, here in zip(games(device), games(CPU), strict=True):
        assert there.worlds.is_cpu and torch.equal(there.worlds, here.worlds)
        assert repr([there.clicks, there.conditions, there.speaker_ids]) == repr(
            [here.clicks, here.conditions, here.speaker_ids]
        )
        heard = [listener.listen_all(each, ["a"] * len(each)).probs.numpy() for each in (there, here)]
        np.testing.assert_allclose(*heard)


@pytest.mark.parametrize("own_tensors", ["on the CPU", "on the device"])
@pytest.mark.parametrize("names_what_it_uses", [False, True])
def test_levels_in_plain_pyro_over_a_lexicon_on_the_device(shapes, device, own_tensors, names_what_it_uses):
    def table(where):
        own = CPU if own_tensors == "on the CPU" else where
        prior, cost = torch.tensor([1.0, 2.0, 3.0]).to(own), torch.tensor([0.0, 0.5, 1.0, 0.2]).to(own)
        l0 = rsa.LiteralListener(shapes.to(where))

        def speaker(world):
            utterance = pyro.sample("utterance", dist.Categorical(logits=-cost))
            l0(utterance, obs=world)

        def listener(utterance):
            world = pyro.sample("world", dist.Categorical(prior))
            rather = s1(world, name="rather")
            pyro.factor("thrift", -cost[rather] * prior[world])
            s1(world, obs=utterance)

        worlds, utterances = {"world": shapes.worlds}, {"utterance": shapes.utterances}
        s1 = rsa.PyroAgent(speaker, given=worlds, over=utterances, uses=[l0] if names_what_it_uses else [])
        l1 = rsa.PyroAgent(listener, given=utterances, over=worlds, uses=[s1] if names_what_it_uses else [])
        return rsa.Speaker(l1, alpha=2).table().probs.numpy()

    np.testing.assert_allclose(table(device), table(CPU), atol=1e-6)


def test_a_level_in_plain_pyro_computes_with_its_positions_on_the_device_that_it_is_told(device):
    def table(tensors_on, **options):
        heights = torch.tensor([0.0, 1.0, 3.0]).to(tensors_on)

        def listener(utterance):
            world = pyro.sample("world", dist.Categorical(torch.ones_like(heights)))
            pyro.factor("near", -(heights[world] - utterance).abs())

        return rsa.PyroAgent(listener, given={"utterance": [0, 1]}, over={"world": range(3)}, **options).table()

    np.testing.assert_allclose(table(device, device=device).probs.numpy(), table(CPU).probs.numpy(), atol=1e-6)
    with pytest.raises(ValueError, match="as in device='cuda'"):
        table(device)


def test_gradients_reach_a_recurrent_listener_that_is_not_in_training_mode(device):
    texts = ["red", "blue one"]

    def gradient(where):
        with seeded(0):
            network = RecurrentListener(Vocabulary.build(texts, "word", 1), features=2, hidden=4)
            network.gru = torch.nn.GRU(4, 4, num_layers=2, dropout=0.5, batch_first=True)
        network.to(where).eval()
        alternatives = rsa.Alternatives(rsa.Games(torch.eye(2), [[0, 1], [1, 0]]), heard=texts, utterances=texts)
        listener = rsa.Listener(rsa.Speaker(rsa.LiteralListener(network)))
        alternatives.of_heard(alternatives.bind(listener, gradients=True)).log.sel(world=0).tensor.sum().backward()
        assert not network.gru.training and network.gru.dropout == 0.5
        return network.gru.weight_ih_l0.grad.cpu()

    assert gradient(CPU).abs().max() > 1e-4
    torch.testing.assert_close(gradient(device), gradient(CPU), atol=1e-5, rtol=1e-2)


def test_tensors_go_to_other_processes_by_way_of_the_cpu(device, monkeypatch):
    def between_twins(parts, own):
        parts[:] = [own, own]

    monkeypatch.setattr(distributed, "size", lambda: 2)
    monkeypatch.setattr(torch.distributed, "all_gather_object", between_twins)
    shared = distributed.share(lambda item: ("text", [torch.ones(2, device=device)]), [0, 1], "Sharing")
    assert [tensors[0].device for _, tensors in shared] == [CPU, CPU]
