"""Training episodes: a source and a target image of one random specimen, with their labels."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from training.camera import add_overlays, apply_camera
from training.distributions import EpisodeSampler
from training.scenes import SceneGenerator

OVERSAMPLING = 1.25  # the episodes whose source is least separable are dropped


class Episodes(NamedTuple):
    """Rows 0..count-1 are the sources; rows count.. are their targets."""

    images: Tensor  # (2 count, 3, H, W) in 0..1
    masks: Tensor  # (2 count, classes, H, W), one-hot; all 0 where a pixel is unlabelled
    depths: Tensor
    is_variable: Tensor  # (2 count, 1, 1, 1)


def generate_episodes(
    shapes: Tensor, textures: Tensor, count: int, class_count: int, size: int
) -> Episodes:
    sampler = EpisodeSampler(round(count * OVERSAMPLING), size)
    generator = SceneGenerator(sampler, shapes, textures, class_count)
    scene = generator.generate_scene()
    images = apply_camera(sampler, scene.image, generator.is_ordered, generator.is_flat)
    images, is_covered = add_overlays(sampler, images)
    is_background = sampler.bernoulli(0.3)  # the annotator gave the overlays to class 0
    labels = torch.where(is_covered, is_background.long() - 1, scene.labels)
    masks = (labels == torch.arange(class_count).view(1, -1, 1, 1)).float()
    separability = compute_separability(images[: sampler.count], masks[: sampler.count])
    indices = (separability + 0.5 * torch.rand(sampler.count)).topk(count).indices
    indices = torch.cat([indices, indices + sampler.count])
    depths = torch.where(is_covered, -1, scene.depths)
    return Episodes(*(part[indices] for part in (images, masks, depths, generator.is_variable)))


def compute_separability(images: Tensor, masks: Tensor) -> Tensor:
    """Mean distance from each class to its nearest other class, in standard deviations up to 1."""
    smoothed = F.avg_pool2d(images, 2)
    gradients = torch.gradient(images.mean(1, True), dim=(2, 3))
    energies = [F.avg_pool2d(F.avg_pool2d(gradient.abs(), 2), 5, 1, 2) for gradient in gradients]
    features = torch.cat([smoothed.mean(1, True), smoothed.diff(dim=1), *energies], 1).flatten(2).mT
    weights = F.avg_pool2d(masks, 2).flatten(2) ** 2
    areas = weights.sum(2, True)
    means = weights @ features / (areas + 1e-6)
    variances = (weights @ features**2 / (areas + 1e-6) - means**2).clamp(min=1e-6)
    squares = (means[:, None] - means[:, :, None]) ** 2
    distances = (squares / (variances[:, None] + variances[:, :, None])).sum(3).sqrt()
    is_present = areas[..., 0] > 25
    is_pair = is_present[:, None] & ~torch.eye(masks.shape[1], dtype=torch.bool)
    nearest = distances.masked_fill(~is_pair, 1).amin(2).clamp(max=1)
    return (nearest * is_present).mean(1) - (is_present.sum(1) < 2).float()
