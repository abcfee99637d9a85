"""Procedural shapes: regions, objects, grains, membranes and curves."""

import cv2
import numpy as np
from scipy import fft, ndimage
from scipy.spatial import cKDTree

SIZE = 320
Rng = np.random.Generator
GRID = np.indices((SIZE, SIZE), np.float32)


def sample_log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standardize(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean()) / (values.std() + 1e-8)).astype(np.float32)


def sample_field(
    rng: Rng, wavelength: float, anisotropy: float = 1, slope: float = 0
) -> np.ndarray:
    """Gaussian random field: band-pass at `wavelength`, or a power law below it if `slope` > 0."""
    rows, columns = fft.fftfreq(SIZE)[:, None], fft.rfftfreq(SIZE)[None]
    radius = np.hypot(rows * anisotropy**0.5, columns / anisotropy**0.5) * wavelength + 1e-6
    if slope:
        amplitude = (1 + radius**2) ** (-slope / 2)
    else:
        amplitude = np.exp(-0.5 * (np.log(radius) / sample_log_uniform(rng, 0.12, 0.7)) ** 2)
    noise = fft.rfft2(rng.standard_normal((SIZE, SIZE), np.float32))
    return standardize(fft.irfft2(noise * amplitude))


def sample_anisotropy(rng: Rng) -> float:
    return 1.0 if rng.random() < 0.6 else sample_log_uniform(rng, 1, 12)


def warp(rng: Rng, image: np.ndarray, amplitude: float, wavelength: float) -> np.ndarray:
    slope = rng.uniform(1.8, 4)
    rows, columns = (axis + amplitude * sample_field(rng, wavelength, 1, slope) for axis in GRID)
    source = image.astype(np.float32)
    return cv2.remap(source, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)


def draw_blobs(rng: Rng, wavelength: float = 0) -> np.ndarray:
    slope = rng.uniform(1.7, 5) if rng.random() < 0.7 else 0
    field = sample_field(
        rng, wavelength or sample_log_uniform(rng, 14, 200), sample_anisotropy(rng), slope
    )
    return field > np.quantile(field, rng.uniform(0.4, 0.8 if wavelength else 0.96))


def draw_regions(rng: Rng) -> np.ndarray:
    kind = rng.random()
    if kind < 0.35:
        return draw_blobs(rng, rng.uniform(220, 600))
    if kind < 0.6:
        return draw_objects(rng, rng.uniform(35, 90)) > 0
    if kind < 0.7:
        strata = np.sin(GRID[0] * 2 * np.pi / rng.uniform(80, 400) + rng.uniform(0, 7))
        return warp(rng, strata > rng.uniform(-0.2, 0.8), rng.uniform(0, 15), 200)
    cells = draw_voronoi(rng, rng.uniform(80, 160))
    return (rng.random(cells.max() + 1) < 0.4)[cells]


def draw_voronoi(rng: Rng, spacing: float) -> np.ndarray:
    count = max(4, int((SIZE / spacing) ** 2))
    density = np.exp(rng.uniform(0, 1.3) * sample_field(rng, 120, 1, 4)).ravel().astype(float)
    sites = np.column_stack(
        np.unravel_index(rng.choice(SIZE**2, count, p=density / density.sum()), (SIZE, SIZE))
    )
    stretch = np.array([1, sample_anisotropy(rng) ** -0.5])
    norm = rng.choice([2, 2, 2, 2, 1, np.inf])
    cells = (
        cKDTree(sites * stretch)
        .query(GRID.reshape(2, -1).T * stretch, p=norm)[1]
        .reshape(SIZE, SIZE)
        + 1
    )
    return warp(
        rng, cells, spacing * rng.uniform(0, 0.2) * (rng.random() < 0.75), spacing * 3
    ).astype(int)


def draw_grains(rng: Rng) -> np.ndarray:
    cells = draw_voronoi(rng, sample_log_uniform(rng, 10, 70))
    return cells * (rng.random(cells.max() + 1) < rng.uniform(0.1, 0.7))[cells]


def draw_membranes(rng: Rng) -> np.ndarray:
    spacing = sample_log_uniform(rng, 18, 90)
    width = sample_log_uniform(rng, 0.5, spacing / 11) * np.exp(0.3 * sample_field(rng, 50, 1, 4))
    return compute_border_distance(draw_voronoi(rng, spacing)) < width + 0.5


def draw_curves(rng: Rng) -> np.ndarray:
    """Vessels, roots, cracks, fibres and roads: branching random walks."""
    canvas = np.zeros((2 * SIZE, 2 * SIZE), np.uint8)
    curvature, jitter = sample_log_uniform(rng, 0.003, 0.25), rng.choice([0, 0, 0.3, 0.7])
    branching, taper = rng.choice([0, 0.03, 0.08]), rng.choice([1, 0.99, 0.975])
    width, length = sample_log_uniform(rng, 1.3, 11), sample_log_uniform(rng, 15, 150)
    step_budget = sample_log_uniform(rng, 90, 1500) * min(1, 4 / width)
    pending: list[tuple[np.ndarray, float, float]] = []
    while step_budget > 0:
        root = rng.uniform(0, SIZE, 2), rng.uniform(0, 7), width * rng.uniform(0.5, 1.3)
        point, heading, thickness = pending.pop(0) if pending else root
        for _ in range(int(length * rng.uniform(0.5, 1.5))):
            heading += rng.normal(0, curvature)
            angle = heading + rng.normal(0, jitter)
            next_point = point + 4 * np.array([np.cos(angle), np.sin(angle)])
            ends = [tuple(int(value) for value in 2 * end) for end in (point, next_point)]
            cv2.line(canvas, *ends, 255, max(2, round(2 * thickness)))
            point, thickness, step_budget = next_point, max(1.1, thickness * taper), step_budget - 1
            if not ((point > 0).all() and (point < SIZE).all()):
                break
            if rng.random() < branching:
                pending.append(
                    (point, heading + rng.choice([-1, 1]) * rng.uniform(0.4, 1.6), thickness * 0.7)
                )
    return cv2.resize(canvas, (SIZE, SIZE), interpolation=cv2.INTER_AREA) > 110


def draw_objects(rng: Rng, radius: float = 0) -> np.ndarray:
    """Cells, particles, rods and buildings, which touch and overlap a little."""
    radius = radius or sample_log_uniform(rng, 3, 35)
    instances = np.zeros((SIZE, SIZE), np.int32)
    size_std, roughness = rng.uniform(0.05, 0.5), sample_log_uniform(rng, 0.01, 0.25)
    elongation = rng.choice([0.15, 0.4, 0.4, 0.8, 1.8])
    vertex_count, overlap = rng.choice([32, 32, 32, 32, 4, 6]), rng.uniform(0.05, 0.35)
    clustering, angle_range = rng.choice([0, 0.5, 0.85]), rng.choice([0.1, 7, 7])
    count = int(np.clip(sample_log_uniform(rng, 0.06, 1.5) * SIZE**2 / (3.1 * radius**2), 3, 500))
    angles = np.arange(vertex_count) * 2 * np.pi / vertex_count + np.pi / 4
    centres = [rng.uniform(0, SIZE, 2)]
    for label in range(1, count + 1):
        centre = rng.uniform(0, SIZE, 2)
        if rng.random() < clustering:
            direction = rng.normal(size=2)
            centre = centres[rng.integers(len(centres))] + 1.8 * radius * direction / np.hypot(
                *direction
            )
        orders = np.arange(2, 8)[:, None]
        harmonics = (
            rng.normal(size=(6, 1))
            * np.cos(orders * angles + rng.uniform(0, 7, (6, 1)))
            * 2
            / orders
        )
        radii = radius * np.exp(size_std * rng.normal() + roughness * harmonics.sum(0))
        aspect = np.exp(elongation * rng.uniform(0.3, 1) / 2)
        outline = radii * (np.cos(angles) * aspect + 1j * np.sin(angles) / aspect)
        outline = outline * np.exp(1j * rng.uniform(0, angle_range))
        mask = np.zeros((SIZE, SIZE), np.uint8)
        cv2.fillPoly(
            mask,
            [
                np.rint(16 * (np.column_stack([outline.real, outline.imag]) + centre)).astype(
                    np.int32
                )
            ],
            1,
            shift=4,
        )
        indices = np.flatnonzero(mask.view(bool))
        is_free = instances.ravel()[indices] == 0
        if len(indices) and is_free.mean() > 1 - overlap:
            instances.ravel()[indices[is_free]] = label
            centres.append(centre)
    return instances


def compute_border_distance(instances: np.ndarray) -> np.ndarray:
    values, kernel = (
        instances.astype(np.float32),
        np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8),
    )
    is_interior = cv2.dilate(values, kernel) == cv2.erode(values, kernel)
    return (
        np.minimum(cv2.distanceTransform(is_interior.astype(np.uint8), cv2.DIST_L2, 5), 100) + 0.5
    )


SHAPE_GENERATORS = (draw_blobs, draw_blobs, draw_objects, draw_objects, draw_objects,
                    draw_grains, draw_membranes, draw_curves, draw_curves)  # fmt: skip


def generate_shape(seed: int, is_region: bool) -> np.ndarray:
    """Channels: signed distance, border distance, depth, nearest object's value, is-object flag."""
    rng = np.random.default_rng(seed)
    generator = draw_regions if is_region else SHAPE_GENERATORS[rng.integers(len(SHAPE_GENERATORS))]
    instances = generator(rng).astype(np.int32)
    has_objects = generator in (draw_objects, draw_grains)
    if not has_objects:
        instances = ndimage.label(instances)[0]
    is_inside = instances > 0
    signed = cv2.GaussianBlur(
        compute_border_distance(is_inside) * np.where(is_inside, 1, -1), (0, 0), 0.45
    )
    border = compute_border_distance(instances)
    maxima = np.ones(instances.max() + 1, np.float32)
    np.maximum.at(maxima, instances.ravel(), border.ravel())
    nearest = ndimage.distance_transform_edt(
        ~is_inside, return_distances=False, return_indices=True
    )
    values = rng.normal(size=len(maxima))[instances[*nearest]]
    depth = is_inside * border / maxima[instances]
    return np.stack([signed, border, depth, values, np.full_like(depth, has_objects)]).astype(
        np.float16
    )
