import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scenes import columns, stripes
from scipy import ndimage
from scipy.special import softmax
from skimage import data

import segstudio
from segstudio.features import gabor
from segstudio.filters import blur, blur_all, resample
from segstudio.pipeline.histogram import as_codes, count_codes, look_up
from segstudio.spatial import absorb_small_regions, mean_field, potts

sides = st.integers(1, 40)


def plain_gabor(grey):
    a, top = 8**0.25, 0.4
    su = (a - 1) * top / ((a + 1) * np.sqrt(2 * np.log(2)))
    sv = np.tan(np.pi / 12) * np.sqrt(top**2 / (2 * np.log(2)) - su**2)
    spectrum = np.fft.fft2(np.pad(grey, 45, "reflect"))
    spectrum[0, 0] = 0
    fy, fx = np.meshgrid(*map(np.fft.fftfreq, spectrum.shape), indexing="ij")
    planes = []
    for s in range(5):
        for angle in np.arange(6) * np.pi / 6:
            fa, fb = (
                fx * np.cos(angle) + fy * np.sin(angle),
                fy * np.cos(angle) - fx * np.sin(angle),
            )
            gain = np.exp(-0.5 * a ** (2 * s) * ((fa - top / a**s) ** 2 / su**2 + fb**2 / sv**2))
            magnitude = np.abs(np.fft.ifft2(spectrum * gain))
            planes.append(ndimage.gaussian_filter(magnitude, 0.5 * a**s / top)[45:-45, 45:-45])
    return np.dstack(planes)


def test_gabor_follows_its_formula():
    grey = data.grass()[:150, :198].astype(float)
    ours, plain = gabor(grey), plain_gabor(grey)
    assert (np.abs(ours - plain).mean((0, 1)) < 0.02 * plain.mean((0, 1))).all()


@pytest.mark.parametrize("channel", [1, 8, 15, 22, 29])
def test_a_grating_peaks_in_its_channel_at_half_its_amplitude(channel):
    frequency, angle = 0.4 / 8 ** (channel // 6 / 4), channel % 6 * np.pi / 6
    y, x = np.indices((200, 180))
    wave = 10 * np.cos(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    middle = gabor(wave + 1e7)[100, 90]
    assert middle.argmax() == channel
    assert middle.max() == pytest.approx(5, rel=0.02)


def test_gabor_of_a_constant_is_zero_and_gaps_do_not_leak():
    flat = np.full((30, 1), 7.0)
    flat[10:15] = np.nan
    assert not gabor(flat).any()


def test_gabor_separates_stripes():
    truth = columns([1, 2, 3])
    result = segstudio.segment(stripes(truth, 10), 3, method="fcm", features="gabor")
    assert segstudio.score(result.labels, truth).error < 0.03


@given(sides, sides, st.floats(0.3, 9))
def test_blur_and_resample_equal_scipy(height, width, sigma):
    rng = np.random.default_rng(height)
    plane = rng.random((height, width), np.float32)
    wanted = ndimage.gaussian_filter(plane, sigma, truncate=3)
    assert_allclose(blur(plane, sigma), wanted, atol=1e-5)
    assert_allclose(blur_all(np.array([plane, 2 * plane]), sigma)[1], 2 * wanted, atol=1e-5)
    axes = [np.sort(rng.uniform(-1, side, 17)) for side in plane.shape]
    wanted = ndimage.map_coordinates(
        plane, np.meshgrid(*axes, indexing="ij"), order=1, mode="nearest"
    )
    assert_allclose(resample(plane, *axes), wanted, atol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "i4", "u8"])
def test_histogram_kernels(dtype):
    values = np.random.default_rng(0).integers(-90 * (dtype[0] == "i"), 120, 5001).astype(dtype)
    codes, levels = as_codes(values)
    assert_array_equal(look_up(codes, levels), values)
    assert_array_equal(count_codes(codes), np.bincount(codes, minlength=len(levels)))


def test_mean_field_follows_its_formula():
    evidence = np.random.default_rng(0).normal(size=(3, 300, 400)).astype(np.float32)
    beliefs = softmax(evidence, 0)
    for _ in range(3):
        votes = ndimage.gaussian_filter(beliefs, (0, 1.5, 1.5), truncate=3)
        beliefs = softmax(evidence + 4 * votes, 0)
    assert_allclose(mean_field(evidence, 1.5, 4, 3, softmax(evidence, 0)), beliefs, atol=1e-4)


def test_small_regions_join_their_neighbours():
    wanted = columns([1, 2], (20, 20))
    wanted[0, 0], wanted[10:13, 2:5] = 0, 2
    labels = wanted.copy()
    labels[3, 3:5], labels[5, 15] = 2, 3
    assert_array_equal(absorb_small_regions(labels, 5), wanted)


@given(st.integers(1, 9), st.integers(1, 1200), st.sampled_from([0.1, 5, 1e4]))
def test_softmax_is_scipys(classes, count, spread):
    scores = np.random.default_rng(count).normal(0, spread, (classes, count)).astype(np.float32)
    assert_allclose(potts.softmax(scores.copy()), softmax(scores, 0), atol=2e-6)
