"""One training step's forward pass: encode a batch of episodes, fit, predict and score."""

from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, vmap
from torch.utils._pytree import tree_map

from segstudio.supervised import classifiers, conditioning, perceptron, sampling, statistics
from segstudio.supervised.features import Features, Layout, gather_rows
from training import evidence
from training.backbone import PatchExtractor
from training.encoding import EncodedEpisodes, encode_episodes
from training.episodes import Episodes
from training.network import Segmenter
from training.operations import xp
from training.strokes import sample_strokes

PIXELS_PER_SAMPLE = 16
MAX_SAMPLE_COUNT = 3072
ANCHOR_COUNT = 24
PERCEPTRON_STEP_COUNT = 72


class Fit(NamedTuple):
    statistics: statistics.Statistics
    border: statistics.Moments
    settings: classifiers.Hyperparameters
    regions: classifiers.RegionClassifiers
    perceptron: perceptron.Perceptron
    neighbours: classifiers.NeighbourClassifier
    density: Tensor
    fractions: Tensor


def choose_sample_count(features: Features) -> int:
    batch_count = features.detail[0].numel() // (PIXELS_PER_SAMPLE * perceptron.BATCH_SIZE)
    return min(max(batch_count, 1) * perceptron.BATCH_SIZE, MAX_SAMPLE_COUNT)


def fit_source(features: Features, masks: Tensor, log_hyperparameters: Tensor) -> Fit:
    """Fit the classifiers of one episode to one-hot (classes, H, W) `masks`."""
    layout = Layout.from_features(features)
    labels = (masks * torch.arange(1, len(masks) + 1)[:, None, None]).sum(0).to(torch.uint8)
    near_class, near_other = sampling.find_borders(xp, labels)
    density = sampling.estimate_density(xp, labels, near_class, near_other)
    masks, indices = masks.flatten(1), torch.arange(labels.numel())
    indices, weights, border_weights = sampling.select_labels(
        xp, indices, masks, near_class.flatten(), choose_sample_count(features)
    )
    rows = gather_rows(xp, features, indices)
    sums = statistics.compute_statistics(xp, layout, rows, weights)
    border = statistics.compute_moments(xp, rows[:, layout.backbone_count :], border_weights)
    settings = classifiers.interpolate_hyperparameters(xp, log_hyperparameters, density)
    fractions = masks.sum(1) / (masks.sum() + 1e-6)
    loss_weights = perceptron.compute_loss_weights(weights, border_weights, fractions, density)
    detail = rows[:, layout.filter_columns].detach()
    prototypes = statistics.fit_prototypes(xp, layout, rows, weights)
    return Fit(
        sums,
        border,
        settings,
        classifiers.fit_region_classifiers(xp, layout, sums, settings),
        perceptron.train_perceptron(xp, detail, loss_weights, PERCEPTRON_STEP_COUNT),
        classifiers.build_neighbour_classifier(layout, prototypes),
        density,
        fractions,
    )


def adapt_to_target(features: Features, fit: Fit, probabilities: Tensor, is_present: Tensor) -> Any:
    """Return the evidence of classifiers adapted under (classes, H/2, W/2) `probabilities`."""
    layout, weights = (
        Layout.from_features(features),
        sampling.weigh_predictions(probabilities.flatten(1)),
    )
    indices = torch.arange(weights.shape[1])
    samples = sampling.sample_blocks(
        xp, features, indices, weights, choose_sample_count(features) // 3
    )
    target = statistics.compute_statistics(xp, layout, *samples)
    fitted = classifiers.adapt_classifiers(
        xp, layout, fit.statistics, fit.border, target, fit.settings
    )
    return evidence.AdaptedEvidenceModule()(features, *fitted, is_present)


def draw_supervision(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Return the labels that each image's classifiers are fitted to, and its own strokes.

    A source is segmented from its own strokes, and a target mostly from the source's mask.
    """
    count = len(masks) // 2
    strokes = sample_strokes(masks)

    def draw(probability: float, channels: int = 1) -> Tensor:
        return torch.rand(count, channels, 1, 1) < probability

    is_hidden = draw(0.06)  # as in a tile or a slice that is far from all strokes
    is_corrected = draw(0.1) & draw(0.7, masks.shape[1])
    support = torch.where(draw(0.94), masks[:count], strokes[:count])
    visible = torch.cat([strokes[:count] * ~is_hidden, strokes[count:] * is_corrected])
    return torch.cat([strokes[:count], support]), visible


def predict_episodes(
    model: Segmenter, encoded: EncodedEpisodes, support: Tensor, strokes: Tensor
) -> dict[str, Tensor]:
    features, count = encoded.features, len(support) // 2
    sources = tree_map(lambda values: torch.cat([values[:count]] * 2), features)
    # The backbone's ridge is not learned: generated images understate what it knows of real ones.
    log_values = model.log_hyperparameters
    log_values = torch.cat([log_values[:, :1].detach(), log_values[:, 1:]], 1)
    fit = vmap(fit_source, (0, 0, None))(sources, support, log_values)
    is_present = fit.fractions > 0
    indices = torch.arange(strokes[0, 0].numel())
    anchors = vmap(partial(sampling.sample_anchors, xp, count=ANCHOR_COUNT), (0, None, 0))(
        features, indices, strokes.flatten(2)
    )
    drawn = F.max_pool2d(strokes, 2)
    apply_source = vmap(evidence.SourceEvidenceModule())
    fitted = fit.regions, fit.perceptron, fit.neighbours, anchors, drawn, is_present
    first = apply_source(features, *fitted)

    with torch.no_grad():
        own_votes = apply_source(*tree_map(lambda v: v[count:], (sources, *fitted))).votes
        own_votes = torch.cat([first.votes[:count], own_votes]).flatten(3)
        reliability = vmap(partial(conditioning.measure_reliability, xp))(
            own_votes, support[..., ::4, ::4].flatten(2)
        )
        summary = conditioning.SourceSummary(fit.density, fit.fractions, reliability)
        votes = first.votes.flatten(3)
        conditions = vmap(partial(conditioning.build_conditioning, xp))(
            votes, first.novelty.flatten(3), summary, encoded.tone, encoded.exposure, encoded.flags
        )

    def merge(values: Tensor) -> Tensor:
        return values.flatten(0, 1)

    def split(values: Tensor) -> Tensor:
        return values[:, 0].unflatten(0, is_present.shape)

    def mask(logits: Tensor) -> Tensor:
        return torch.where(is_present[..., None, None], logits, evidence.ABSENT)

    autocast = partial(torch.autocast, "cuda", torch.bfloat16, support.is_cuda, False)
    with autocast():
        coarse, state = model.coarse_refiner(
            merge(first.coarse), merge(first.regions), merge(conditions), features.coarse_guide
        )
    coarse = mask(split(coarse))
    adapted, *pixels = vmap(adapt_to_target)(features, fit, coarse.detach().softmax(1), is_present)
    prior = (vmap(evidence.compute_margins)(coarse, is_present) / 4).tanh()
    signs = 2 * drawn - drawn.sum(1, True)
    with autocast():
        logits, depths = model.fine_refiner(
            merge(prior)[:, None], merge(signs)[:, None], merge(first.regions), merge(adapted),
            [merge(values) for values in (first.perceptron, *pixels)],
            state, merge(conditions), features.fine_guide,
        )  # fmt: skip
    logits = mask(split(logits))
    probabilities = logits.detach()[..., ::4, ::4].softmax(1).flatten(2)
    agreement = vmap(partial(conditioning.measure_agreement, xp))(probabilities, votes)
    border = F.pixel_shuffle(merge(pixels[0] + 0.501), 2).log()
    return {
        "logits": logits,
        "coarse": coarse,
        "linear": mask(3 * first.regions[:, :, 0]),
        "border": mask(2 * split(border)),
        "depths": split(depths),
        "quality": model.error_estimator(conditions, agreement),
        "is_present": is_present,
    }


def compute_segmentation_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross entropy plus soft intersection over union, over the pixels that `masks` labels."""
    log_probabilities, is_scored = logits.log_softmax(1), masks.sum(1, True)
    pixel_count = is_scored.sum((1, 2, 3)).clamp(min=1)
    cross_entropy = -(log_probabilities * masks).sum((1, 2, 3)) / pixel_count
    probabilities, areas = log_probabilities.exp() * is_scored, masks.sum((2, 3))
    intersections, predicted = (probabilities * masks).sum((2, 3)), probabilities.sum((2, 3))
    is_present = areas > 2e-4 * pixel_count[:, None]
    losses = 1 - intersections / (predicted + areas - intersections + 1e-3)
    false_positives = predicted / (predicted + 0.02 * pixel_count[:, None])
    losses = torch.where(is_present, losses, 0.3 * false_positives)
    iou_loss = losses.sum(1) / is_present.sum(1).clamp(min=1)
    # The root weighs the last errors of easy episodes, and discounts unsolvable ones.
    return 2 * ((0.6 * cross_entropy + iou_loss + 0.03) ** 0.35).mean()


def compute_loss(
    model: Segmenter, extract_patches: PatchExtractor | None, episodes: Episodes, grid_size: int
) -> tuple[Tensor, Tensor]:
    """Return the loss, and 1 - mean intersection over union for strokes and for transfer."""
    support, strokes = draw_supervision(episodes.masks)
    encoded = encode_episodes(model.encoder, extract_patches, episodes, grid_size)
    outputs = predict_episodes(model, encoded, support, strokes)
    masks = episodes.masks * outputs["is_present"][..., None, None]
    halved = F.avg_pool2d(masks, 2)
    loss = compute_segmentation_loss(outputs["logits"], masks)
    loss = loss + 0.35 * compute_segmentation_loss(outputs["coarse"], halved)
    loss = loss + 0.3 * compute_segmentation_loss(outputs["linear"], halved)
    loss = loss + 0.15 * compute_segmentation_loss(outputs["border"], masks)

    depth_weights = (halved > 0.99) * (-F.max_pool2d(-episodes.depths, 2) >= 0)
    depth_errors = (outputs["depths"] - F.avg_pool2d(episodes.depths, 2)).abs() * depth_weights
    depth_loss = (depth_errors.sum((1, 2, 3)) / (depth_weights.sum((1, 2, 3)) + 100)).mean()

    logits = outputs["logits"].detach()
    predicted = (logits == logits.amax(1, True)) * masks.sum(1, True)
    intersections, areas = (predicted * masks).sum((2, 3)), masks.sum((2, 3))
    iou = intersections / (predicted.sum((2, 3)) + areas - intersections + 1e-3)
    is_shown = (areas > 10).float()
    quality_loss = F.binary_cross_entropy_with_logits(
        outputs["quality"],
        torch.stack([iou, is_shown], 2),
        torch.stack([is_shown, outputs["is_present"].float()], 2),
    )
    errors = ((1 - iou) * is_shown).sum(1) / is_shown.sum(1).clamp(min=1)
    return loss + 0.5 * depth_loss + 0.3 * quality_loss, errors.view(2, -1).mean(1)
