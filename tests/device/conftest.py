from contextlib import contextmanager

import pytest
import torch
from torch.utils import backend_registration

from pragmatics.runtime import devices

REAL = [name for name, module in {"cuda": torch.cuda, "mps": torch.backends.mps}.items() if module.is_available()]


@contextmanager
def imitation(has_float64, monkeypatch):
    if REAL:
        pytest.skip("torch has one accelerator at a time, and here it has a real one")
    if not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip(f"torch {torch.__version__} cannot register a device that is written in Python")
    from second_device import SecondDevice

    if not has_float64:
        monkeypatch.setattr(devices, "WITHOUT_FLOAT64", {SecondDevice.device.type})
    with SecondDevice(has_float64).plugged_in() as second:
        yield second


@pytest.fixture(params=REAL or ["imitated", "imitated without float64"])
def device(request, monkeypatch):
    """The real GPU if there is one, and otherwise the imitated one, with float64 and without."""
    if request.param in REAL:
        yield devices.choose_device(request.param)
    else:
        with imitation(request.param == "imitated", monkeypatch) as second:
            yield second.device


@pytest.fixture
def second(monkeypatch):
    """The imitated GPU, with float64. Use ``second.device``, and ``with second.counting() as traffic``."""
    with imitation(True, monkeypatch) as second:
        yield second
