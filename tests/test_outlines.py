"""The outline step on drawn scenes, whose true outlines are known."""

import pickle
import shutil

import cv2
import numpy as np
import pytest

import coseg
from coseg.core.guidance import BACKGROUND, OBJECT, Guidance
from coseg.core.kmeans import nearest_words
from coseg.core.metrics import jaccard
from coseg.core.morphology import grown
from coseg.core.picture import Picture
from coseg.core.progress import Progress
from coseg.core.resize import coverage
from coseg.networks.hub import DINOV2, download
from coseg.networks.sam import Sam
from coseg.outlines.corrections import confined
from coseg.outlines.lift import lift_mask
from coseg.outlines.outliner import Sighting
from coseg.outlines.prompter import Prompter, Segment
from coseg.tasks import recipe

SHAPE = (480, 640)
GRID = (24, 32)


@pytest.fixture(scope="module")
def method():
    return recipe.Recipe().object_method(Progress(False))


@pytest.fixture
def no_encoder(monkeypatch):
    return lambda: monkeypatch.setattr(Sam, "embed", lambda *_: pytest.fail("SAM was run"))


def ellipse(centre, axes, thickness=-1):
    return cv2.ellipse(np.zeros(SHAPE, np.uint8), centre, axes, 0, 0, 360, 1, thickness) > 0


def painted(*layers):
    image = np.full((*SHAPE, 3), (200, 195, 180), np.float32)
    for mask, colour in layers:
        image[mask] = np.broadcast_to(colour, image.shape)[mask]
    image = cv2.GaussianBlur(image, (0, 0), 0.7)
    return (image + np.random.default_rng(0).normal(0, 3, image.shape)).clip(0, 255).astype("u1")


def ball(x, y, radius=90):
    """A mask, and colours that are lit from the upper left."""
    rows, columns = np.indices(SHAPE)
    light = 1.1 - 0.4 * np.hypot(columns - x + radius / 3, rows - y + radius / 3) / radius
    return ellipse((x, y), (radius, radius)), light[..., None] * (220, 60, 40)


def outline(method, image, seen, guidance=None, *, is_alone=False):
    """Scores spill, as the object model's do: every patch that touches `seen` reads as object."""
    scores = np.minimum(6 * coverage(seen, GRID), 2) - 1
    features = method.view(Picture(image)).deep.reshape(*GRID, -1)
    sighting = Sighting(scores, scores, features, is_alone)
    return method.outliner.prepare(image).outline(sighting, guidance or Guidance())


def clicks(*points):
    return Guidance().with_clicks(points, SHAPE)


def test_a_shadow_goes(method):
    body, colours = ball(300, 220, 130)
    image = painted((body, colours)).astype(np.float32)
    shadow = ellipse((350, 340), (130, 35))
    image *= 1 - 0.7 * (cv2.GaussianBlur(shadow.astype("f4"), (0, 0), 5) * ~body)[..., None]
    cut = outline(method, image.astype(np.uint8), body | (shadow & ellipse((300, 220), (150, 150))))
    assert jaccard(cut.mask, body) > 0.98
    assert cut.belief > 0.85 and cut.probability.size <= 65 * 65
    assert jaccard(cut.probability > 0.5, coverage(body, cut.probability.shape) > 0.5) > 0.9


def test_a_thin_handle_its_hole_and_a_label_survive(method):
    body, colours = ball(300, 290, 130)
    handle, label = ellipse((300, 170), (75, 90), 7) & ~body, ellipse((300, 300), (60, 35))
    hole = ellipse((300, 170), (68, 83)) & ~body
    image = painted((body, colours), (handle, (60, 60, 70)), (label, (205, 200, 190)))
    mask = outline(method, image, body | handle).mask
    assert mask[handle].mean() > 0.9 and mask[hole].mean() < 0.03 and mask[label].all()


def test_a_label_that_the_scores_miss_is_filled_and_a_gap_is_not(method):
    body, colours = ball(300, 290, 150)
    handle, label = ellipse((300, 150), (90, 100), 16) & ~body, ellipse((300, 300), (85, 70))
    gap = ellipse((300, 150), (78, 88)) & ~body
    image = painted((body | handle, colours), (label, (120, 30, 30)))
    mask = outline(method, image, (body | handle) & ~label).mask
    assert mask[label].all() and mask[gap].mean() < 0.03


def test_each_box_takes_one_of_the_touching_copies(method):
    left, right = ball(230, 240), ball(380, 200)
    image, both = painted(right, left), left[0] | right[0]
    one = Guidance().with_boxes(((138, 148, 323, 333),), SHAPE)
    assert jaccard(outline(method, image, both, one).mask, left[0]) > 0.97
    two = one.with_boxes(((288, 108, 473, 293),), SHAPE)
    assert jaccard(outline(method, image, both, two).mask, both) > 0.97


@pytest.mark.parametrize(
    ("found", "points", "is_alone", "wanted"),
    [
        ([0, 1, 2], [(120, 130, True)], True, [0]),
        ([0, 1, 2], [(120, 130, True), (320, 340, True)], True, [0, 1]),
        ([0], [(320, 340, True)], False, [0, 1]),
        ([0, 1, 2], [(320, 340, False)], False, [0, 2]),
        ([0, 1], [(120, 130, True)], False, [0, 1]),
    ],
)
def test_clicks_select_in_a_lone_picture_and_mend_in_a_group(
    method, found, points, is_alone, wanted
):
    balls = [ball(120, 130), ball(320, 340), ball(520, 130)]
    seen, truth = (np.any([balls[n][0] for n in each], axis=0) for each in (found, wanted))
    cut = outline(method, painted(*balls), seen, clicks(*points), is_alone=is_alone)
    assert jaccard(cut.mask, truth) > 0.96


def test_a_click_off_a_part_leaves_the_rest(method):
    body, stand = ball(300, 200, 130), ellipse((300, 360), (90, 50))
    image = painted((stand, (40, 70, 150)), body)
    cut = outline(method, image, body[0] | stand, clicks((300, 370, False)))
    assert jaccard(cut.mask, body[0]) > 0.96


@pytest.mark.parametrize(("off", "keeps_most"), [((425, 220), True), ((330, 220), False)])
def test_a_click_off_a_lone_objects_edge_only_trims_it(method, monkeypatch, off, keeps_most):
    """On photos, SAM often answers such a click with a small part. Here it always does."""
    body, part = ball(300, 220, 130), ellipse((210, 220), (30, 30))
    ask = Prompter.ask

    def timid(prompter, points=(), frame=None):
        if all(is_on for *_, is_on in points):
            return ask(prompter, points, frame)
        return [Segment(20 * coverage(part, prompter.grid) - 10, 0.95)] * 4

    monkeypatch.setattr(Prompter, "ask", timid)
    guidance = clicks((210, 220, True), (*off, False))
    mask = outline(method, painted(body), body[0], guidance, is_alone=True).mask
    assert not mask[off[::-1]]
    assert jaccard(mask, body[0]) > 0.95 if keeps_most else mask.sum() < body[0].sum() / 4


def test_a_small_stroke_runs_no_encoder_and_changes_little(method, scenes, learned, no_encoder):
    picture, truth = Picture(cv2.resize(scenes[0][0], None, fx=3, fy=3)), scenes[1][0]
    shared, looks = learned.object.file.learned, method.looks(picture)
    before = method.outline(shared, picture, looks)
    no_encoder()
    y, x = 3 * np.argwhere(truth)[0]
    for label in (OBJECT, BACKGROUND):
        strokes = np.zeros(picture.shape, np.uint8)
        strokes[y - 6 : y + 12, x : x + 24] = label
        after = method.outline(shared, picture.guided(Guidance(strokes=strokes)), looks)
        assert after.window == before.window and 1 > jaccard(after.mask, before.mask) > 0.98
    assert np.array_equal(method.outline(shared, picture, looks).mask, before.mask)


def test_a_crowd_of_small_copies_does_without_sam(method, no_encoder):
    places = [(x, y) for x in range(50, 640, 90) for y in range(50, 480, 90)]
    dots = np.any([ellipse(place, (18, 18)) for place in places], axis=0)
    no_encoder()
    assert jaccard(outline(method, painted((dots, (60, 40, 120))), dots).mask, dots) > 0.9


def test_a_lone_picture_gives_what_stands_out_or_what_is_clicked(scenes):
    image, truth = scenes[0][3], scenes[1][3]
    y, x = np.argwhere(truth).mean(0).astype(int).tolist()
    assert jaccard(coseg.cosegment([image], each=True, point={0: (x, y)}).masks[0], truth) > 0.8
    body = ball(300, 220, 130)
    assert jaccard(coseg.cosegment([painted(body)], each=True).masks[0], body[0]) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (64, 64)])
@pytest.mark.parametrize("guidance", [{}, {"point": {0: (0, 0)}}, {"box": {0: (0, 0, 1, 1)}}])
def test_tiny_and_flat_lone_pictures(shape, guidance):
    mask = coseg.cosegment([np.full(shape, 90, np.uint8)], each=True, **guidance).masks[0]
    assert mask.shape == shape and (mask[0, 0] or "point" not in guidance)


def test_fast_never_loads_sam(scenes, monkeypatch):
    monkeypatch.setattr(recipe, "load_sam", lambda *_: pytest.fail("SAM was loaded"))
    assert jaccard(coseg.cosegment(scenes[0], quality="fast").masks[0], scenes[1][0]) > 0.85


def test_a_folder_with_dinov2_alone_gives_colour_outlines(scenes, tmp_path, no_encoder):
    shutil.copytree(download(DINOV2), tmp_path / "model")
    no_encoder()
    result = coseg.cosegment(scenes[0], model=tmp_path / "model")
    assert jaccard(result.masks[0], scenes[1][0]) > 0.85


def test_the_outliner_pickles_and_names_its_network(method):
    twin = pickle.loads(pickle.dumps(method.outliner))
    assert twin.settings == method.outliner.settings
    assert twin.settings["network"] == method.outliner.sam.variant


def test_lifting_leaves_no_stairs_where_the_picture_shows_no_edge():
    disc = ellipse((320, 240), (200, 200))
    lifted = lift_mask(coverage(disc, (96, 128)) > 0.5, painted())
    (contour,), _ = cv2.findContours(lifted.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    radii = np.hypot(*(contour[:, 0] - (320, 240)).T)
    assert radii.std() < 1.2 and abs(radii.mean() - 200) < 1.5


@pytest.mark.parametrize(("row", "is_whole"), [(40, True), (22, False)])
def test_a_stroke_changes_a_region_only_from_near_its_middle(row, is_whole):
    before, strokes = np.zeros((80, 120), bool), np.zeros((80, 120), np.uint8)
    after = before.copy()
    after[20:60, 10:110], strokes[row, 40:80] = True, OBJECT
    kept = confined(before, after, strokes)
    assert kept[strokes > 0].all() and (kept.sum() == 4000 if is_whole else kept.sum() < 400)


def test_lifting_steadies_an_outline_that_no_edge_holds_and_keeps_thin_parts():
    rows, columns = np.indices((200, 200))
    wobbly = rows > 100 + 2 * np.sin(columns / 2.5)
    wobbly[20:110, 150:155] = True
    lifted = lift_mask(wobbly, np.full((400, 400, 3), 128, np.uint8), steady=True)
    assert np.ptp(lifted[:, 40:240].argmax(0)) <= 3 and lifted[60:200, 304].all()


@pytest.mark.parametrize("pixels", [0, 1, 2.5, 8, 9, 12.5, -2, -9])
def test_a_mask_grows_by_true_distance(pixels):
    mask = np.zeros((50, 60), bool)
    mask[10:40, :30], mask[5, 50] = True, True
    side = mask if pixels >= 0 else ~mask
    gaps = np.moveaxis(np.indices(mask.shape), 0, -1)[:, :, None] - np.argwhere(side)
    near = np.square(gaps).sum(3).min(2) <= pixels**2
    assert np.array_equal(grown(mask, pixels), near if pixels >= 0 else ~near)


@pytest.mark.parametrize("width", [3, 5])
def test_each_colour_gets_its_nearest_word(width):
    random = np.random.default_rng(0)
    colours, words = (random.integers(0, 256, (n, width)).astype("f4") for n in (5000, 64))
    distances = np.square(colours[:, None] - words).sum(2)
    assert np.array_equal(nearest_words(colours, words), distances.argmin(1))


def test_a_box_round_a_cup_takes_its_coffee_too(scenes):
    (image, *_), (cup, *_) = scenes
    assert jaccard(coseg.cosegment([image], box={0: (50, 95, 290, 305)}).masks[0], cup) > 0.96
