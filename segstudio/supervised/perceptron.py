"""A two-layer perceptron on the fixed filter bank, for classes that exact values define."""

from typing import Any, NamedTuple

from segstudio.supervised.features import Tensor

HIDDEN_COUNT = 24
BATCH_SIZE = 512
LEARNING_RATE, RATE_EXPONENT = 0.4, -0.38  # the first rate falls with the step count
MOMENTUM, SQUARED_MOMENTUM = 0.85, 0.97
WEIGHT_DECAY = 2e-4
BORDER_WEIGHT = 1.0
FRACTION_EXPONENT = 0.8  # between class-balanced (0) and natural (1) frequencies


class Perceptron(NamedTuple):
    hidden_weights: Tensor  # (hidden, filter channels)
    hidden_biases: Tensor  # (hidden,)
    output_weights: Tensor  # (classes, hidden)
    output_biases: Tensor  # (classes,)


def compute_loss_weights(
    weights: Tensor, border_weights: Tensor, fractions: Tensor, density: Tensor
) -> Tensor:
    """Return (classes, n) weights: classes by a power of their fraction, and borders extra."""
    priors = (fractions + 1e-6) ** (FRACTION_EXPONENT * density)
    weights = weights * (priors / priors.sum())[:, None]
    weights = weights + BORDER_WEIGHT * border_weights
    return weights / (weights.sum() + 1e-12)


def train_perceptron(
    xp: Any, rows: Tensor, weights: Tensor, step_count: int, hidden_count: int = HIDDEN_COUNT
) -> Perceptron:
    """Minimize the weighted cross entropy with Adam.

    `rows` is (n, channels), with n a multiple of BATCH_SIZE, and `weights` is (classes, n).
    """
    class_count, channel_count = len(weights), rows.shape[1]
    weights = weights / (weights.sum() + 1e-12)
    mean = weights.sum(0) @ rows
    batch_count = len(rows) // BATCH_SIZE
    inputs = xp.concat([rows - mean, xp.ones_like(rows[:, :1])], axis=1)
    inputs = xp.ascontiguousarray(xp.moveaxis(inputs.reshape(BATCH_SIZE, batch_count, -1), 0, 2))
    targets = batch_count * weights.reshape(class_count, BATCH_SIZE, batch_count)
    targets = xp.ascontiguousarray(xp.moveaxis(targets, 2, 0))
    totals = targets.sum(1)

    # One flat vector holds all parameters, so that an update is a few array operations.
    hidden_size = hidden_count * (channel_count + 1)
    output_end = hidden_size + class_count * hidden_count
    positions = xp.arange(output_end + class_count, dtype=xp.float64)
    initial = xp.where(positions < hidden_size, 0.4, 0.05) * xp.sin(0.731 * positions**2)
    parameters = xp.astype(initial, xp.float32)

    def unpack(parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden = parameters[:hidden_size].reshape(hidden_count, -1)
        output = parameters[hidden_size:output_end].reshape(class_count, -1)
        return hidden, output, parameters[output_end:]

    velocity = squared = 0 * parameters
    for step in range(step_count):
        index = step % batch_count
        hidden_weights, output_weights, output_biases = unpack(parameters)
        hidden = xp.clip(hidden_weights @ inputs[index], 0, None)
        logits = output_weights @ hidden + output_biases[:, None]
        odds = xp.exp(xp.clip(logits - xp.amax(logits, axis=0), -30, None))
        residuals = odds * (totals[index] / odds.sum(0)) - targets[index]
        hidden_residuals = (output_weights.T @ residuals) * (hidden > 0)
        gradients = hidden_residuals @ inputs[index].T, residuals @ hidden.T, residuals.sum(1)
        gradient = xp.concat([part.reshape(-1) for part in gradients]) + WEIGHT_DECAY * parameters
        velocity = MOMENTUM * velocity + gradient
        squared = SQUARED_MOMENTUM * squared + gradient * gradient
        correction = (1 - MOMENTUM) / (1 - MOMENTUM ** (step + 1))
        correction *= ((1 - SQUARED_MOMENTUM ** (step + 1)) / (1 - SQUARED_MOMENTUM)) ** 0.5
        rate = LEARNING_RATE * step_count**RATE_EXPONENT * (1 - step / step_count) * correction
        parameters = parameters - rate * velocity / xp.sqrt(squared + 1e-10)
    hidden_weights, output_weights, output_biases = unpack(parameters)
    hidden_biases = hidden_weights[:, -1] - hidden_weights[:, :-1] @ mean
    return Perceptron(hidden_weights[:, :-1], hidden_biases, output_weights, output_biases)
