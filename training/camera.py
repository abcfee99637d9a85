"""Optics, exposure, noise and overlays: from a scene to an 8-bit image in 0..1."""

import torch
from torch import Tensor

from training.distributions import EpisodeSampler
from training.operations import blur


def apply_camera(
    sampler: EpisodeSampler, scene: Tensor, is_exact: Tensor, is_flat: Tensor
) -> Tensor:
    """Image `scene`. Where `is_exact`, the optics leave the grey levels' meaning intact.

    Where `is_flat`, the noise is strong.
    """
    uniform, log_uniform = sampler.uniform, sampler.log_uniform
    normal, bernoulli = sampler.normal, sampler.bernoulli
    source = scene[: sampler.count]
    mean = source.mean((2, 3), True).repeat(2, 1, 1, 1)
    std = source.std((2, 3), keepdim=True).mean(1, True).repeat(2, 1, 1, 1)
    is_colour = (scene[:, :1] - scene[:, 1:2]).abs().amax((2, 3), True) > 1e-4
    scene = (scene - mean) / (std + 1e-4)
    compressed = (
        scene * log_uniform(0.2, 1.2) + 0.7 * normal() + 0.4 * normal(3) * is_colour
    ).sigmoid()

    # A linear detector whose zero is near the darkest material, as in fluorescence and tomography.
    sample = scene[: sampler.count, :, ::8, ::8].flatten(1).sort(1).values.repeat(2, 1)
    low, high = (sample[:, index, None, None, None] for index in (sample.shape[1] // 12, -12))
    skew = (scene[: sampler.count] ** 3).mean((1, 2, 3), True).repeat(2, 1, 1, 1)
    linear = ((scene - low) / (high - low).clamp(min=2) + uniform(-0.02, 0.1)).clamp(min=0)
    linear = linear ** torch.where(is_exact, 1, uniform(1, 1.8)) * log_uniform(0.2, 1.2)
    is_linear = (bernoulli(0.25) & (skew > 0)) | bernoulli(0.08) | (is_exact & bernoulli(0.6))
    image = torch.where(is_linear, linear, compressed)
    contrast = image[: sampler.count].std((2, 3), keepdim=True).mean(1, True).repeat(2, 1, 1, 1)

    defocus = log_uniform(0.1, 1.3) * bernoulli(0.65) * (0.25 * normal(shared=False)).exp()
    image = blur(image, 0.2 + defocus * ~is_exact)
    radii = sampler.sample_radii(0.04)
    shading = uniform(0, 0.2) * bernoulli(0.4) * sampler.sample_smooth_field(3)
    shading = shading - uniform(0, 0.5, shared=False) * bernoulli(0.15) * radii**3 / 2
    image = image * (1 + shading * (~is_exact | bernoulli(0.1)))
    noise_level = contrast * log_uniform(0.01, 0.7) * torch.where(bernoulli(0.06), 2.2, 1)
    noise_level = noise_level * torch.where(is_exact & bernoulli(0.6), 0.15, 1)
    noise_level = torch.where(is_flat, contrast * log_uniform(0.12, 1), noise_level)
    image = (
        image
        + _sample_noise(sampler, image, is_colour)
        * noise_level
        * (0.2 * normal(shared=False)).exp()
    )
    return _apply_drift(sampler, image.clamp(0, 1), is_colour)


def _sample_noise(sampler: EpisodeSampler, image: Tensor, is_colour: Tensor) -> Tensor:
    noise = torch.randn_like(image)
    noise = torch.where(is_colour & sampler.bernoulli(0.6), noise, noise[:, :1])
    noise = blur(noise, torch.where(sampler.bernoulli(0.35), sampler.uniform(0.5, 1.1), 0.1))
    shot = (image.clamp(min=0) / (image.mean((1, 2, 3), True).abs() + 0.03)).sqrt()
    return (
        noise / noise.std((1, 2, 3), keepdim=True) * torch.where(sampler.bernoulli(0.35), shot, 1)
    )


def _apply_drift(sampler: EpisodeSampler, image: Tensor, is_colour: Tensor) -> Tensor:
    """Change the target's gamma, gain, offset, tint and noise."""
    uniform, normal, bernoulli = sampler.uniform, sampler.normal, sampler.bernoulli
    strength = bernoulli(0.58) * sampler.is_target * uniform(0.3, 1.4)
    gamma = (0.18 * strength * normal() * bernoulli(0.7)).exp()
    gain = (strength * (0.33 * normal() - 0.17)).exp()
    tint = 1 + 0.08 * strength * is_colour * normal(3) * bernoulli(0.6)
    offset = strength * uniform(-0.05, 0.18) * bernoulli(0.7)
    image = image.clamp(min=1e-6) ** gamma * (gain * tint) + offset
    highlights = image.mean((1, 2, 3), True) + 1.5 * image.std((1, 2, 3), keepdim=True)
    image = image / torch.where(strength > 0, highlights.clamp(min=1), 1)
    extra_noise = uniform(0.005, 0.05) * (
        (strength > 0) & bernoulli(0.5) | sampler.is_target & bernoulli(0.05)
    )
    noise = torch.randn_like(image)
    image = image + extra_noise * torch.where(is_colour, noise, noise[:, :1])
    random = torch.rand_like(image[:, :1])
    impulse_rate = sampler.log_uniform(0.002, 0.2) * bernoulli(0.02, shared=False)
    image = torch.where(random < impulse_rate, (random < impulse_rate / 2).float(), image)
    return (image.clamp(0, 1) * 255).round() / 255


def add_overlays(sampler: EpisodeSampler, image: Tensor) -> tuple[Tensor, Tensor]:
    """Add scale bars, frames and apertures. Return the image and the covered pixels."""
    axis, is_covered = sampler.axis, sampler.bernoulli(0.07, shared=False)
    extents = sampler.log_uniform(0.03, 0.2, False), sampler.log_uniform(0.05, 4, False)
    for position, extent in zip((axis[:, None], axis), extents, strict=True):
        is_covered = is_covered & ((position - sampler.uniform(-1, 1, shared=False)).abs() < extent)
    is_frame = axis[:, None].abs().maximum(axis.abs()) > sampler.uniform(0.78, 0.97, shared=False)
    is_covered = is_covered | is_frame & sampler.bernoulli(0.025, shared=False)
    image = torch.where(is_covered, sampler.bernoulli(0.6, shared=False).float(), image)
    radius = sampler.uniform(0.65, 1.15) + 0.04 * sampler.normal(shared=False)
    is_outside = (sampler.sample_radii(0.03) > radius) & sampler.bernoulli(0.07)
    black = image.amin((2, 3), True) * sampler.is_target * sampler.bernoulli(0.3)
    return torch.where(is_outside, black, image), is_covered | is_outside
