"""A log posterior as a Pyro model, for the kernels and guides that need one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor

from pragmatics.fitting.modes import LogDensity, Mode

SITE = "vector"


@dataclass(frozen=True)
class Standardised:
    """The parameters as offsets from a ``centre``, in units of their spread, so that one step size suits every model.

    ``root`` is a square root of their covariance.
    """

    centre: Tensor
    root: Tensor

    @classmethod
    def at_mode(cls, mode: Mode) -> Standardised:
        """Around a peak of the posterior."""
        return cls(mode.centre, torch.linalg.cholesky(mode.covariance))

    def vectors(self, offsets: Tensor) -> Tensor:
        """The parameters at ``offsets (..., dimension)``."""
        return self.centre + offsets.double() @ self.root.T

    def model(self, log_density: LogDensity, dtype: torch.dtype = torch.float64) -> Callable[[], None]:
        """A model whose only latent site is the offsets."""
        flat = dist.Normal(torch.zeros_like(self.centre, dtype=dtype), 1.0).to_event(1).mask(False)

        def model() -> None:
            offsets = pyro.sample(SITE, flat)
            with pyro.poutine.block():
                density = log_density(self.vectors(offsets).view(-1, len(self.centre)))
            pyro.factor("posterior", density.view(offsets.shape[:-1]))

        return model
