"""The learner on planted answers: a stand-in network gives each colour a feature of its own."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from coseg.core.arrays import unit
from coseg.core.guidance import BACKGROUND, OBJECT, Guidance
from coseg.core.method import Earlier, Rest
from coseg.core.metrics import jaccard
from coseg.core.morphology import grown
from coseg.core.picture import Picture
from coseg.core.resize import bounding_window, box_of, resize_mask, scaled_shape
from coseg.networks.backbone import Patches
from coseg.objects.method import ObjectMethod
from coseg.objects.preview import drafted
from coseg.objects.settings import Settings
from coseg.objects.tiles import Scale
from coseg.outlines.colour import ColourOutliner
from coseg.workspace.object_arrays import from_arrays, to_arrays

SHAPE = (192, 256)
TOY, BALL, COUSIN = (230, 40, 40), (40, 40, 230), (230, 40, 140)
DECOYS = [(240, 240, 40), (40, 240, 240), (250, 250, 250), (250, 150, 20), (40, 250, 40)] * 2
GROUNDS = [(r, g, b) for r in (20, 120) for g in (70, 150) for b in (20, 120)]
PALETTE = np.array([TOY, BALL, COUSIN, *DECOYS[:5], *GROUNDS])
THINGS = 8


class Planted:
    """Things draw attention and grounds do not. The cousin is half like the toy."""

    identity = variant = "planted"
    width = 96

    def __init__(self):
        self.looks = 0
        self.features = unit(np.random.default_rng(0).normal(size=(len(PALETTE), self.width)))
        self.features[2] = unit(self.features[0] + 1.3 * self.features[2])

    def side_for(self, patches):
        return 8 * patches

    def describe(self, image, count):
        self.looks += 1
        rows, columns = scaled_shape(image.shape, count)
        small = cv2.resize(image, (3 * columns, 3 * rows), interpolation=cv2.INTER_NEAREST_EXACT)
        kinds = np.abs(small[:, :, None] - PALETTE).sum(3).argmin(2)
        shares = np.eye(len(PALETTE))[kinds].reshape(rows, 3, columns, 3, -1).mean((1, 3))
        noise = np.random.default_rng(int(image.sum())).normal(size=(rows, columns, self.width))
        features = unit(shares @ self.features + 0.04 * noise).astype(np.float32)
        attention = (shares[..., :THINGS].sum(2) + 0.02).astype(np.float32)
        return Patches(features, attention / attention.sum(), unit(features.mean((0, 1))))

    def remembering(self, cache):
        return self

    def remembered(self, content, kind, compute):
        return compute()


def scene(number, *colours, radius=30, shape=SHAPE):
    """A picture with a disc of each colour, and the discs' masks."""
    random = np.random.default_rng(number)
    image, masks = np.full((*shape, 3), GROUNDS[number % len(GROUNDS)], np.uint8), []
    for colour, place in zip(colours, random.permutation(3)):
        centre = (shape[1] * (2 * place + 1) // 6, round(shape[0] * random.uniform(0.25, 0.75)))
        masks.append(cv2.circle(np.zeros(shape, np.uint8), centre, radius, 1, -1) > 0)
        image[masks[-1]] = colour
    return Picture(image), masks


@pytest.fixture
def method():
    return ObjectMethod(Planted(), ColourOutliner(), Settings(patches=300, position_axes=0))


def learn(method, pictures, **options):
    return method.learn(pictures, map, Earlier(), **options)


def worst(method, learned, scenes, thing=0):
    return min(jaccard(method.predict(learned, p).mask, masks[thing]) for p, masks in scenes)


def hint(kind, mask):
    if kind == "example":
        return Guidance(example=mask)
    if kind == "box":
        return Guidance().with_boxes((box_of(bounding_window(mask)),), mask.shape)
    core = cv2.erode(mask.view(np.uint8), np.ones((35, 35), np.uint8))
    return Guidance(strokes=core * np.uint8(OBJECT))


def guided(scenes, *hints):
    pictures = [picture for picture, _ in scenes]
    return [p.guided(each) for p, each in zip(pictures, hints)] + pictures[len(hints) :]


@pytest.fixture
def toys_and_balls():
    """The ball is missing from the last two, so the toy leads."""
    return [scene(n, TOY, BALL if n < 4 else DECOYS[n]) for n in range(6)]


def test_what_recurs_beats_what_merely_stands_out(method):
    scenes = [scene(n, TOY, DECOYS[n]) for n in range(5)]
    without = scene(5, DECOYS[0])[0]
    learned = learn(method, [*guided(scenes), without])
    assert worst(method, learned, scenes) > 0.95
    assert not method.predict(learned, without).mask.any()


def test_unrelated_things_are_no_object(method):
    assert learn(method, [scene(n, DECOYS[n])[0] for n in range(4)]).ids == ()


def test_copies_of_a_picture_count_once(method):
    scenes = [scene(n, TOY, DECOYS[n]) for n in range(3)]
    lure = scene(4, BALL)[0].rgb
    copies = [Picture(lure + np.uint8(n)) for n in range(5)]
    method.backbone.describe = _without_noise_between_copies(method.backbone.describe, lure)
    assert worst(method, learn(method, guided(scenes) + copies), scenes) > 0.95


def _without_noise_between_copies(describe, original):
    def same(image, count):
        is_copy = image.shape == original.shape and np.ptp(image - original) == 0
        return describe(original if is_copy else image, count)

    return same


@pytest.mark.parametrize("kind", ["example", "box", "strokes"])
def test_a_hint_that_agrees_changes_next_to_nothing(method, toys_and_balls, kind):
    before = learn(method, guided(toys_and_balls))
    after = learn(method, guided(toys_and_balls, hint(kind, toys_and_balls[0][1][0])))
    old, new = (unit(each.model.classifier.weights) for each in (before, after))
    assert after.chosen == before.chosen and old @ new > 0.97
    assert worst(method, after, toys_and_balls) > 0.95


@pytest.mark.parametrize("kind", ["example", "box", "strokes"])
def test_the_group_follows_a_hint_at_another_thing(method, toys_and_balls, kind):
    learned = learn(method, guided(toys_and_balls, hint(kind, toys_and_balls[0][1][1])))
    assert worst(method, learned, toys_and_balls[1:4], thing=1) > 0.95


def test_a_small_mend_keeps_the_object(method, toys_and_balls):
    toy, strokes = toys_and_balls[0][1][0], np.zeros(SHAPE, np.uint8)
    top, left = np.argwhere(toy)[0]
    strokes[top : top + 5, left - 4 : left + 5] = BACKGROUND
    learned = learn(method, guided(toys_and_balls, Guidance(strokes=strokes)))
    assert worst(method, learned, toys_and_balls[1:]) > 0.95


def test_a_box_round_the_whole_picture_changes_nothing(method, toys_and_balls):
    pictures = guided(toys_and_balls, hint("box", np.ones(SHAPE, bool)))
    learned = learn(method, pictures)
    assert worst(method, learned, [(pictures[0], toys_and_balls[0][1]), *toys_and_balls]) > 0.95


def test_a_box_round_one_copy_says_nothing_against_the_other(method):
    scenes = [scene(n, TOY, TOY, DECOYS[n]) for n in range(4)]
    learned = learn(method, guided(scenes, hint("box", scenes[0][1][0])))
    assert worst(method, learned, [(p, [m[0] | m[1]]) for p, m in scenes[1:]]) > 0.95


def test_a_look_alike_is_less_sure_and_an_empty_example_rules_it_out(method):
    scenes = [scene(n, TOY) for n in range(4)]
    cousins = [scene(n, COUSIN)[0] for n in (4, 5)]
    learned = learn(method, guided(scenes))
    toy, cousin = (method.predict(learned, each) for each in (scene(6, TOY)[0], cousins[0]))
    assert (
        max((each.confidence for each in cousin.instances), default=0)
        < 0.8 * toy.instances[0].confidence
    )
    refusal = cousins[0].guided(Guidance(example=np.zeros(SHAPE, bool)))
    learned = learn(method, [*guided(scenes), refusal])
    assert not method.predict(learned, cousins[1]).mask.any()
    assert worst(method, learned, scenes) > 0.95


def test_a_miss_is_not_sure_where_the_object_is_never_absent(method):
    learned = learn(method, [scene(n, TOY)[0] for n in range(4)])
    found, missed = (method.predict(learned, scene(5, colour)[0]) for colour in (TOY, BALL))
    assert not missed.mask.any() and missed.score < 0.2 and found.score > 0.7


def test_pictures_beyond_the_sample_are_learned_from(method):
    sample = [scene(n, TOY)[0] for n in range(3)]
    unseen = [scene(n, TOY, DECOYS[0])[0] for n in range(3, 9)]
    rest = Rest([lambda pixels, each=each: each for each in unseen], "rest")
    scores = [
        learn(method, sample, **options).model.classifier.weights[: Planted.width]
        @ method.backbone.features[3]
        for options in ({}, {"rest": rest})
    ]
    assert scores[1] < 1.2 * scores[0] < 0


def test_small_copies_are_found_in_the_tiles_that_are_worth_a_look(method):
    scenes = [scene(n, TOY, TOY, DECOYS[n], radius=14, shape=(1200, 1600)) for n in range(3)]
    scenes = [(picture, [masks[0] | masks[1]]) for picture, masks in scenes]
    pictures = guided(scenes, Guidance(example=scenes[0][1][0]))
    overviews = [replace(p.overview, original=lambda p=p: p) for p in pictures]
    method.constants = replace(method.constants, least_patch_pixels=8)
    learned = learn(method, overviews)
    assert learned.model.scale.magnification > 4
    method.backbone.looks = 0
    assert worst(method, learned, scenes[1:]) > 0.9
    assert method.backbone.looks < learned.model.scale.magnification**2


@pytest.mark.parametrize("shape", [(1200, 1600), (301, 2000), (5, 7)])
def test_the_cores_of_the_tiles_cover_a_picture_once(shape):
    picture, count = Picture(np.zeros((*shape, 3), np.uint8)), np.zeros(shape, int)
    for tile in Scale(4.5).tiles(picture, Settings()):
        count[tile.window][tile.own_core] += 1
    assert (count == 1).all()


def test_the_object_does_not_swing_with_the_sample(method):
    pictures = [scene(n, TOY, DECOYS[n % 10])[0] for n in range(12)]
    weights = []
    for start in (0, 4, 8):
        others = pictures[:start] + pictures[start + 4 :]
        rest = Rest([lambda pixels, each=each: each for each in others], str(start))
        learned = learn(method, pictures[start : start + 4], rest=rest)
        weights.append(unit(learned.model.classifier.weights))
    assert (np.inner(weights, weights) > 0.9).all()


def test_guided_pictures_beyond_those_in_memory_count(method):
    scenes = [scene(n, TOY) for n in range(4)]
    cousins = [scene(n, COUSIN)[0] for n in (4, 5, 6)]
    refusals = [each.guided(Guidance(example=np.zeros(SHAPE, bool))) for each in cousins[:2]]
    pictures = guided(scenes, hint("example", scenes[0][1][0]))
    rest = Rest(guided=[lambda pixels, each=each: each for each in refusals])
    before, after = (
        learn(method, pictures, **options).model.classifier.scores(method.view(cousins[2])).max()
        for options in ({}, {"rest": rest})
    )
    assert after < min(before - 0.2, 0)


def test_a_part_that_draws_no_attention_joins_the_object_that_it_always_comes_with(method):
    scenes = [scene(n, TOY) for n in range(1, 6)]
    for picture, (toy,) in scenes:
        bottom, middle = np.argwhere(toy)[-1]
        picture.rgb[bottom - 4 : bottom + 20, middle - 14 : middle + 14] = GROUNDS[0]
        toy[bottom - 4 : bottom + 20, middle - 14 : middle + 14] = True
    assert worst(method, learn(method, guided(scenes)), scenes) > 0.93


def test_a_stroked_picture_keeps_the_mask_that_was_shown(method, toys_and_balls):
    picture, (toy, _) = toys_and_balls[0]
    strokes, (top, left) = np.zeros(SHAPE, np.uint8), np.argwhere(toy)[0]
    strokes[top + 2 : top + 5, left - 12 : left + 13] = BACKGROUND
    stroked = picture.guided(Guidance(strokes=strokes))
    shown, later = (
        method.predict(learn(method, guided(toys_and_balls, *hints)), stroked).mask
        for hints in ((), (stroked.guidance,))
    )
    assert np.array_equal(shown, later) and jaccard(shown, toy) > 0.85
    learned = learn(method, guided(toys_and_balls, stroked.guidance))
    stored = from_arrays(*to_arrays(learned)).model.as_shown_on(stroked).classifier
    assert np.array_equal(stored.weights, learned.model.as_shown_on(stroked).classifier.weights)
    assert not np.array_equal(stored.weights, learned.model.classifier.weights)


@pytest.mark.parametrize(("balls", "rivals"), [(6, (2,)), (3, ())])
def test_only_an_object_with_nearly_equal_support_is_a_rival(method, balls, rivals):
    scenes = [scene(n, TOY, BALL if n < balls else DECOYS[n]) for n in range(6)]
    assert learn(method, guided(scenes)).rivals == rivals
    assert learn(method, guided(scenes, hint("example", scenes[0][1][0]))).rivals == ()


def test_a_preview_shows_what_picking_it_gives(method, toys_and_balls):
    pictures = guided(toys_and_balls)
    offered = learn(method, pictures)
    picked = method.learn(pictures, map, Earlier(offered.landmarks, offered.landmarks[1], True))
    for picture, (_, ball) in toys_and_balls:
        view, given = method.view(picture), method.predict(picked, picture).mask
        shown = drafted(offered.objects[1], view, method.backbone, method.constants)[1]
        assert jaccard(resize_mask(shown, SHAPE), given) > 0.9
        assert given.any() == (picture.rgb[ball][0] == BALL).all()


@pytest.mark.parametrize("is_edit", [False, True])
def test_the_group_drops_a_surround_that_an_example_refutes(method, is_edit):
    scenes = [scene(n, TOY) for n in range(4)]
    for picture, (toy,) in scenes:
        picture.rgb[grown(toy, 32) & ~toy] = BALL
    assert worst(method, learn(method, guided(scenes)), scenes) < 0.5
    toy = scenes[0][1][0]
    example = Guidance(toy, mended=grown(toy, 32) & ~toy if is_edit else None)
    learned = learn(method, guided(scenes, example))
    assert worst(method, learned, scenes[1:]) > 0.9


def test_still_scenery_does_not_join_what_moves_before_it(method):
    scenes = []
    for number in range(1, 6):
        picture, (toy,) = scene(number, TOY)
        bottom, middle = np.argwhere(toy)[-1]
        picture.rgb[bottom - 4 : bottom + 20, middle - 14 : middle + 14] = GROUNDS[0]
        toy[bottom - 4 :, middle - 14 : middle + 14] = False
        scenes.append((replace(picture, prior=toy - np.float32(1)), [toy]))
    learned = learn(method, guided(scenes))
    assert worst(method, learned, [(Picture(p.rgb), masks) for p, masks in scenes]) > 0.9


def test_an_odd_copy_that_was_missed_does_not_change_the_object(method):
    scenes = [scene(n, TOY, BALL if n < 2 else DECOYS[n]) for n in range(6)]
    picture, (odd,) = scene(6, BALL)
    learned = learn(method, [picture.guided(hint("example", odd)), *guided(scenes)])
    assert worst(method, learned, scenes[2:]) > 0.95


def test_hints_that_no_object_fits_do_not_switch_to_the_least_wrong(method, toys_and_balls):
    picture, (_, ball, *others) = scene(7, TOY, BALL, DECOYS[0])
    ground = np.zeros(SHAPE, bool)
    ground[:30] = ground[-30:] = True
    wanted = ball | others[0] | ground
    learned = learn(method, [picture.guided(hint("example", wanted)), *guided(toys_and_balls)])
    assert learned.chosen == 1


def test_a_half_mended_mask_teaches_its_change_above_its_errors(method):
    scenes = [scene(n, TOY, COUSIN, COUSIN) for n in range(6)]
    toy, removed, left = scenes[0][1]
    finished = Guidance(example=toy | left)

    def cousins_score(guidance):
        model = learn(method, guided(scenes, guidance)).model
        view = method.view(scenes[1][0])
        return model.classifier.scores(view)[view.covered(scenes[1][1][1]) > 0.9].mean()

    assert cousins_score(replace(finished, mended=removed)) < cousins_score(finished) - 0.2
