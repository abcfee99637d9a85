"""Knowledge follows band names and pixel sizes."""

import numpy as np
import pytest
import tifffile
from labelled_scenes import SOURCE_TRUTH, TRUTH, compute_error_rate
from scenes import columns, painted, to_bytes

from segstudio import InputError, Reading, learn, segment

LEVELS = np.array([(30, 30, 90), (200, 60, 90), (60, 200, 90)])
CHANNELS = {"DAPI": 0, "GFP": 1, "Cy5": 2, "C1": 0, "C2": 1}


def write_channels(path, truth, names):
    pixels = np.moveaxis(painted(truth, LEVELS)[..., [CHANNELS[name] for name in names]], 2, 0)
    metadata = {"axes": "CYX", "Channel": {"Name": names}}
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata)
    return path


@pytest.fixture(params=[{"labels": SOURCE_TRUTH}, {"classes": 3}], ids=["mask", "clustering"])
def named_knowledge(request, tmp_path):
    return learn(
        write_channels(tmp_path / "a.ome.tif", SOURCE_TRUTH, ["DAPI", "GFP"]), **request.param
    )


@pytest.mark.parametrize(
    "names", [["GFP", "DAPI"], ["Cy5", "GFP", "DAPI"], ["C1", "C2"]], ids="+".join
)
def test_channels_are_matched_by_name_or_else_by_position(named_knowledge, names, tmp_path):
    same = write_channels(tmp_path / "b.ome.tif", TRUTH, ["DAPI", "GFP"])
    other = write_channels(tmp_path / "c.ome.tif", TRUTH, names)
    expected, labels = (segment(path, knowledge=named_knowledge).labels for path in (same, other))
    assert (labels == expected).all()


def test_conflicting_channel_names_are_refused(named_knowledge, tmp_path):
    path = write_channels(tmp_path / "b.ome.tif", TRUTH, ["GFP", "Cy5"])
    with pytest.raises(InputError, match=r"DAPI, GFP.*GFP, Cy5"):
        segment(path, knowledge=named_knowledge)


@pytest.mark.parametrize(("source_bands", "target_bands"), [(3, 4), (4, 3), (4, 4)])
def test_opaque_alpha_is_not_a_band(source_bands, target_bands):
    source, target = (np.dstack([painted(t, LEVELS), 0 * t + 255]) for t in (SOURCE_TRUTH, TRUTH))
    known = learn(source[..., :source_bands], labels=SOURCE_TRUTH)
    labels = segment(target[..., :target_bands], knowledge=known).labels
    assert compute_error_rate(labels, TRUTH) < 0.01


def make_lamellae(pixel_size, size):
    """Return lamellae with periods of 24 and 72 nm, and their labels."""
    labels = columns([1, 2], (size, size))
    phase = np.arange(size)[:, None] * pixel_size / np.array([0, 24, 72])[labels]
    noise = np.random.default_rng(size).normal(0, 8, labels.shape)
    return to_bytes(128 + 60 * np.sin(2 * np.pi * phase) + noise), labels


@pytest.mark.parametrize(("source_size", "target_size"), [(3, 1), (1, 3)])
def test_textures_follow_the_pixel_size(source_size, target_size):
    source, labels = make_lamellae(source_size, 384 // source_size)
    target, expected = make_lamellae(target_size, 384 // target_size)
    known = learn(source, labels=labels, reading=Reading(pixel_size=source_size, unit="nm"))
    result = segment(
        target, knowledge=known, reading=Reading(pixel_size=target_size / 1000, unit="um")
    )
    assert compute_error_rate(result.labels, expected) < 0.05


def test_pixel_size_beyond_the_limits_is_refused():
    image, labels = make_lamellae(3, 64)
    known = learn(image, labels=labels, reading=Reading(pixel_size=3, unit="nm"))
    with pytest.raises(InputError, match="times the size of the source's"):
        segment(image, knowledge=known, reading=Reading(pixel_size=3, unit="um"))
