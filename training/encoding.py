"""Feature maps of a batch of episodes, prepared as the product prepares an image."""

import math
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, vmap

from segstudio.supervised import features as shared
from segstudio.supervised.features import Exposure, Features
from segstudio.supervised.tone import Tone, fit_histograms, fit_tone
from training.backbone import PatchExtractor
from training.backbone_graph import PATCH_SIZE
from training.episodes import Episodes
from training.network import Encoder
from training.operations import blur, xp


class EncodedEpisodes(NamedTuple):
    features: Features
    tone: Tone
    exposure: Exposure
    flags: Tensor


def build_opponent_basis() -> Tensor:
    """Filled element by element, since a CUDA graph cannot copy from the host."""
    values = [torch.full((), value) for row in shared.OPPONENT_BASIS for value in row]
    return torch.stack(values).view(3, 3)


def align_targets(images: Tensor, masks: Tensor) -> tuple[Tensor, Tone]:
    """Return the components in the source's units, and each image's tone against its source."""
    count = len(images) // 2
    components = torch.einsum("kc,bchw->bkhw", build_opponent_basis(), images)
    mean = components[:count].mean((2, 3), True).repeat(2, 1, 1, 1)
    variance = components[:count].var((2, 3), keepdim=True).sum(1, True).repeat(2, 1, 1, 1)
    scale = (variance + 1e-6).sqrt()
    brightness = blur((components[:, :1] - mean[:, :1]) / scale, 1.0)[..., 1::4, 1::4].flatten(1)
    weights = masks[:count, :, 1::4, 1::4].flatten(2)
    fractions = weights.sum(2) / (weights.sum((1, 2))[:, None] + 1e-6)
    histograms = vmap(partial(fit_histograms, xp))(brightness[:count], weights)
    black = -mean / scale
    fitted = vmap(partial(fit_tone, xp))(
        histograms, fractions, black[:count, 0, 0, 0], brightness[count:]
    )
    zeros = 0 * fitted.gain
    unchanged = Tone(zeros + 1, zeros, zeros, fractions, zeros)
    tone = Tone(*map(torch.cat, zip(unchanged, fitted, strict=True)))
    gain, shift = tone.gain.view(-1, 1, 1, 1), tone.shift.view(-1, 1, 1, 1)
    offset = (shift + (gain - 1) * black[:, :1]) * (torch.arange(3) == 0).view(3, 1, 1)
    return ((components / scale - offset) / gain + black).nan_to_num(), tone


def add_semantic_signal(patches: Tensor, episodes: Episodes) -> Tensor:
    """Add a noisy class code to some episodes' patches.

    On real images the backbone recognizes a class whose colour and texture have changed. Generated
    images have no such semantics, so without this the refiners would learn to distrust it.
    """
    count, class_count = len(patches) // 2, episodes.masks.shape[1]

    def draw(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, 1).uniform_(low, high).repeat(2, 1, 1, 1)

    def sample_noise(side: int) -> Tensor:
        noise = torch.randn(2 * count, class_count, side, side)
        return F.interpolate(noise, patches.shape[2:], mode="bicubic")

    codes = F.interpolate(episodes.masks, patches.shape[2:], mode="bilinear", antialias=True)
    codes = blur(codes, draw(0.4, 1.1))
    noise = 0.4 * sample_noise(1) + 0.6 * sample_noise(5) + 0.6 * sample_noise(11)
    codes = codes + draw(0.1, 0.4) * (noise + 0.4 * sample_noise(patches.shape[2]))
    directions = F.normalize(torch.randn(count, patches.shape[1], class_count), dim=1)
    is_added = draw(0, 1) < torch.where(episodes.is_variable, 0.65, 0.12)
    signal = torch.einsum("bfc,bchw->bfhw", directions.repeat(2, 1, 1), codes)
    return patches + is_added * draw(0.8, 2.5) * signal


def reduce_channels(patches: Tensor) -> Tensor:
    """Rotate each episode's few patches into the subspace that they span, which loses nothing."""
    pairs = torch.cat(patches.flatten(2).chunk(2), 2)
    if pairs.shape[2] >= pairs.shape[1]:
        return patches
    return torch.cat(torch.linalg.qr(pairs, "r").R.chunk(2, 2)).unflatten(2, patches.shape[2:])


def encode_episodes(
    encoder: Encoder, extract_patches: PatchExtractor | None, episodes: Episodes, grid_size: int
) -> EncodedEpisodes:
    """The backbone sees each image as `grid_size`² patches, and is left out of some episodes."""
    components, tone = align_targets(episodes.images, episodes.masks)
    count, size = len(components) // 2, components.shape[2]
    samples = components[..., ::4, ::4].flatten(2)
    exposure = vmap(partial(shared.measure_exposure, xp))(samples, tone.residual)
    standardized = vmap(partial(shared.standardize_components, xp))(components, exposure)
    filtered = vmap(partial(shared.filter_values, xp, blur=blur))(components)
    description = vmap(partial(shared.describe_exposure, xp))(exposure)
    with torch.autocast("cuda", torch.bfloat16, components.is_cuda, cache_enabled=False):
        maps = encoder(filtered, standardized, description)

    has_backbone = (torch.rand(count) < (0.85 if extract_patches else 0)).repeat(2).float()
    patches = torch.zeros(2 * count, 1, 1, 1)
    if extract_patches:
        colours = torch.einsum("kc,bkhw->bchw", 3 * build_opponent_basis(), standardized)
        resized = F.interpolate(colours, grid_size * PATCH_SIZE, mode="bilinear", antialias=True)
        patches = add_semantic_signal(shared.BACKBONE_SCALE * extract_patches(resized), episodes)
        patches = reduce_channels(patches) * has_backbone.view(-1, 1, 1, 1)
    is_source = (torch.arange(2 * count) < count).float()
    log_patch_size = has_backbone * math.log(size / grid_size / 16)
    flags = torch.stack([has_backbone, log_patch_size, is_source], 1)
    transform = torch.eye(2)[0].expand(2 * count, 2, 2) * (patches.shape[2] / size)
    return EncodedEpisodes(Features(patches, transform, *maps), tone, exposure, flags)
