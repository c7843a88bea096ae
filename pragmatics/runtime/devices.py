"""Which device a computation runs on, and how its randomness is seeded."""

from __future__ import annotations

import hashlib
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from pragmatics.runtime.native import native

CPU = torch.device("cpu")
WITHOUT_FLOAT64 = {"mps"}


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or by default a GPU where there is one (under ``torchrun``, this process's own)."""
    if name is None:
        name = _default_name()
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise ValueError(f"The device '{name}' cannot be used here ({cause}). Try 'cpu'.") from error
    return device


def _default_name() -> str:
    if torch.cuda.is_available():
        return "cuda"
    is_alone = int(os.environ.get("WORLD_SIZE", 1)) == 1  # Processes cannot add up tensors that are on Apple's GPU.
    return "mps" if is_alone and torch.backends.mps.is_available() else "cpu"


def float64_device(device: torch.device) -> torch.device:
    """Where the float64 work of ``device`` is done: there, or on the CPU if it has no float64, as Apple's GPUs."""
    return CPU if device.type in WITHOUT_FLOAT64 else device


def moved(tensor: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    """``tensor.to(device, dtype)``, where the CPU does any conversion between the two, since it has every dtype."""
    return tensor.to(dtype).to(device) if tensor.is_cpu else tensor.to(device).to(dtype)


def in_float64(tensor: Tensor) -> Tensor:
    """``tensor`` as float64, on its :func:`float64_device`."""
    return tensor.to(float64_device(tensor.device)).double()


def fast_with_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def device_of(network: object) -> torch.device:
    """The device of a network's weights, or the CPU if it has none."""
    if isinstance(network, nn.Module):
        for tensor in itertools.chain(network.parameters(), network.buffers()):
            return tensor.device
    return CPU


def derive_seed(*parts: object) -> int:
    """A seed that depends on ``parts`` alone, so that work can be split or resumed without changing it."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=7).digest())


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch's global generators for a block, and restore them after it."""
    seed = native(seed)
    gpus = [device] if device.type in ("cuda", "mps") else []
    with torch.random.fork_rng(devices=gpus, device_type=device.type if gpus else "cuda"):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield
