"""Strokes as a user draws them."""

import torch
from torch import Tensor

from training.operations import dilate

MAX_STROKE_COUNT = 6


def sample_strokes(masks: Tensor) -> Tensor:
    """Return one-hot curved strokes for (batch, classes, H, W) `masks`, mostly off the borders."""
    count, class_count, size, _ = masks.shape

    def uniform(low: float, high: float, channels: int = class_count) -> Tensor:
        return torch.empty(count, channels, 1, 1).uniform_(low, high)

    eroded_once = 1 - dilate(1 - masks, 1)
    eroded_twice = 1 - dilate(1 - eroded_once, 1)
    area, allowed, care = masks.sum((2, 3), True), masks, uniform(0, 1, 1)
    for eroded, probability in ((eroded_once, 0.85), (eroded_twice, 0.35)):
        is_wide = eroded.sum((2, 3), True) > 0.3 * area
        allowed = torch.where(is_wide & (care < probability), eroded, allowed)
    axis = torch.arange(size, dtype=torch.float32)
    stroke_count = (uniform(1, MAX_STROKE_COUNT + 1, 1) + uniform(-1, 1)).clamp(min=1)
    is_thin = eroded_twice.sum((2, 3), True) < 0.3 * area
    half_width = uniform(0.8, 2.2, 1) * torch.where(uniform(0, 1, 1) < 0.1, 3, 1)
    half_width = half_width * torch.where(is_thin, uniform(1, 6), 1)
    max_length = size * uniform(0.02, 0.14, 1)
    strokes = torch.zeros_like(masks, dtype=torch.bool)
    for index in range(MAX_STROKE_COUNT):
        seed = (allowed * torch.rand_like(masks)).flatten(2).argmax(2)[..., None, None]
        rows, columns, angle = axis[:, None] - seed // size, axis - seed % size, uniform(0, 7)
        along = angle.cos() * rows + angle.sin() * columns
        across = angle.cos() * columns - angle.sin() * rows
        is_on_arc = (across - uniform(-0.04, 0.04) * along**2).abs() < half_width
        length = (2 + max_length * uniform(0.3, 1)) * (index + 1 <= stroke_count)
        strokes |= is_on_arc & (along.abs() < length)
    # A few users slip over a border. Where strokes cross, only that of the true class stays.
    slipped = torch.where(strokes.sum(1, True) == 1, dilate(masks, 2), masks)
    return strokes * torch.where((uniform(0, 1, 1) < 0.12) & ~is_thin, slipped, allowed)
