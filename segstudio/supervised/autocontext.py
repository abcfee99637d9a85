"""Auto-context: a second perceptron that also sees the first one's blurred probabilities.

Where exact values define the classes, the pair follows a mask more closely than the network, which
has never seen the annotator's thresholds. It counts as far as it beat the network on the
source, and still agrees with it on the target.

Both perceptrons are also trained on a noisy copy of the source. Their last input is the standard
deviation of the added noise.
"""

import numpy as np

from segstudio.arrays import Array
from segstudio.filters import blur_all
from segstudio.parallel import slices, thread_map
from segstudio.supervised.features import DETAIL_CHANNELS, Features, Layout, filter_values
from segstudio.supervised.perceptron import Perceptron

CONTEXT_SIGMAS = (1.2, 3.5)
CONTEXT_MAP_COUNT = 1 + len(CONTEXT_SIGMAS)  # per class
MIN_LOGIT = -12
NOISE_STDS = np.array([0.06, 0.3, 0.12, 0.5, 0.2], np.float32)  # in deviations of the source
STRIPE_HEIGHT = 32  # rows that get the same noise
NOISE_INPUT_GAIN = 4
CHUNK_PIXELS = 8192
DISAGREEMENT_SCALE = 0.16  # 1 - mean intersection over union at which the weight is halved


def merge_blocks(blocks: Array) -> Array:
    """Return (channels, H, W) maps for (channels, 4, H/2, W/2) ones."""
    count, _, height, width = blocks.shape
    maps = np.empty((count, 2 * height, 2 * width), np.float32)
    for index in range(4):
        maps[:, index // 2 :: 2, index % 2 :: 2] = blocks[:, index]
    return maps


def get_filter_maps(features: Features) -> Array:
    return merge_blocks(features.detail[:-DETAIL_CHANNELS])


def compute_pixel_logits(perceptron: Array) -> Array:
    """Return (classes, H, W) logits from `SourceEvidence.perceptron`."""
    return merge_blocks(2 * np.log(perceptron + 0.5001))


def list_input_maps(features: Features, is_noisy: bool) -> list[Array]:
    """Return the first perceptron's inputs: the filter bank, and the noise level of each pixel."""
    shape = np.multiply(features.detail.shape[2:], 2)
    if not is_noisy:
        return [get_filter_maps(features), np.zeros((1, *shape), np.float32)]
    components = np.sinh(
        merge_blocks(features.detail[: Layout.from_features(features).component_count])
    )
    stds = NOISE_STDS[np.arange(shape[0]) // STRIPE_HEIGHT % len(NOISE_STDS), None]
    components += stds * np.random.default_rng(0).standard_normal(components.shape, np.float32)
    return [
        filter_values(np, components, blur_all),
        np.tile(NOISE_INPUT_GAIN * stds, (1, 1, shape[1])),
    ]


def list_context_maps(logits: Array) -> list[Array]:
    """Return the inputs that the second perceptron has before those of the first."""
    logits = np.maximum(logits - logits.max(0), MIN_LOGIT)
    odds = np.exp(logits)
    odds *= 2 / odds.sum(0)
    return [logits / 4, *(blur_all(odds, sigma) for sigma in CONTEXT_SIGMAS)]


def apply_perceptron(perceptron: Perceptron, maps: list[Array]) -> Array:
    """Return (classes, H, W) logits for the channels of all (channels, H, W) `maps`."""
    tables = [values.reshape(len(values), -1) for values in maps]
    logits = np.empty((len(perceptron.output_biases), tables[0].shape[1]), np.float32)

    def apply_chunk(chunk: slice) -> None:
        hidden = perceptron.hidden_weights @ np.concatenate([table[:, chunk] for table in tables])
        np.maximum(hidden, -perceptron.hidden_biases[:, None], out=hidden)
        np.matmul(perceptron.output_weights, hidden, out=logits[:, chunk])

    thread_map(apply_chunk, slices(logits.shape[1], CHUNK_PIXELS))
    logits += (perceptron.output_biases + perceptron.output_weights @ perceptron.hidden_biases)[
        :, None
    ]
    return logits.reshape(-1, *maps[0].shape[1:])


def fix_noise_input(perceptron: Perceptron, std: float) -> Perceptron:
    """Return the perceptron for images with this much more noise than the source."""
    weights, level = perceptron.hidden_weights, NOISE_INPUT_GAIN * min(std, float(NOISE_STDS.max()))
    biases = perceptron.hidden_biases + level * weights[:, -1]
    return perceptron._replace(hidden_weights=weights[:, :-1], hidden_biases=biases)


def weigh_agreement(first: Array, second: Array) -> float:
    """Return the auto-context's weight from two (classes, n) one-hot predictions of an image."""
    unions = (first | second).sum(1)
    errors = 1 - (first & second).sum(1) / np.maximum(unions, 1)
    presence = unions / (unions + 0.003 * first.shape[1] + 1e-9)
    disagreement = errors @ presence / (presence.sum() + 1e-9)
    return float(1 / (1 + (disagreement / DISAGREEMENT_SCALE) ** 6))


def compute_second_logits(features: Features, evidence: Array, second: Perceptron) -> Array:
    """Apply the `second` perceptron, given `SourceEvidence.perceptron` of the first."""
    context = list_context_maps(compute_pixel_logits(evidence))
    return apply_perceptron(second, [*context, get_filter_maps(features)])


def blend_logits(network: Array, second: Array, weight: float) -> Array:
    network, second = (np.maximum(part - part.max(0), MIN_LOGIT) for part in (network, second))
    return network + weight * (second - network)
