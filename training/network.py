"""The learned parts: an encoder, two refiners that run once per class, and an error estimator.

Tensors are (batch, channels, H, W). The refiners' batch axis is image × class.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from segstudio.supervised.conditioning import AGREEMENT_COUNT, CONDITIONING_COUNT
from segstudio.supervised.features import CONTEXT_CHANNELS, DETAIL_CHANNELS, STRUCTURE_CHANNELS
from training.backbone_graph import POSITION_RANK, WIDTH
from training.evidence import COARSE_EVIDENCE_COUNT

type Levels = tuple[tuple[int, int, int], ...]  # channels; convolutions going down; going up

ENCODER_LEVELS: Levels = ((32, 1, 1), (64, 2, 1), (96, 2, 1), (128, 2, 1), (160, 2, 0))
COARSE_LEVELS: Levels = ((32, 1, 1), (64, 1, 1), (96, 2, 0))
FINE_LEVELS: Levels = ((16, 0, 1), (32, 1, 1), (32, 1, 0))
HIDDEN_COUNT = 64


def build_convolution(
    input_count: int, output_count: int, stride: int = 1, normalize: bool = False
) -> nn.Sequential:
    """With plain ReLU and no normalization, the encoder's deep levels stop firing in training."""
    convolution = nn.Conv2d(input_count, output_count, 3, stride, 1, bias=not normalize)
    nn.init.normal_(convolution.weight, std=(9 * input_count) ** -0.5)
    normalization = nn.BatchNorm2d(output_count, momentum=0.02) if normalize else nn.Identity()
    return nn.Sequential(convolution, normalization, nn.LeakyReLU(0.1, inplace=True))


def build_perceptron(input_count: int, output_count: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_count, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(),
        nn.Linear(128, output_count),
    )  # fmt: skip


def upsample(values: Tensor) -> Tensor:
    with torch.autocast(values.device.type, enabled=False):
        return F.interpolate(values, scale_factor=2, mode="nearest")


def to_channels_last(values: Tensor) -> Tensor:
    return (
        values if torch.jit.is_tracing() else values.contiguous(memory_format=torch.channels_last)
    )


def add_per_image(values: Tensor, guide: Tensor) -> Tensor:
    """Add each image's `guide` to the `values` of all its classes."""
    if torch.jit.is_tracing():
        return values + guide
    return (values.unflatten(0, (len(guide), -1)) + guide[:, None].to(values.dtype)).flatten(0, 1)


class Residual(nn.Sequential):
    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


class UNet(nn.Module):
    def __init__(self, levels: Levels, normalize: bool = False) -> None:
        super().__init__()

        def build_blocks(width: int, count: int) -> nn.Sequential:
            blocks = (Residual(build_convolution(width, width, 1, normalize)) for _ in range(count))
            return nn.Sequential(*blocks)

        pairs = list(pairwise(width for width, _, _ in levels))
        self.reduce = nn.ModuleList(build_convolution(a, b, 2, normalize) for a, b in pairs)
        self.project = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairs)
        self.down = nn.ModuleList(build_blocks(width, count) for width, count, _ in levels)
        self.up = nn.ModuleList(build_blocks(width, count) for width, _, count in levels)

    def forward(self, values: Tensor, deepest_input: Tensor | None = None) -> list[Tensor]:
        """Return the decoder's output at every level, finest first."""
        levels = [self.down[0](values)]
        for reduce, blocks in zip(self.reduce, self.down[1:], strict=True):
            values = reduce(levels[-1])
            if deepest_input is not None and blocks is self.down[-1]:
                values = values + deepest_input
            levels.append(blocks(values))
        for index in reversed(range(len(self.project))):
            context = upsample(self.project[index](levels[index + 1]))
            levels[index] = self.up[index](levels[index] + context)
        return levels


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [width for width, _, _ in ENCODER_LEVELS]
        self.stem = nn.Conv2d(6, widths[0], 4, 2, 1)
        self.exposure = nn.Linear(2, widths[0])
        self.body = UNet(ENCODER_LEVELS, normalize=True)
        self.hidden = nn.ModuleList(nn.Conv2d(width, HIDDEN_COUNT, 1) for width in widths[:3])
        self.context = nn.Conv2d(HIDDEN_COUNT, CONTEXT_CHANNELS, 1)
        self.detail = nn.Conv2d(HIDDEN_COUNT, 4 * DETAIL_CHANNELS, 1)
        self.fine_guide = nn.Conv2d(HIDDEN_COUNT, FINE_LEVELS[0][0], 1)
        self.coarse_guide = nn.Conv2d(widths[2], COARSE_LEVELS[0][0], 1)

    def forward(self, filtered: Tensor, standardized: Tensor, exposure: Tensor) -> list[Tensor]:
        """Return the `Features` after `backbone`, from the results of `filter_values`,
        `standardize_components` and `describe_exposure`."""
        component_count, colour_count = (
            (filtered.shape[1] - STRUCTURE_CHANNELS) // 3,
            standardized.shape[1],
        )
        views = [filtered[:, :colour_count], standardized]
        inputs = torch.cat([torch.cat([v, 0 * v[:, :1], 0 * v[:, :1]], 1)[:, :3] for v in views], 1)
        stem = self.stem(to_channels_last(inputs))
        stem = stem + self.exposure(exposure)[..., None, None].to(stem.dtype)
        fine, middle, coarse, *_ = self.body(F.leaky_relu(stem, 0.1))
        hidden = self.hidden[1](middle) + upsample(self.hidden[2](coarse))
        hidden = F.leaky_relu(self.hidden[0](fine) + upsample(hidden), 0.1)
        narrow = filtered[:, component_count : 2 * component_count]
        smoothed = F.avg_pool2d(filtered[:, :component_count] + narrow / 2, 2)
        learned = self.context(hidden).float()
        context = torch.cat([learned, smoothed], 1)
        detail = torch.cat([F.pixel_unshuffle(filtered, 2), self.detail(hidden).float()], 1)
        detail = detail.reshape(detail.shape[0], -1, 4, *detail.shape[2:])
        guides = self.fine_guide(hidden), self.coarse_guide(coarse)
        return [context, detail, F.avg_pool2d(learned, 2), F.avg_pool2d(standardized, 4), *guides]


class CoarseRefiner(nn.Module):
    """Weighs the source's classifiers at an eighth of the resolution."""

    def __init__(self) -> None:
        super().__init__()
        width = COARSE_LEVELS[0][0]
        self.input = nn.Conv2d(COARSE_EVIDENCE_COUNT, width, 1)
        self.conditioning = build_perceptron(CONDITIONING_COUNT, COARSE_EVIDENCE_COUNT + width + 4)
        self.body = UNet(COARSE_LEVELS)
        self.output = nn.Conv2d(width, 5, 1)
        self.state = nn.Conv2d(width, FINE_LEVELS[-1][0], 1)

    def forward(
        self, coarse: Tensor, regions: Tensor, conditioning: Tensor, guide: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return (batch, 1, H/2, W/2) logits, and a state for the fine refiner."""
        sizes = [COARSE_EVIDENCE_COUNT, COARSE_LEVELS[0][0], 4]
        scales, biases, gains = self.conditioning(conditioning)[..., None, None].split(sizes, 1)
        inputs = self.input(to_channels_last(coarse * (1 + scales))) + biases
        hidden = self.body(F.leaky_relu(add_per_image(inputs, guide), 0.1))[0]
        outputs = self.output(hidden).float()
        gates = torch.cat([outputs[:, :1], F.softplus(outputs[:, 1:] + gains)], 1).contiguous()
        gates = F.interpolate(gates, scale_factor=4, mode="bilinear")
        return gates[:, :1] + (gates[:, 1:] * regions).sum(1, True), self.state(hidden)


class FineRefiner(nn.Module):
    """Places the borders. It also sees the classifiers that were adapted to the target."""

    def __init__(self) -> None:
        super().__init__()
        width = FINE_LEVELS[0][0]
        self.input = nn.Conv2d(21, width, 1)
        self.conditioning = build_perceptron(CONDITIONING_COUNT, 21 + width + 4)
        self.body = UNet(FINE_LEVELS)
        self.output = nn.Conv2d(width, 9, 1)

    def forward(
        self,
        prior: Tensor,
        strokes: Tensor,
        regions: Tensor,
        adapted: Tensor,
        pixels: list[Tensor],
        state: Tensor,
        conditioning: Tensor,
        guide: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return (batch, 1, H, W) logits and (batch, 1, H/2, W/2) object depths.

        `prior` is the compressed margin of the coarse logits, and `strokes` is 1 on the class's own
        strokes and -1 on others. `pixels` are three maps of full-resolution evidence.
        """
        sizes = [21, FINE_LEVELS[0][0], 4]
        scales, biases, gains = self.conditioning(conditioning)[..., None, None].split(sizes, 1)
        evidence = torch.cat([prior, strokes, regions, adapted, *pixels], 1)
        inputs = self.input(to_channels_last(evidence * (2 + scales))) + biases
        hidden = self.body(F.leaky_relu(add_per_image(inputs, guide), 0.1), state)[0]
        outputs = self.output(hidden).float().contiguous()
        gates = 3 * (outputs[:, 4:8] + gains + 0.5)
        logits = 2 * outputs[:, :4] + gates[:, 3:] * prior
        for index, values in enumerate(pixels):
            logits = logits + gates[:, index : index + 1] * values
        return F.pixel_shuffle(logits, 2), outputs[:, 8:]


class ErrorEstimator(nn.Module):
    """Predicts each class's intersection over union, and whether the class is present."""

    def __init__(self) -> None:
        super().__init__()
        count = CONDITIONING_COUNT + AGREEMENT_COUNT
        self.body = build_perceptron(2 * count, 2)

    def forward(self, conditioning: Tensor, agreement: Tensor) -> Tensor:
        """Return (..., classes, 2) logits."""
        inputs = torch.cat([conditioning, agreement], -1)
        return self.body(torch.cat([inputs, inputs.mean(-2, True).expand_as(inputs)], -1))


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.coarse_refiner = CoarseRefiner()
        self.fine_refiner = FineRefiner()
        self.error_estimator = ErrorEstimator()
        self.register_buffer("position_basis", torch.zeros(WIDTH, POSITION_RANK))  # see `backbone`
        # The fields of `Hyperparameters`, for strokes and for masks.
        initial = [[0.05, 0.05, 0.03, 0.01, 1, 3, 1], [0.04, 0.01, 0.005, 0.003, 0.5, 2, 0.3]]
        self.log_hyperparameters = nn.Parameter(torch.tensor(initial).log())
