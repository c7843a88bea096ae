"""Refusing a table that cannot fit, before it is allocated."""

from __future__ import annotations

import math
from collections.abc import Mapping

import psutil
import torch

_WORKING_COPIES = 4
_ALWAYS_FITS = 2**27


def check_fits(sizes: Mapping[str, int], device: torch.device, item_size: int = 8) -> None:
    """Raise ``MemoryError`` if a table with these axes, and its working copies, would exceed the free memory."""
    needed = math.prod(sizes.values()) * item_size * _WORKING_COPIES
    if needed < _ALWAYS_FITS or device.type == "meta":
        return
    if device.type == "cuda":
        free = (
            torch.cuda.mem_get_info(device)[0]
            + torch.cuda.memory_reserved(device)
            - torch.cuda.memory_allocated(device)
        )
    else:
        free = psutil.virtual_memory().available
    if needed > free:
        shape = " x ".join(f"{name} ({size:,})" for name, size in sizes.items() if size > 1)
        raise MemoryError(
            f"A table over {shape} needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. "
            "Coarsen an axis, sum a latent out at a lower level, or split the games or parameters into parts."
        )
