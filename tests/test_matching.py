import itertools
from dataclasses import replace

import make_sample
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import coseg
from coseg.core.colour import rgb_bins
from coseg.core.errors import UsageError
from coseg.core.guidance import Guidance
from coseg.core.metrics import jaccard
from coseg.graphcut.edges import FOUR, boundary_cost, contrast_edges
from coseg.papers.rother2006 import ssp, trgc
from coseg.papers.rother2006.energy import Energy, bin_distance
from coseg.papers.rother2006.group import Member, match_group
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.texton import filter_bank, filter_responses

quick = settings(max_examples=40, deadline=None, derandomize=True)
seeds, divergences = st.integers(0, 2**32), st.sampled_from(["l1", "js"])


def problem(seed, shape):
    random = np.random.default_rng(seed)
    bins = random.integers(0, 5, shape)
    edges = {offset: random.random(shape) * 0.6 for offset in FOUR}
    return bins, random.random(6) * bins.size / 6, edges, random


@quick
@given(
    seeds,
    st.sampled_from(["auto", "trgc", "ssp"]),
    st.sampled_from(["distance", "random"]),
    divergences,
)
def test_energy_never_rises_and_is_that_of_the_mask(seed, solver, ordering, divergence):
    bins, target, edges, _ = problem(seed, (23, 31))
    options = {"solver": solver, "ordering": ordering, "divergence": divergence}
    match = coseg.match_histogram(bins, target, edges, background_penalty=0.3, **options)
    assert np.all(np.diff(match.trace) < 0) and match.trace[-1] == match.energy
    counts = np.bincount(bins[match.mask], minlength=6)
    mismatch = bin_distance(counts, target, divergence).sum()
    assert match.energy == pytest.approx(
        mismatch + 0.3 * (~match.mask).sum() + boundary_cost(edges, match.mask)
    )
    if solver == "trgc":
        start = coseg.match_histogram(
            bins, target, edges, background_penalty=0.3, **{**options, "solver": "ssp"}
        )
        assert match.trace[: len(start.trace)] == start.trace


@quick
@given(seeds, divergences)
def test_the_bound_is_above_every_mask_and_touches_along_its_order(seed, divergence):
    bins, target, edges, random = problem(seed, (2, 3))
    energy, priority = (
        Energy(bins, edges, divergence=divergence).aim(target),
        random.normal(size=(2, 3)),
    )
    slopes, empty = ssp.upper_bound(energy, priority), energy.parts(priority > 99).histogram
    for labels in itertools.product([False, True], repeat=6):
        mask = np.reshape(labels, (2, 3))
        assert empty + slopes[mask].sum() >= energy.parts(mask).histogram - 1e-9
    for mask in (priority >= level for level in priority.ravel()):
        assert empty + slopes[mask].sum() == pytest.approx(energy.parts(mask).histogram)


@quick
@given(seeds, divergences)
def test_trust_region_slopes_are_exact_for_one_flip(seed, divergence):
    bins, target, edges, random = problem(seed, (4, 4))
    energy, mask = (
        Energy(bins, edges, divergence=divergence).aim(target),
        random.random((4, 4)) < 0.5,
    )
    on, off = mask.copy(), mask.copy()
    on[1, 2], off[1, 2] = True, False
    change = energy.parts(on).histogram - energy.parts(off).histogram
    assert trgc.one_pixel_slopes(energy, mask)[1, 2] == pytest.approx(change)


def test_auto_recovers_a_planted_region(scenes):
    image, truth = scenes[0][1], scenes[1][1]
    bins, edges = rgb_bins(image, 32), contrast_edges(image, FOUR, floor=0.5, gain=2)
    target = np.bincount(bins[truth], minlength=32**3)
    match = coseg.match_histogram(bins, target, edges, image=image)
    assert jaccard(match.mask, truth) > 0.99 and match.energy < 1.02 * boundary_cost(edges, truth)


def test_bins_must_index_the_target():
    with pytest.raises(UsageError, match="from 0 to 1"):
        coseg.match_histogram([[0, 2]], [1, 1], {(0, 1): [[1, 1]]})


def blocks(background, *parts):
    """A member of flat colours; each part is (bin, window)."""
    bins = np.full((150, 150), background)
    for colour, window in parts:
        bins[window] = colour
    return Member(np.dstack([bins * 50] * 3).astype(np.uint8), bins)


GREEDY = HistogramSettings(start_from_matches=False)


@pytest.mark.parametrize("solver", ["auto", "trgc", "ssp"])
@pytest.mark.parametrize("count", [2, 3])
def test_alternation_finds_the_shared_block(solver, count):
    members = [blocks(n, (4, np.s_[20 * n + 9 : 20 * n + 79, 30:100])) for n in range(count)]
    found = match_group(members, 5, replace(GREEDY, solver=solver))
    assert all(np.array_equal(mask, m.bins == 4) for mask, m in zip(found.masks, members))
    assert np.all(np.diff(found.trace) <= 0) and found.stopped == "converged"


def test_sizes_are_estimated_with_a_product_of_one():
    pair = [blocks(0, (4, np.s_[9:107, 9:107])), blocks(1, (4, np.s_[40:110, 40:110]))]
    found = match_group(pair, 5, GREEDY)
    assert found.sizes == pytest.approx([1.4, 1 / 1.4]) and found.parts.histogram < 1e-6
    assert match_group(pair, 5, replace(GREEDY, estimate_sizes=False)).energy > found.energy


def test_without_the_spatial_term_histograms_match_exactly():
    random = np.random.default_rng(0)
    pair = [
        Member(np.zeros((40, 40, 3), np.uint8), random.integers(n, n + 9, (40, 40))) for n in (0, 4)
    ]
    found = match_group(pair, 13, replace(GREEDY, edge_floor=0, edge_gain=0, estimate_sizes=False))
    shared = np.minimum(*(np.bincount(member.bins.ravel(), minlength=13) for member in pair))
    assert np.array_equal(found.histograms, [shared, shared])


def test_a_stroke_in_one_image_improves_the_other():
    body, tag = np.s_[10:80, 10:80], np.s_[110:122, 110:122]
    pair = [blocks(n, (4, body), (3, tag)) for n in (0, 1)]
    pair[0].image[tag] = 0  # Its outline is invisible here, and too dear to cut.
    plain = replace(GREEDY, estimate_sizes=False)
    assert not match_group(pair, 5, plain).masks[1][tag].any()
    pair[0] = replace(pair[0], guidance=Guidance(strokes=(pair[0].bins == 3).astype(np.uint8)))
    assert match_group(pair, 5, plain).masks[1][tag].all()


@pytest.mark.parametrize(
    ("features", "least"), [("colour", 0.9), ("chromaticity", 0.9), ("texton", 0.6), ("deep", 0.6)]
)
def test_the_method_cuts_a_pair_with_each_appearance_model(scenes, features, least):
    result = coseg.cosegment([scenes[0][0], scenes[0][2]], method="histogram", features=features)
    assert min(map(jaccard, result.masks, [scenes[1][0], scenes[1][2]])) > least


def test_a_histogram_object_applies_to_a_new_picture(scenes):
    learned = coseg.cosegment([scenes[0][0], scenes[0][2]], method="histogram")
    assert (
        jaccard(coseg.cosegment([scenes[0][4]], object=learned.object).masks[0], scenes[1][4]) > 0.9
    )


def test_identical_pictures_share_everything(scenes):
    assert all(mask.all() for mask in coseg.cosegment([scenes[0][1]] * 2, method="histogram").masks)


def test_distance(scenes):
    cup, other_cup, rocket = scenes[0][0], scenes[0][2], scenes[0][5]
    assert coseg.distance(cup, cup) == 0
    assert (
        coseg.distance(cup, other_cup)
        == coseg.distance(other_cup, cup)
        < coseg.distance(cup, rocket)
    )


def test_with_an_infinite_penalty_distance_is_that_of_the_whole_histograms():
    black, quarter = np.zeros((30, 40, 3), np.uint8), np.zeros((600, 800, 3), np.uint8)
    quarter[:, :200] = 255
    assert coseg.distance(black, quarter, background_penalty=np.inf) == pytest.approx(0.5)


def test_distance_between_backgrounds(scenes):
    moved = make_sample.paste(
        make_sample.backdrop(*make_sample.SCENES[0][:2]), make_sample.cup(), (330, 150), 0.5, 60
    )[0]
    same_lawn = coseg.distance(scenes[0][0], moved, part="background")
    assert same_lawn < 0.5 < 1.5 < coseg.distance(scenes[0][0], scenes[0][2], part="background")


def test_the_penalty_is_learned_from_labelled_pairs(scenes):
    pair = ([scenes[0][0], scenes[0][2]], [scenes[1][0], scenes[1][2]])
    best, scores = coseg.learn_background_penalty([pair], penalties=[0.3, 3.0])
    assert best == 0.3 and scores[0.3] > 0.9 > 0.5 > scores[3.0]


def test_textons_respond_to_texture_and_not_to_exposure():
    assert filter_bank().shape == (48, 49, 49) and np.allclose(
        filter_bank()[:44].sum((1, 2)), 0, atol=1e-6
    )
    brick = np.dstack([data.brick()[:90, :90] // 2] * 3)
    assert np.allclose(filter_responses(brick), filter_responses(2 * brick), atol=1e-3)
