"""Mattes of planted fur and planted solid edges, whose alpha and colours are known."""

import cv2
import numpy as np
import pytest

from coseg.core.arrays import Array, Mask
from coseg.core.morphology import grown
from coseg.core.resize import signed_distance
from coseg.outlines.matte.edge import soft_edge
from coseg.outlines.matte.laplacian import smooth_alpha

CREAM, RED = np.array([225, 215, 190]), np.array([170, 50, 25])


def planted(side: int = 400, strands: int = 0) -> Array:
    """The alpha of a disc, with strands on its left half."""
    fine, random = 2 * side, np.random.default_rng(0)
    canvas = np.zeros((fine, fine), np.uint8)
    cv2.circle(canvas, (side, side), round(0.3 * fine), 255, -1, cv2.LINE_AA)
    for angle in random.uniform(np.pi / 2, 3 * np.pi / 2, strands):
        root = (1 + 1j) * side + 0.295 * fine * np.exp(1j * angle)
        tip = root + random.uniform(0.01, 0.04) * fine * np.exp(1j * random.normal(angle, 0.3))
        ends = [(round(end.real), round(end.imag)) for end in (root, tip)]
        cv2.line(canvas, ends[0], ends[1], 255, max(1, side // 600), cv2.LINE_AA)
    alpha = cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA) / 255
    return cv2.GaussianBlur(alpha, (0, 0), 0.5)


def photo(alpha: Array, fore: Array = CREAM, back: Array = RED) -> Array:
    noise = np.random.default_rng(1).normal(0, 1.5, (*alpha.shape, 3))
    mix = alpha[..., None] * fore + (1 - alpha[..., None]) * back
    return np.clip(np.rint(mix + noise), 0, 255).astype(np.uint8)


def rough(alpha: Array) -> Mask:
    """A smooth mask that misses the strands."""
    return cv2.GaussianBlur(alpha, (0, 0), len(alpha) / 100) > 0.5


@pytest.mark.parametrize(("side", "offset"), [(400, 0), (400, -3), (400, 3), (1501, 0)])
def test_fur_is_recovered_without_a_fringe(side: int, offset: int) -> None:
    truth = planted(side, strands=400)
    image, mask = photo(truth), grown(rough(truth), offset)
    colours, alpha = soft_edge(image, mask)
    left = np.s_[:, : side * 2 // 5]
    assert np.abs(alpha / 255 - truth)[left].sum() < 0.25 * np.abs(mask - truth)[left].sum()
    mixed = ((truth > 0.1) & (truth < 0.9))[left]
    assert np.average(np.abs(colours - CREAM)[left][mixed].max(1), weights=alpha[left][mixed]) < 12
    depth = signed_distance(mask)
    assert not alpha[depth < -side / 10].any() and alpha[depth > side / 10].min() == 255
    assert np.array_equal(colours[alpha == 255], image[alpha == 255])


def backdrop(kind: str) -> Array:
    random = np.random.default_rng(2)
    if kind == "shadow":
        shade = cv2.GaussianBlur(np.roll(planted(), 10, axis=0), (0, 0), 5)
        return CREAM * (1 - 0.7 * shade[..., None])
    if kind == "gravel":
        return 120 + cv2.GaussianBlur(random.normal(0, 150, (400, 400)), (0, 0), 1.5)[..., None]
    if kind == "same colour":
        return np.where(np.arange(400)[:, None] < 200, [60, 50, 50], CREAM)
    return CREAM


@pytest.mark.parametrize("kind", ["plain", "shadow", "gravel", "same colour"])
def test_a_solid_object_stays_crisp_and_solid(kind: str) -> None:
    truth = planted()
    image, mask = photo(truth, np.array([60, 50, 50]), backdrop(kind)), truth > 0.5
    colours, alpha = soft_edge(image, mask)
    depth = signed_distance(mask)
    assert alpha[depth > 4].min() == 255 and not alpha[depth < -4].any()
    assert np.array_equal(colours[depth > 4], image[depth > 4])
    # No stair-steps: the edge is nearer to the truth than the mask is.
    assert np.abs(alpha / 255 - truth).sum() < 0.75 * np.abs(mask - truth).sum()


@pytest.mark.parametrize("fore", [CREAM, RED])
def test_a_thin_part_survives(fore: Array) -> None:
    truth = np.zeros((100, 100))
    truth[50:52] = 1
    alpha = soft_edge(photo(truth, fore), truth > 0)[1]
    assert alpha[50:52].min() > 230 and alpha[:49].max() < 60


@pytest.mark.parametrize("factor", [16, 257])
def test_deep_pictures_get_the_same_matte(factor: int) -> None:
    truth = planted(strands=400)
    image, mask = photo(truth), rough(truth)
    colours, alpha = soft_edge(image, mask)
    deep_colours, deep_alpha = soft_edge(image.astype(np.uint16) * factor, mask)
    assert deep_colours.dtype == deep_alpha.dtype == np.uint16
    assert np.abs(deep_alpha / 257 - alpha).max() < 4
    assert np.abs(deep_colours / factor - colours)[alpha > 0].mean() < 0.2


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (3, 3), (5, 70), (41, 37)])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_tiny_pictures_and_odd_masks(shape: tuple[int, int], share: float) -> None:
    random = np.random.default_rng(3)
    image, mask = random.integers(0, 256, (*shape, 3), np.uint8), random.random(shape) < share
    colours, alpha = soft_edge(image, mask)
    assert colours.shape == image.shape and alpha.shape == shape
    if share in (0, 1):
        assert np.array_equal(colours, image) and np.array_equal(alpha, mask * 255)


@pytest.mark.parametrize("side", [400, 1801])
def test_fur_that_leaves_the_picture_gives_one_answer_in_any_layout(side: int) -> None:
    truth = planted(side, strands=400)
    window = np.s_[side // 4 : -side // 4 - 2, side // 5 : -side // 4]
    image, mask = photo(truth)[window], rough(truth)[window]
    image.flags.writeable = mask.flags.writeable = False
    for first, second in zip(soft_edge(image, mask), soft_edge(image.copy(), mask.copy("F"))):
        assert np.array_equal(first, second)


def test_the_solver_agrees_with_the_matting_laplacian_written_out() -> None:
    random = np.random.default_rng(4)
    image = random.uniform(0, 30, (7, 8, 3)).astype(np.float32)
    alpha = random.uniform(0.3, 0.7, (7, 8)).astype(np.float32)
    laplacian, index = np.zeros((56, 56)), np.arange(56).reshape(7, 8)
    for window in np.lib.stride_tricks.sliding_window_view(index, (3, 3)).reshape(-1, 9):
        centred = image.reshape(-1, 3)[window] - image.reshape(-1, 3)[window].mean(0)
        inverse = np.linalg.inv(centred.T @ centred / 9 + 2 * np.eye(3))
        laplacian[np.ix_(window, window)] += np.eye(9) - (1 + centred @ inverse @ centred.T) / 9
    free, wanted = index[:, 2:].ravel(), alpha.ravel().copy()
    system = laplacian[np.ix_(free, free)] + 0.1 * np.eye(len(free))
    wanted[free] -= np.linalg.solve(system, (laplacian @ wanted)[free])

    points, weight = np.argwhere(index % 8 >= 2), np.full(len(free), 0.1, np.float32)
    smooth_alpha(image, alpha, points, weight, epsilon=2.0, iterations=100)
    assert np.allclose(alpha.ravel(), wanted, atol=1e-3)
