"""Image operations on (batch, channels, H, W) tensors, and PyTorch as the namespace `xp`."""

from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def blur(images: Tensor, sigma: Tensor | float) -> Tensor:
    """Gaussian blur with reflected borders; `sigma` is a scalar or one value per image."""
    sigmas = sigma.view(-1, 1, 1, 1) if isinstance(sigma, Tensor) else sigma
    for axis in (-2, -1):
        positions = torch.arange(images.shape[axis], dtype=images.dtype)
        mirrored = torch.stack([positions, -1 - positions, 2 * len(positions) - 1 - positions])
        kernel = sum((-0.5 * ((positions[:, None] - row) / sigmas) ** 2).exp() for row in mirrored)
        kernel = kernel / kernel.sum(-1, True)
        images = kernel @ images if axis == -2 else images @ kernel.mT
    return images


def dilate(masks: Tensor, radius: int) -> Tensor:
    return F.max_pool2d(masks, 2 * radius + 1, 1, radius)


def _take(values: Tensor, indices: Tensor, axis: int) -> Tensor:
    shape = [*values.shape[:axis], len(indices), *values.shape[axis + 1 :]]
    expanded = indices.reshape([-1 if index == axis else 1 for index in range(values.ndim)])
    return values.gather(axis, expanded.expand(shape))


def _factorize(matrices: Tensor) -> Tensor:
    return torch.linalg.cholesky_ex(matrices).L


def _solve_positive_definite(matrices: Tensor, right: Tensor) -> Tensor:
    """Solve without a host synchronization, which a CUDA graph cannot hold."""
    factors = _factorize(matrices.detach())

    def substitute(values: Tensor) -> Tensor:
        forward = torch.linalg.solve_triangular(factors, values, upper=False)
        return torch.linalg.solve_triangular(factors.mT, forward, upper=True)

    # One step of iterative refinement has the gradient of the exact solution.
    solution = substitute(right.detach())
    return solution + substitute(right - matrices @ solution)


class TorchNamespace:
    """The NumPy functions that `segstudio.supervised` calls, for use under `torch.vmap`."""

    take = staticmethod(_take)
    concat = staticmethod(lambda arrays, axis=0: torch.cat(list(arrays), axis))
    moveaxis = staticmethod(torch.movedim)
    clip = staticmethod(torch.clamp)
    astype = staticmethod(Tensor.to)
    ascontiguousarray = staticmethod(Tensor.contiguous)
    linalg = SimpleNamespace(solve=_solve_positive_definite, cholesky=_factorize)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


xp = TorchNamespace()
