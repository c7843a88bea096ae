"""Recursion over a lexicon on a device: the CPU's numbers, and no waiting from level to level."""

import numpy as np
import pytest
import torch
from mixtures import Mixture

import pragmatics as rsa
from pragmatics.runtime.devices import CPU, float64_device

both_routes = pytest.mark.parametrize("kernel", [True, False])


@both_routes
def test_mixtures_of_all_arguments_equal_plain_loops(device, kernel):
    class OnDevice(Mixture):
        def make_lexicon(self):
            super().make_lexicon()
            self.lexicon = self.lexicon.to(device)

    mixtures = [OnDevice(seed) for seed in range(20)]
    assert mixtures[0].top.agent.table(kernel=kernel).log.tensor.device == float64_device(device)
    assert max(max(each.differences(kernel)) for each in mixtures) < 1e-9


@both_routes
@pytest.mark.parametrize("dtype", [(), (torch.float32,)])
def test_gradients_reach_parameters_on_the_device(shapes, device, kernel, dtype):
    def gradients(where):
        numbers = torch.tensor([2.0, 0.5, 0.3]).to(where).requires_grad_()
        alpha, cost, kindness = numbers
        l0 = rsa.LiteralListener(shapes.to(where, *dtype), prior=[1, 2, 3])
        s1 = rsa.Speaker(l0, alpha=alpha, cost={"blue": cost}, utility=lambda l0: l0.log + kindness * l0.probs)
        table = rsa.Listener(s1).table(kernel=kernel).probs
        assert table.tensor.device == (where if dtype else float64_device(where))
        return torch.autograd.grad(table.tensor[0, 0], numbers)[0].cpu().numpy()

    assert (abs(gradients(CPU)) > 1e-3).all()
    np.testing.assert_allclose(gradients(device), gradients(CPU), rtol=1e-4)


@both_routes
@pytest.mark.parametrize("games", ["one", "ragged"])
@pytest.mark.parametrize("alpha", ["list", "grid", "on the device"])
def test_a_further_level_neither_uploads_nor_reads_back(shapes, second, kernel, games, alpha):
    small = {"blue": {shapes.worlds[0]: 0.9, shapes.worlds[1]: 0.2}, "square": {shapes.worlds[0]: 0.5}}
    lexicon = (shapes if games == "one" else rsa.Lexicon.of_games({1: shapes, 2: small})).to(second.device)
    alpha = {"list": [1, 2], "grid": rsa.grid(alpha=[1, 2]), "on the device": torch.ones(2).to(second.device)}[alpha]
    prior = dict(zip(shapes.worlds, [1, 2, 3], strict=True))

    def traffic(depth):
        with second.counting() as counted:
            rsa.recurse(lexicon, depth, alpha=alpha, cost={"blue": 1}, prior=prior).table(kernel=kernel)
        return counted

    traffic(1)
    further = traffic(5) - traffic(2)
    assert further.launches > 0 and (further.uploads, further.read_backs) == (0, 0), str(further)
