"""Random parameters and fields for a batch of episodes."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


class EpisodeSampler:
    """Rows 0..count-1 of every batch are the sources; rows count.. are their targets.

    A `shared` value is the same for a source and its target.
    """

    def __init__(self, count: int, size: int) -> None:
        self.count, self.size = count, size
        self.is_target = (torch.arange(2 * count) >= count).view(-1, 1, 1, 1)
        self.axis = torch.linspace(-1, 1, size)

    def uniform(self, low: float, high: float, channels: int = 1, shared: bool = True) -> Tensor:
        values = torch.empty(self.count * (1 if shared else 2), channels, 1, 1).uniform_(low, high)
        return torch.cat([values, values]) if shared else values

    def log_uniform(self, low: float, high: float, shared: bool = True) -> Tensor:
        return self.uniform(math.log(low), math.log(high), shared=shared).exp()

    def normal(self, channels: int = 1, shared: bool = True) -> Tensor:
        values = torch.randn(self.count * (1 if shared else 2), channels, 1, 1)
        return torch.cat([values, values]) if shared else values

    def bernoulli(self, probability: float, shared: bool = True) -> Tensor:
        return self.uniform(0, 1, shared=shared) < probability

    def sample_smooth_field(self, cell_count: int, channels: int = 1) -> Tensor:
        """Bicubic upsampling of white noise, as two matrix products."""
        identity = torch.eye(cell_count)[None, None]
        shape = (self.size, cell_count)
        weights = F.interpolate(identity, shape, mode="bicubic", align_corners=True)[0, 0]
        return weights @ torch.randn(2 * self.count, channels, cell_count, cell_count) @ weights.T

    def sample_radii(self, centre_std: float) -> Tensor:
        """Elliptic distance from a point near the centre, in half image sides."""
        centre = centre_std * self.normal(2, shared=False)
        aspect = (0.15 * self.normal() + 0.08 * self.normal(shared=False)).exp()
        rows, columns = self.axis[:, None] - centre[:, :1], self.axis - centre[:, 1:]
        return ((rows * aspect) ** 2 + (columns / aspect) ** 2).sqrt()

    def sample_bank(
        self, bank: Tensor, position: Tensor, zoom: Tensor, displacement: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the entries at `position` in 0..1 of `bank`, and a grid that warps them."""
        entries = bank[(position.view(-1) * len(bank)).long().clamp(max=len(bank) - 1)].float()
        rotation = self.uniform(-3.2, 3.2, shared=False) * torch.where(self.bernoulli(0.5), 0.03, 1)
        angle = self.uniform(0, 7) + rotation
        scale = self.size / bank.shape[-1] / zoom
        cosine, sine, rows, columns = angle.cos(), angle.sin(), self.axis[:, None], self.axis
        rotated = torch.cat([cosine * columns - sine * rows, sine * columns + cosine * rows], 1)
        grid = scale * rotated + self.uniform(-0.7, 0.7, 2, shared=False) + displacement
        return entries, grid.permute(0, 2, 3, 1)


def resample(entries: Tensor, grid: Tensor, mode: str = "bilinear") -> Tensor:
    return F.grid_sample(entries, grid, mode, "reflection", align_corners=False)
