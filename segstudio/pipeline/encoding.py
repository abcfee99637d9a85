"""Encodes the image of a task for the supervised path: all of it, or a sample of a large one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Box, Image
from segstudio.pipeline import sampling
from segstudio.pipeline.matching import compute_zoom
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress, span
from segstudio.supervised.backbone import REMEDY, load_backbone
from segstudio.supervised.encoding import Tile, TileEncoder
from segstudio.supervised.fitting import encode_tiles
from segstudio.supervised.preparation import Preparation, prepare_source, prepare_target
from segstudio.supervised.source import SourceModel, remove_backbone
from segstudio.supervised.storage import unpack_source
from segstudio.supervised.tiling import get_max_tile_pixels, list_tiles

STATISTICS_PIXELS = 500_000
SAMPLE_SIDE = 384  # in working pixels
SAMPLE_TILE_FRACTION = 0.55  # the area of the unlabelled sample, in tiles

NO_BACKBONE_WARNING = (
    f"The pretrained model is not available, so only the shipped weights were used. {REMEDY}"
)
LEARNED_WITHOUT_BACKBONE_WARNING = (
    "The knowledge was learned without the pretrained model. Learn it again with that model for "
    "the best accuracy."
)


@dataclass(frozen=True, eq=False)
class EncodedImage:
    """`source` is the knowledge in the form that fits the features of `tiles`."""

    encoder: TileEncoder
    preparation: Preparation
    tiles: list[Tile]
    source: SourceModel | None
    warnings: list[str]

    @property
    def boxes(self) -> list[Box]:
        return [tile.box for tile in self.tiles]


def get_source(task: Task) -> SourceModel | None:
    record = task.knowledge.supervised if task.knowledge else None
    return unpack_source(record) if record else None


def encode_image(
    task: Task,
    source: SourceModel | None,
    labels: Array | None,
    is_sampled: bool,
    progress: Progress,
) -> EncodedImage:
    """Encode the tiles of `task.image`, or if `is_sampled` some boxes that also show `labels`.

    While the task has strokes, its image keeps the features, so that a further stroke is quick.
    """
    image, knowledge = task.used, task.knowledge
    source, has_backbone, warnings = _match_backbone(task, source, span(progress, 0, 0))
    zoom = compute_zoom(knowledge, image)

    def prepare(labels: Array | None) -> tuple[Preparation, TileEncoder]:
        sample, shape = image, image.label_shape[-2:]
        if is_sampled:
            step = span(progress, 0, 0.1)
            sample, labels = sampling.sample_of(
                image, sampling.VALUE_PATCH, labels, step, STATISTICS_PIXELS
            )
        if source:
            source_type = knowledge.pixel_type if knowledge else image.dtype.name
            preparation = prepare_target(sample, shape, source, source_type, zoom, labels)
        else:
            preparation = prepare_source(sample, shape, has_backbone)
        # A view of the image, since the image's own cache must not refer back to it.
        return preparation, TileEncoder(image.without_cache(), preparation.encoding)

    if task.strokes is None:
        preparation, encoder = prepare(labels if source else None)
    else:
        variant = source and knowledge and knowledge.supervised, has_backbone, zoom
        preparation, encoder = image.remember("encoder", lambda: prepare(None), variant)
    class_ids = np.union1d(
        replace(task, strokes=labels).drawn_classes, source.class_ids if source else []
    )
    if is_sampled:
        boxes = _list_sample_boxes(image, zoom, len(class_ids), labels)
    else:
        boxes = [tile.outer for tile in list_tiles(image.box, zoom, len(class_ids))]
    tiles = encode_tiles(encoder, boxes, span(progress, 0.1, 1))
    return EncodedImage(encoder, preparation, tiles, source, warnings)


def _match_backbone(
    task: Task, source: SourceModel | None, progress: Progress
) -> tuple[SourceModel | None, bool, list[str]]:
    """Return `source` as it can be applied, whether the backbone is used, and warnings."""
    if source and not source.patch_size:
        return source, False, [LEARNED_WITHOUT_BACKBONE_WARNING]
    if load_backbone(progress, required=task.recipe.features == "deep"):
        return source, True, []
    return source and remove_backbone(source), False, [NO_BACKBONE_WARNING]


def _list_sample_boxes(
    image: Image, zoom: tuple[float, float], class_count: int, labels: Array | None
) -> list[Box]:
    pixel_count = int(SAMPLE_TILE_FRACTION * get_max_tile_pixels(zoom, class_count))
    side = round(SAMPLE_SIDE / max(math.sqrt(math.prod(zoom)), 0.5))
    if math.prod(image.label_shape[-2:]) <= pixel_count:  # whole slices
        side = max(image.label_shape[-2:])
    return sampling.list_sample_boxes(image, side, pixel_count, labels)
