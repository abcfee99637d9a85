"""Applies the classifiers of `segstudio.supervised` to feature maps. One image, no batch axis."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from segstudio.supervised.classifiers import (
    Gaussians,
    NeighbourClassifier,
    PixelClassifiers,
    RegionClassifiers,
    SourceEvidence,
)
from segstudio.supervised.features import CONTEXT_CHANNELS, DETAIL_CHANNELS, Features
from segstudio.supervised.perceptron import Perceptron
from segstudio.supervised.sampling import Anchors

ABSENT = -30.0
COARSE_EVIDENCE_COUNT = 20
MAX_LOG_DISTANCE = 3.5


def apply_weights(weights: Tensor, maps: Tensor) -> Tensor:
    """Multiply (outputs, channels) `weights` with (channels, ...) `maps`."""
    return (weights @ maps.flatten(1)).reshape(-1, *maps.shape[1:])


def upsample_patches(patches: Tensor, features: Features, like: Tensor, stride: int) -> Tensor:
    """Interpolate maps on the backbone's grid bilinearly to the grid of `like`, at `stride`."""
    matrices = []
    for axis in (0, 1):
        scale, offset = features.backbone_transform[axis]
        grid = torch.arange(patches.shape[axis + 1]).float()
        centres = stride * (torch.arange(like.shape[axis + 1]).float() + 0.5)
        positions = (centres * scale + offset - 0.5).clamp(min=0).minimum(grid[-1])
        matrices.append((1 - (positions[:, None] - grid).abs()).relu())
    return matrices[0] @ patches @ matrices[1].T


def pool(maps: Tensor, factor: int) -> Tensor:
    return F.avg_pool2d(maps[None], factor)[0]


def mask_absent(scores: Tensor, is_present: Tensor | None, axis: int = 0) -> Tensor:
    """Training has a fixed class count; the product passes only classes that have labels."""
    if is_present is None:
        return scores
    return torch.where(is_present.view(-1, *[1] * (scores.ndim - 1 - axis)), scores, ABSENT)


def compute_margins(scores: Tensor, is_present: Tensor | None) -> Tensor:
    """Each class's score minus the best other class's; `scores` is (classes, H, W)."""
    scores = mask_absent(scores, is_present)
    best = scores.amax(0, True)
    gaps = scores - best
    is_best = 1 + gaps.detach().sign()
    # Classes that tie for the best score have the margin 0.
    runner_up = (gaps - 1e3 * is_best * (is_best.sum(0, True) < 2)).amax(0, True)
    return gaps - is_best * runner_up


def score_gaussians(gaussians: Gaussians, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return heavy-tailed log likelihoods and log distances of (d, ...) `values`."""
    whitening, offsets, log_determinants = gaussians
    whitened = whitening @ values.flatten(1) + offsets[..., None]
    distances = ((whitened * whitened).sum(1) / 5 + 1).log()
    scores = log_determinants[:, None] - 3 * distances
    return scores.reshape(-1, *values.shape[1:]), distances.reshape(-1, *values.shape[1:])


def score_regions(features: Features, classifiers: RegionClassifiers) -> list[Tensor]:
    """Return the linear scores without and with the backbone, and both of `score_gaussians`."""
    context = features.context
    scores = apply_weights(classifiers.context_weights.flatten(0, 1), context)
    scores = scores.reshape(2, -1, *context.shape[1:])
    patches = apply_weights(classifiers.backbone_weights, features.backbone)
    biases = classifiers.biases[..., None, None]
    smoothed = context[CONTEXT_CHANNELS : CONTEXT_CHANNELS + classifiers.gaussians.offsets.shape[1]]
    joint = scores[1] + upsample_patches(patches + biases[1], features, context, 2)
    return [scores[0] + biases[0], joint, *score_gaussians(classifiers.gaussians, smoothed)]


def compress_regions(scores: list[Tensor], is_present: Tensor | None) -> list[Tensor]:
    pairs = zip(scores, (1.5, 1.5, 0.25), strict=False)
    return [(scale * compute_margins(part, is_present)).tanh() for part, scale in pairs]


def compute_distances(centres: Tensor, maps: Tensor) -> Tensor:
    """Return (classes, k, H, W) squared distances to (classes, k, channels) `centres`."""
    products = (-2 * centres) @ maps.flatten(1) + (centres * centres).sum(2, True)
    distances = products + (maps * maps).sum(0).flatten()
    return distances.reshape(*centres.shape[:2], *maps.shape[1:])


class SourceEvidenceModule(nn.Module):
    """The evidence of the classifiers that were fitted to the source."""

    def forward(
        self,
        features: Features,
        regions: RegionClassifiers,
        perceptron: Perceptron,
        neighbours: NeighbourClassifier,
        anchors: Anchors,
        strokes: Tensor,
        is_present: Tensor | None = None,
    ) -> SourceEvidence:
        """`strokes` is one-hot at half resolution. The anchors' y and x count from this tile."""
        scores = score_regions(features, regions)
        hidden = perceptron.hidden_weights @ features.detail[:-DETAIL_CHANNELS].detach().flatten(1)
        hidden = (hidden + perceptron.hidden_biases[:, None]).relu()
        logits = perceptron.output_weights @ hidden + perceptron.output_biases[:, None]
        logits = mask_absent(logits.reshape(-1, *features.detail.shape[1:]), is_present)
        probabilities = compute_probabilities(0.5 * logits) - 0.5
        pooled = probabilities.mean(1)
        maps = torch.stack([*compress_regions(scores, is_present), 2 * pooled], 1)

        quarter = features.pooled
        patches = compute_distances(neighbours.backbone_centres, features.backbone).amin(1)
        pixels = compute_distances(neighbours.context_centres, quarter).amin(1)
        distances = torch.stack([upsample_patches(patches, features, quarter, 4), pixels]).clamp(
            min=0
        )
        novelty = (distances / neighbours.radii[:, None, None, None] + 0.2).log()
        standardized = score_gaussians(regions.gaussians, features.standardized)[0]
        others = [0.25 * standardized, -novelty[0], -novelty[1]]
        others = torch.stack([compute_margins(part, is_present) for part in others]).tanh()
        votes = maps[:, :3, ::2, ::2].transpose(0, 1)
        decisions = compute_margins(logits[:, 0, ::2, ::2], is_present)
        votes = torch.cat([votes, decisions[None], others])

        drawn = F.max_pool2d(strokes[None], 4)[0]
        absolute = [pool(scores[1], 4).clamp(-1, 2), (pool(scores[3], 4) / 2).tanh()]
        single = [*absolute, drawn, drawn.sum(0, True) - drawn]
        single += self._score_anchors(anchors, pool(quarter, 2), neighbours.radii[1], is_present)
        coarse = [
            F.avg_pool2d(maps, 4),
            F.max_pool2d(maps, 4),
            F.avg_pool2d(torch.cat([others, (novelty / 3).tanh()]), 2).transpose(0, 1),
            torch.stack(single, 1),
        ]
        return SourceEvidence(
            maps, probabilities, torch.cat(coarse, 1), votes, novelty.clamp(max=4)
        )

    def _score_anchors(
        self, anchors: Anchors, context: Tensor, radius: Tensor, is_present: Tensor | None
    ) -> list[Tensor]:
        """The distance to each class's strokes, alone and together with that of the features."""
        z, y, x = (anchors.coordinates[:, :, axis, None, None] for axis in range(3))
        rows, columns = (8 * torch.arange(side).float() + 3.5 for side in context.shape[1:])
        squares = ((z * z + (rows[:, None] - y) ** 2) / 256 + 1) + (columns - x) ** 2 / 256
        nearest = (squares.amin(1).log() / 2).clamp(max=MAX_LOG_DISTANCE)
        appearance = compute_distances(anchors.features, context).clamp(min=0) / radius + 0.5
        joint = (appearance * squares.clamp(max=1100).sqrt()).amin(1).log()
        has_strokes = anchors.coordinates[:, :, 0].abs().amin() < 1e3
        margins = [compute_margins(-part, is_present).tanh() for part in (nearest, joint)]
        return [1 - nearest / MAX_LOG_DISTANCE, margins[0], margins[1] * has_strokes]


def compute_probabilities(logits: Tensor) -> Tensor:
    """Softmax over axis 0, in operations that ONNX Runtime runs without transposing."""
    odds = (logits - logits.detach().amax(0, True)).exp()
    return odds / odds.sum(0, True)


class AdaptedEvidenceModule(nn.Module):
    """The evidence of the classifiers that were adapted to the target."""

    def forward(
        self,
        features: Features,
        regions: RegionClassifiers,
        pixels: PixelClassifiers,
        is_present: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return three half-resolution maps, and two at full resolution, per class."""
        maps = torch.stack(compress_regions(score_regions(features, regions), is_present), 1)
        context = apply_weights(pixels.context_weights, features.context)
        context = context + pixels.biases[:, None, None]
        linear = apply_weights(pixels.detail_weights, features.detail) + context[:, None]
        values = features.detail[: pixels.gaussians.offsets.shape[1]]
        likelihoods = score_gaussians(pixels.gaussians, values)[0]
        linear = compute_probabilities(mask_absent(4 * linear, is_present))
        likelihoods = compute_probabilities(mask_absent(0.6 * likelihoods, is_present))
        return maps, linear - 0.5, likelihoods - 0.5
