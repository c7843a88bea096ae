"""The imitated GPU refuses and counts what it should, so that the tests which rest on it can fail."""

import pytest
import torch

from pragmatics.runtime.devices import float64_device, in_float64


def test_devices_do_not_mix(second):
    there, here = torch.ones(2, device=second.device), torch.ones(2)
    assert (there + here[0]).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="same device"):
        there + here
    with pytest.raises(RuntimeError, match="indices"):
        here[there.long()]
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()


def test_traffic_is_counted(second):
    with second.counting() as traffic:
        there = torch.tensor([1.0, 2.0], device=second.device)
        there[:1] = 3.0
        assert there.view(2, 1).exp().log().sum().item() == pytest.approx(5)
    assert (traffic.launches, traffic.uploads, traffic.read_backs) == (6, 1, 1)


def test_a_recurrent_network_has_a_backward_pass_only_in_training(second):
    network, inputs = torch.nn.GRU(2, 2).to(second.device), torch.ones(3, 1, 2, device=second.device)
    network(inputs)[0].sum().backward()
    assert network.weight_ih_l0.grad.abs().sum() > 0
    with pytest.raises(RuntimeError, match="training mode"):
        network.eval()(inputs)[0].sum().backward()


def test_float64_is_where_it_can_be(device):
    there = torch.ones(2, device=device)
    assert (in_float64(there).dtype, in_float64(there).device) == (torch.float64, float64_device(device))
    if float64_device(device) != device:
        with pytest.raises(TypeError, match="float64"):
            there.double()
