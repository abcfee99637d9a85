"""DINOv2 in PyTorch, without the directions of its features that encode the patch's position.

With them, a classifier learns where the classes lie in the source image.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from training.backbone_graph import PATCH_SIZE, POSITION_RANK
from training.textures import generate_texture

type PatchExtractor = Callable[[Tensor], Tensor]

TEXTURE_COUNT = 24
GRID_SIZES = (14, 22)


def load_backbone(name: str, position_basis: Tensor) -> PatchExtractor:
    """Return a function from images to (batch, channels, rows, columns) features.

    `position_basis` is filled in if it is zero.
    """
    from transformers import Dinov2Model

    dtype = torch.float16 if torch.cuda.is_available() else torch.float32
    model = Dinov2Model.from_pretrained(name).to(torch.get_default_device(), dtype).eval()

    @torch.no_grad()
    def extract_patches(images: Tensor) -> Tensor:
        tokens = model(pixel_values=images.to(dtype)).last_hidden_state[:, 1:].float()
        tokens = tokens - tokens @ position_basis @ position_basis.T
        return tokens.mT.unflatten(2, (images.shape[2] // PATCH_SIZE, -1))

    if not position_basis.any():
        position_basis.copy_(estimate_position_basis(extract_patches))
    return extract_patches


def estimate_position_basis(extract_patches: PatchExtractor) -> Tensor:
    """Return the principal axes of the spatial pattern that unrelated textures have in common."""
    textures = np.stack([generate_texture(seed) for seed in range(TEXTURE_COUNT)])
    images = torch.tensor(textures).float().asinh().expand(-1, 3, -1, -1)
    covariance = 0
    for grid_size in GRID_SIZES:
        side = grid_size * PATCH_SIZE
        patches = extract_patches(images[..., :side, :side]).flatten(2)
        first, second = (half.mean(0) for half in (patches - patches.mean(2, True)).chunk(2))
        covariance = covariance + (first @ second.T + second @ first.T) / grid_size**2
    return torch.linalg.eigh(covariance).eigenvectors[:, -POSITION_RANK:]
