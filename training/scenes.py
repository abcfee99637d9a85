"""Scenes: layers of materials with random shapes, or ordered phases, with their labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from training.banks import REGION_FRACTION
from training.distributions import EpisodeSampler, resample
from training.operations import blur

OUTSIDE = -50.0  # signed distance of a removed shape


class Scene(NamedTuple):
    image: Tensor  # (2 count, 3, H, W), in arbitrary units
    labels: Tensor  # (2 count, 1, H, W), from 0
    depths: Tensor  # 0 at an object's border to 1 at its centre; -1 where no objects are defined


class Shape(NamedTuple):
    signed: Tensor  # distance to the outline in pixels, positive inside
    border: Tensor  # distance to the outline or to a touching object
    depth: Tensor
    value: Tensor  # standard normal, constant per object
    has_objects: Tensor


def select_shape(condition: Tensor, first: Shape, second: Shape) -> Shape:
    return Shape(*(torch.where(condition, a, b) for a, b in zip(first, second, strict=True)))


class SceneGenerator:
    """Draws one batch of source and target scenes."""

    def __init__(self, sampler: EpisodeSampler, shapes: Tensor, textures: Tensor, class_count: int):
        self.sampler, self.shapes, self.textures = sampler, shapes, textures
        self.class_count = class_count
        log_uniform, bernoulli = sampler.log_uniform, sampler.bernoulli
        self.is_mosaic = bernoulli(0.12 if class_count < 5 else 0.5)
        self.is_ordered = bernoulli(0.17 if class_count < 5 else 0.06) & ~self.is_mosaic
        self.is_flat = bernoulli(0.17) & ~self.is_mosaic  # uniform phases, often under heavy noise
        self.is_variable = (
            bernoulli(0.38) & ~self.is_ordered & ~self.is_flat
        )  # another specimen of the same kind
        self.chroma = log_uniform(0.08, 0.9) * bernoulli(0.45)
        self.contrast = torch.where(self.is_mosaic, log_uniform(0.05, 1), log_uniform(0.5, 1.3))
        textured = torch.where(self.is_mosaic, log_uniform(0.25, 0.8), log_uniform(0.04, 0.5))
        self.texture_level = textured * torch.where(self.is_flat, 0.02, 1)
        self.variation = torch.where(
            self.is_variable, log_uniform(0.15, 0.6), log_uniform(0.01, 0.2)
        )
        self.magnification = (0.4 * self.variation * sampler.normal(shared=False)).exp()
        self.displacement = sampler.uniform(0, 0.02) * sampler.sample_smooth_field(6, 2)
        self.light_direction = sampler.normal(2)
        self.roughness = sampler.sample_smooth_field(7) + 0.4 * sampler.sample_smooth_field(18)

    def generate_scene(self) -> Scene:
        layered = self._compose_layers()
        ordered = self._compose_phases(layered.labels)
        pairs = zip(ordered, layered, strict=True)
        return Scene(*(torch.where(self.is_ordered, first, second) for first, second in pairs))

    def _sample_colour(self, shared: bool = True) -> Tensor:
        return self.sampler.normal(shared=shared) + self.chroma * self.sampler.normal(3, shared)

    def _sample_texture(self, min_zoom: float = 0.6, max_zoom: float = 2.4) -> Tensor:
        sampler = self.sampler
        zoom = sampler.log_uniform(min_zoom, max_zoom) * self.magnification
        position = sampler.uniform(0, 1)
        return resample(*sampler.sample_bank(self.textures, position, zoom, self.displacement))

    def _sample_material(self) -> Tensor:
        sampler = self.sampler
        mottling = sampler.sample_smooth_field(5) * (0.6 * self._sample_colour())
        drift = self.variation * (0.6 * self._sample_colour(shared=False) + mottling)
        material = self.contrast * (self._sample_colour() + drift)
        for weight in (1, 0.6 * sampler.bernoulli(0.5)):
            jitter = ((0.08 + 0.5 * self.variation) * sampler.normal(shared=False)).exp()
            amplitude = weight * self.texture_level * sampler.log_uniform(0.35, 1.8) * jitter
            colour = sampler.normal().sign() + 0.6 * self.chroma * sampler.normal(3)
            material = material.addcmul(self._sample_texture(), amplitude * colour)
        return material

    def _sample_shape(self, is_extra: bool, previous: Shape | None) -> Shape:
        sampler = self.sampler
        uniform, bernoulli = sampler.uniform, sampler.bernoulli
        is_region = self.is_mosaic & bernoulli(0.5 if is_extra else 0.96) | bernoulli(0.14)
        position = torch.where(is_region, uniform(0, REGION_FRACTION), uniform(REGION_FRACTION, 1))
        zoom = sampler.log_uniform(0.65, 2.3) * self.magnification
        zoom = torch.where(is_region, uniform(0.7, 1.3) * sampler.size / 240, zoom)
        entries, grid = sampler.sample_bank(self.shapes, position, zoom, self.displacement)
        signed, border, depth = resample(entries[:, :3], grid).split(1, 1)
        value, has_objects = resample(entries[:, 3:4], grid, "nearest"), entries[:, 4:, :1, :1]
        # Class fractions differ between the images: regions grow, and objects are removed.
        growth = 14 * sampler.normal(shared=False) * is_region * bernoulli(0.5)
        signed = signed * zoom + growth - uniform(0, 14) * is_region * (self.class_count > 4)
        kept = torch.where(bernoulli(0.35), sampler.log_uniform(0.03, 1.5, shared=False), 1)
        kept = kept * torch.where(bernoulli(0.15), uniform(0.1, 0.5), 1)
        kept = torch.where(sampler.is_target, kept, kept.clamp(min=0.12))
        signed = torch.where(((value * 37.7) % 1 < kept) | is_region, signed, OUTSIDE)
        border = torch.where(is_region, signed.abs(), border * zoom)
        shape = Shape(signed, border, depth, value, has_objects)

        radius = uniform(0.25, 0.7) * (0.25 * sampler.normal(shared=False)).exp()
        outline = radius * (1 + uniform(0.02, 0.25) * self.roughness) - sampler.sample_radii(0.15)
        central = outline * (sampler.size / 2)
        single = Shape(central, central.abs(), (outline / radius).clamp(0, 1), 0 * value, 0 * zoom)
        shape = select_shape(bernoulli(0.02 if is_extra else 0.1) & ~self.is_mosaic, single, shape)
        if previous is None:
            return shape
        inset = sampler.log_uniform(1.5, 22) * (0.3 * sampler.normal(shared=False)).exp()
        inner = previous.signed - inset * (1 + uniform(0, 0.6) * sampler.sample_smooth_field(9))
        nested = Shape(inner.minimum(previous.signed), inner.abs(), *previous[2:4], 0 * zoom)
        shape = select_shape(bernoulli(0.12) & ~self.is_mosaic, nested, shape)
        confined = shape.signed.minimum(previous.signed - 1)
        is_confined = bernoulli(0.3 if is_extra else 0.15)
        return shape._replace(signed=torch.where(is_confined, confined, shape.signed))

    def _paint_layer(self, image: Tensor, shape: Shape, material: Tensor) -> Tensor:
        sampler, is_natural = self.sampler, ~self.is_mosaic & ~self.is_flat
        uniform, log_uniform, bernoulli = sampler.uniform, sampler.log_uniform, sampler.bernoulli
        signed, border, depth, value, _ = shape
        softness = log_uniform(0.2, 0.8) * torch.where(bernoulli(0.25), log_uniform(1, 8), 1)
        alpha = (signed / torch.where(is_natural, softness, 0.2)).sigmoid()
        material = material.addcmul(
            value, self.contrast * self._sample_colour() * log_uniform(0.02, 0.45) * is_natural
        )
        material = material.addcmul(
            depth - 0.5, self.contrast * self._sample_colour() * bernoulli(0.3) * is_natural
        )
        fading = uniform(0, 0.8) * bernoulli(0.35) * is_natural
        opacity = 1 - fading * (1.5 * sampler.sample_smooth_field(7) + value).sigmoid()
        # A hollow object, such as a gland or a cell in phase contrast, shows mostly its wall.
        interior = ((border.minimum(signed + 0.5) - log_uniform(2, 16)) / 1.5).sigmoid()
        opacity = opacity * (1 - interior * (uniform(0.6, 1) * bernoulli(0.1) * is_natural))
        is_additive = bernoulli(0.33) & is_natural
        image = image.addcmul(alpha * opacity, material.addcmul(image, -1.0 * ~is_additive))

        has_edges = is_natural | bernoulli(0.1)
        rim_distance = torch.where(signed > 0, border.minimum(signed + 0.5), signed)
        rim = (-(((rim_distance - uniform(-1.5, 1.5)) / log_uniform(0.7, 4)) ** 2)).exp()
        rim = rim * (1 + uniform(0, 0.6) * sampler.sample_smooth_field(12))
        image = image.addcmul(rim, 0.6 * self._sample_colour() * bernoulli(0.3) * has_edges)
        height = torch.where(bernoulli(0.5), alpha, (rim_distance.clamp(min=0) / 3).tanh() * 2)
        slopes = torch.cat(torch.gradient(height, dim=(2, 3)), 1)
        return image + (slopes * (self.light_direction * bernoulli(0.17) * has_edges)).sum(1, True)

    def _compose_layers(self) -> Scene:
        sampler, class_count = self.sampler, self.class_count
        uniform, bernoulli = sampler.uniform, sampler.bernoulli
        image = material = self._sample_material()
        labels = torch.zeros_like(image[:, :1], dtype=torch.long)
        depths = torch.full_like(image[:, :1], -1)
        is_empty = bernoulli(0.04) & sampler.is_target
        jitter = sampler.log_uniform(0.03, 0.5) * sampler.sample_smooth_field(24) * ~self.is_mosaic
        previous = None
        # Layers 1..class_count-1 define the classes; three more add modes and distractors.
        for layer in (class_count, *range(1, class_count), class_count + 1, class_count + 2):
            is_extra = layer >= class_count
            shape = self._sample_shape(is_extra, previous)
            if is_extra:
                is_active = bernoulli(0.38) & bernoulli(0.85, shared=False)
                is_active = is_active & (~self.is_mosaic | bernoulli(0.25))
            else:
                is_active = (bernoulli(0.92, shared=False) | ~sampler.is_target) & ~is_empty
            previous = shape = shape._replace(signed=torch.where(is_active, shape.signed, OUTSIDE))
            # Some layers repeat the previous material, so that only their shape tells them apart.
            is_repeated = bernoulli(0.07) & ~self.is_mosaic & (layer != class_count)
            material = torch.where(is_repeated & (layer > 1), material, self._sample_material())
            image = self._paint_layer(image, shape, material)
            bias = uniform(-1.3, 0.6) * bernoulli(0.45) * ~self.is_mosaic
            is_inside, label = shape.signed + jitter > bias, torch.full_like(labels, layer)
            if is_extra:
                label = uniform(0, class_count).long().clamp(max=class_count - 1) * bernoulli(0.55)
                is_inside = is_inside & bernoulli(0.55)
            labels = torch.where(is_inside, label, labels)
            object_depths = torch.where(shape.has_objects > 0.5, shape.depth, -1)
            depths = torch.where(is_inside, object_depths, depths)
        return Scene(image, labels, depths)

    def _compose_phases(self, layer_labels: Tensor) -> Scene:
        """Phases of ascending brightness with partial-volume borders, labelled by thresholds."""
        sampler, class_count = self.sampler, self.class_count
        uniform, log_uniform, bernoulli = sampler.uniform, sampler.log_uniform, sampler.bernoulli
        field = blur(self._sample_texture(1, 4), log_uniform(0.7, 3))
        field = field / (field.std((2, 3), keepdim=True) + 1e-6)
        field = field + uniform(0, 1.2) * self.roughness
        field = field + uniform(0, 3) * bernoulli(0.4) * (0.75 - sampler.sample_radii(0.1))
        field = field + uniform(0, 0.8) * sampler.normal(shared=False)
        thresholds = 0.9 * sampler.normal(class_count - 1).sort(1).values
        thresholds = thresholds + 0.3 * (
            torch.arange(class_count - 1).view(-1, 1, 1) - class_count / 2 + 1
        )
        graded = ((field - thresholds) / log_uniform(0.02, 0.25)).sigmoid().sum(1, True)
        rotated = (layer_labels + uniform(0, class_count).long()) % class_count
        phase = torch.where(bernoulli(0.5), graded, rotated.float())
        steps = log_uniform(0.6, 1.4) * (0.4 * sampler.normal(class_count - 1)).exp()
        offsets = torch.arange(class_count - 1).view(-1, 1, 1)
        level = blur(((phase - offsets).clamp(0, 1) * steps).sum(1, True), log_uniform(0.4, 1.4))
        level = level + log_uniform(0.01, 0.14) * self._sample_texture() * (
            level > 0.02 * bernoulli(0.5) - 0.01
        )
        cuts = steps.cumsum(1) - steps * (
            0.5 + uniform(-0.25, 0.25, class_count - 1) * bernoulli(0.6)
        )
        observed = blur(level, torch.where(bernoulli(0.5), 0.1, uniform(0.4, 1.5)))
        labels = (observed > cuts).sum(1, True)
        labels = torch.where(bernoulli(0.65), labels, phase.round().long())
        colour = torch.where(bernoulli(0.75), 1, -1) + 0.5 * self.chroma * sampler.normal(3)
        return Scene(level * colour, labels, torch.full_like(level, -1))
