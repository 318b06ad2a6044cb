"""The default method, through the library."""

import make_sample
import numpy as np
import pytest
from PIL import Image
from skimage import data as photographs

import coseg
from coseg.core.errors import UsageError
from coseg.core.metrics import jaccard
from coseg.networks.hub import DINOV2, DINOV2_BASE
from coseg.tasks import recipe


def test_finds_the_cup_and_says_where_it_is_absent(scenes, learned):
    assert learned.present == [True] * 5 + [False]
    assert min(map(jaccard, learned.masks, scenes[1])) > 0.93
    assert all(0 <= score <= 1 for score in learned.scores)


def test_neither_order_nor_kind_of_input_matters(scenes, learned):
    again = coseg.cosegment([Image.fromarray(image) for image in reversed(scenes[0])])
    assert all(map(np.array_equal, again.masks[::-1], learned.masks))
    assert again.object.file.encode() == learned.object.file.encode()


def test_a_pair_of_mixed_sizes(scenes):
    large = np.asarray(Image.fromarray(scenes[0][0]).resize((1920, 1440), Image.Resampling.BICUBIC))
    result = coseg.cosegment([large, scenes[0][1][60:]])
    assert jaccard(result.masks[0], scenes[1][0].repeat(4, 0).repeat(4, 1)) > 0.95
    assert jaccard(result.masks[1], scenes[1][1][60:]) > 0.9


def test_a_saved_object_gives_the_same_masks_one_at_a_time(scenes, learned, tmp_path):
    learned.object.save(tmp_path / "cup.npz")
    for index in (1, 5):
        alone = coseg.cosegment([scenes[0][index]], object=tmp_path / "cup.npz")
        assert np.array_equal(alone.masks[0], learned.masks[index])
    assert coseg.cosegment([photographs.astronaut()], object=learned.object).present == [False]


def test_every_copy_is_found(learned):
    scene, cup = make_sample.backdrop("grass", (0.5, 0.9, 0.4)), make_sample.cup()
    scene, first = make_sample.paste(scene, cup, (110, 110), 0.4, 0)
    scene, second = make_sample.paste(scene, cup, (370, 260), 0.28, 20)
    mask = coseg.cosegment([scene], object=learned.object).masks[0]
    assert mask[second].mean() > 0.9 and jaccard(mask, first | second) > 0.9


def test_unrelated_pictures_share_nothing():
    result = coseg.cosegment([photographs.chelsea(), photographs.rocket(), photographs.coffee()])
    assert result.objects == 0 and not any(result.present)
    assert "no object in common" in result._repr_html_()


@pytest.fixture(scope="module")
def two_things():
    cat = photographs.chelsea()
    y, x = np.indices(cat.shape[:2])
    face = (cat, 255 * (np.hypot(x - 240, y - 150) < 145).astype(np.uint8))
    group = []
    for index, (name, tint, *_) in enumerate(make_sample.SCENES[i] for i in (0, 2, 3, 4)):
        left, right = (110, 120 + 35 * index), (370, 240 - 35 * index)
        left, right = (right, left) if index % 2 else (left, right)
        scene, cup = make_sample.paste(
            make_sample.backdrop(name, tint), make_sample.cup(), left, 0.42, 9 * index
        )
        group.append((*make_sample.paste(scene, face, right, 0.55, -9 * index), cup))
    return list(zip(*group))


def test_a_runner_up_can_be_picked(two_things):
    images, cats, cups = two_things
    first = coseg.cosegment(images)
    second = coseg.cosegment(images, object=first.object, pick=2)
    overlaps = [
        [np.mean(list(map(jaccard, r.masks, truth))) for truth in (cats, cups)]
        for r in (first, second)
    ]
    assert sorted(np.argmax(overlaps, axis=1)) == [0, 1] and np.max(overlaps, axis=1).min() > 0.85
    with pytest.raises(UsageError, match="Cannot pick number 9"):
        coseg.cosegment(images, object=first.object, pick=9)


@pytest.mark.parametrize("kind", ["examples", "strokes", "box"])
@pytest.mark.parametrize("thing", [1, 2])
def test_guidance_on_one_picture_chooses_for_the_group(two_things, kind, thing):
    images, truth = two_things[0], two_things[thing]
    ys, xs = np.nonzero(truth[0])
    strokes = np.zeros(truth[0].shape, np.uint8)
    strokes[int(ys.mean()), int(xs.mean()) - 30 : int(xs.mean()) + 30] = 1
    guidance = {
        "examples": truth[0],
        "strokes": strokes,
        "box": (xs.min(), ys.min(), xs.max(), ys.max()),
    }
    result = coseg.cosegment(images, **{kind: {0: guidance[kind]}})
    assert min(map(jaccard, result.masks, truth)) > 0.85
    assert kind != "examples" or np.array_equal(result.masks[0], truth[0])


@pytest.mark.parametrize("method", ["auto", "histogram"])
@pytest.mark.parametrize(("label", "place"), [(1, (3, 3)), (2, (200, 170))])
def test_a_stroke_of_one_pixel_is_obeyed(scenes, method, label, place):
    strokes = np.zeros(scenes[1][0].shape, np.uint8)
    strokes[place] = label
    assert scenes[1][0][place] == (label == 2)
    result = coseg.cosegment(scenes[0][:2], strokes=[strokes, None], method=method)
    assert result.masks[0][place] == (label == 1)


def test_a_single_image_with_a_box(scenes):
    image, truth = scenes[0][3], scenes[1][3]
    assert jaccard(coseg.cosegment([image], box={0: (20, 140, 220, 330)}).masks[0], truth) > 0.9


@pytest.mark.parametrize("box", [(0, 0, 480, 360), (12, 12, 468, 348)])
def test_a_loose_box_means_the_object_and_not_the_ground(scenes, learned, box):
    assert jaccard(learned.object.predict(scenes[0][0], box=box).mask, scenes[1][0]) > 0.8
    assert jaccard(coseg.cosegment(scenes[0][:1], box={0: box}).masks[0], scenes[1][0]) > 0.8


def test_best_takes_the_base_network_unless_an_object_or_a_pick_has_another(
    two_things, tmp_path, monkeypatch
):
    asked, load = [], recipe.load_backbone

    def small_instead(folder, device, progress, release):
        asked.append(release)
        return load(folder, device, progress)

    images = two_things[0][:2]
    picked = coseg.cosegment(images, output=tmp_path, pick=2, quality="fast").object
    monkeypatch.setattr(recipe, "load_backbone", small_instead)
    monkeypatch.setitem(recipe.QUALITIES, "best", recipe.QUALITIES["fast"])
    monkeypatch.delitem(recipe.SHAPE_QUALITIES, "best")
    for options in ({}, {"object": picked}, {"output": tmp_path}):
        result = coseg.cosegment(images, quality="best", **options)
    assert asked == [DINOV2_BASE, DINOV2, DINOV2] and result.object.chosen == 2


def test_transparent_pixels_are_never_object(scenes, learned):
    alpha = np.full(scenes[1][0].shape, 255, np.uint8)
    alpha[:, :170] = 0
    mask = coseg.cosegment([np.dstack([scenes[0][0], alpha])], object=learned.object).masks[0]
    assert not mask[:, :170].any() and jaccard(mask[:, 170:], scenes[1][0][:, 170:]) > 0.9


@pytest.mark.parametrize("method", ["auto", "histogram"])
@pytest.mark.parametrize("shapes", [[(1, 1), (2, 3)], [(1, 500), (400, 2)], [(64, 64), (64, 64)]])
def test_tiny_thin_and_flat_pictures(method, shapes):
    images = [np.full(shape, 90, np.uint8) for shape in shapes]
    result = coseg.cosegment(images, method=method)
    assert [mask.shape for mask in result.masks] == shapes
    assert all(mask.all() or not mask.any() for mask in result.masks)


def test_the_result_shows_itself_in_a_notebook(learned):
    assert learned._repr_html_().count("data:image/jpeg") == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "ssp"}, "`solver=` needs `method='histogram'`"),
        ({"quality": "ultra"}, "fast, balanced, best"),
        ({"box": "nobody:1,2,3,4"}, "matches no image"),
        ({"box": "image-0:1,2,3"}, "NAME:X0,Y0,X1,Y1"),
        ({"box": {0: (50, 50, 10, 90)}}, "holds no pixel"),
        ({"strokes": {0: np.ones((4, 5), np.uint8)}}, "is 5x4 but image-0.png is 480x360"),
        ({"export": "coco"}, "need a folder"),
        ({"object": __file__}, "not an object.npz"),
    ],
)
def test_wrong_calls_are_explained(scenes, options, message):
    with pytest.raises(UsageError, match=message):
        coseg.cosegment(scenes[0], **options)


@pytest.mark.parametrize(
    ("group", "least"), [("icoseg/025_airshows_helicopter", 0.83), ("decoys/teddy", 0.88)]
)
def test_recorded_scores(data, group, least, tmp_path):
    coseg.cosegment(data / group / "images", output=tmp_path)
    assert coseg.evaluate(tmp_path, data / group).j > 100 * least


def test_a_label_stays_on_its_can(data):
    result = coseg.cosegment(data / "subjects/can/images")
    label = coseg.cosegment(data / "subjects/can/images", object=result.object, pick=2)
    assert all(whole.sum() > 2 * part.sum() > 0 for whole, part in zip(result.masks, label.masks))


def test_a_small_stroke_makes_a_small_change(scenes, learned):
    images, masks = scenes
    strokes = np.zeros(masks[0].shape, np.uint8)
    top = np.argwhere(masks[0])[0]
    strokes[top[0] - 2 : top[0] + 4, top[1] : top[1] + 8] = 2
    result = coseg.cosegment(images, strokes={0: strokes})
    assert min(map(jaccard, result.masks, learned.masks)) > 0.95


def test_a_kind_is_not_reduced_to_the_part_whose_colours_recur(data):
    group = data / "fss1000/yorkshire_terrier"
    paths = sorted((group / "images").iterdir())
    for path, mask in zip(paths, coseg.cosegment(paths).masks):
        wanted = np.array(Image.open(group / "masks" / f"{path.stem}.png").convert("L")) > 127
        assert jaccard(mask, wanted) > 0.8
