import json

import cv2
import make_sample
import numpy as np
import pytest
from conftest import command, load, save
from scipy.stats import differential_entropy
from skimage import data as photographs

import coseg
from coseg.alignment.template import Template
from coseg.core.errors import UsageError
from coseg.core.metrics import jaccard
from coseg.core.poses import angle_of, look, similarity
from coseg.papers.moore2008 import confidence, entropy
from coseg.reading.keypoints import KeyPoint, read_keypoints


@pytest.fixture(scope="module")
def stack():
    """Twelve views of the cup at any angle: images, masks, exact and noisy key points."""
    random = np.random.default_rng(0)
    photos = [
        getattr(photographs, name)()
        for name in ("astronaut", "chelsea", "rocket", "immunohistochemistry")
    ]
    views = []
    for index in range(12):
        scene = cv2.resize(np.rot90(photos[index % 4], index // 4), (400, 300))[
            ..., random.permutation(3)
        ]
        centre, scale, angle = (
            random.uniform((120, 110), (280, 190)),
            random.uniform(0.3, 0.42),
            random.uniform(-180, 180),
        )
        exact = np.array([*centre, 280 * scale, -angle])
        views.append(
            (
                *make_sample.paste(scene, make_sample.cup(), centre, scale, angle),
                exact,
                exact + random.normal(0, (2, 2, 3, 3)),
            )
        )
    return list(zip(*views))


def disagreement(transforms, exact):
    """Pixels by which the same point of the cup lands apart in the crops, at worst."""
    points = np.array([[-0.4, 0.4, 0], [-0.3, -0.3, 0.4], [1, 1, 1]])
    landed = np.array(
        [np.linalg.solve(t, similarity(*pose) @ points) for t, pose in zip(transforms, exact)]
    )
    return np.abs(landed - np.median(landed, axis=0)).max()


@pytest.mark.parametrize(
    ("method", "given", "least", "pixels"),
    [("auto", False, 0.97, 0.7), ("auto", True, 0.97, 0.7), ("entropy", True, 0.75, 4)],
)
def test_a_planted_stack_is_recovered_and_the_model_takes_a_new_image(
    stack, method, given, least, pixels
):
    images, masks, exact, noisy = stack
    result = coseg.congeal(images[:-1], method=method, keypoints=noisy[:-1] if given else None)
    new = coseg.congeal(images[-1:], object=result.object, keypoints=noisy[-1:] if given else None)
    assert np.mean(list(map(jaccard, [*result.masks, *new.masks], masks))) > least
    assert disagreement(result.transforms + new.transforms, exact) < pixels
    if given:
        assert abs((angle_of(result.transforms[0]) - exact[0][3] + 180) % 360 - 180) < 4


def test_the_command_flags_a_stranger_and_writes_everything(stack, tmp_path):
    for index, image in enumerate([*stack[0][:8], photographs.chelsea()]):
        save(tmp_path / f"photos/{index}.png", image)
    done = command("align", tmp_path / "photos", "-o", tmp_path / "out")
    assert done.returncode == 0 and "Not aligned: 8.png" in done.stdout
    transforms = json.loads((tmp_path / "out/transforms.json").read_text())["transforms"]
    assert list(transforms) == [f"{index}.png" for index in range(8)]
    assert disagreement(transforms.values(), stack[2]) < 0.7
    crop = cv2.warpPerspective(stack[0][3], np.linalg.inv(transforms["3.png"]), (256, 256))
    assert (
        np.abs(load(tmp_path / "out/aligned/3.png").astype(int) - crop)[64:192, 64:192].mean() < 1
    )
    assert not load(tmp_path / "out/masks/8.png").any()
    assert "After: mean and entropy" in (tmp_path / "out/index.html").read_text("utf-8")


def test_on_a_plain_backdrop_masks_come_from_the_object_model(stack):
    images = [
        np.where(mask[..., None], image, 235).astype(np.uint8) for image, mask in zip(*stack[:2])
    ][:5]
    result = coseg.congeal(images)
    assert (
        min(map(jaccard, result.masks, stack[1])) > 0.93
        and disagreement(result.transforms, stack[2]) < 1
    )


def test_flat_pictures_do_not_crash_either_method():
    images = [np.full((40, 50), 30 * n, np.uint8) for n in range(5)]
    for method in ("auto", "entropy"):
        result = coseg.congeal(images, method=method, keypoints=[(20, 20)] * 5)
        assert [mask.shape for mask in result.masks] == [(40, 50)] * 5


def test_a_rigid_object_is_matched_in_a_mirror_and_copy_by_copy(stack):
    images = [image[:, :: -1 if n in (0, 3) else 1].copy() for n, image in enumerate(stack[0][:7])]
    images.append(np.hstack([stack[0][8], stack[0][9][:, ::-1]]))
    result = coseg.congeal(images, instances="each")
    assert result.mirrored[:7] == [n in (0, 3) for n in range(7)]
    flip = np.array([[-1, 0, 399], [0, 1, 0], [0, 0, 1]])
    plain = [flip @ t if n in (0, 3) else t for n, t in enumerate(result.transforms[:7])]
    assert disagreement(plain, stack[2]) < 0.7
    pair = sorted(result.segmentations[7].instances, key=lambda each: each.box)
    assert [np.linalg.det(each.transform) < 0 for each in pair] == [False, True]
    centres = [point[3:5] for point in result.carry({1: [stack[2][1][:2]]})[1:3]]
    assert centres == pytest.approx(np.array(stack[2])[1:3, :2], abs=1)


def test_guidance_says_which_of_two_things_is_aligned(two_things):
    folder, cups, cats = two_things
    for masks in (cups, cats):
        result = coseg.congeal(folder, examples={0: masks[0]}, quality="fast")
        assert all(result.aligned) and min(map(jaccard, result.masks, masks)) > 0.85
    picked = coseg.congeal(folder, pick=2, quality="fast")
    plain = coseg.cosegment(folder, pick=2, quality="fast")
    assert all(picked.aligned) and min(map(jaccard, picked.masks, plain.masks)) > 0.85


def test_parked_cars_face_one_way_and_lose_their_neighbours(data):
    paths = sorted((data / "classes/car_side/images").iterdir())[:8]
    sides = [slice(None, None, -1 if n in (1, 2, 6) else 1) for n in range(8)]
    images = [load(path)[:, side] for path, side in zip(paths, sides)]
    truths = [load(p.parents[1] / f"masks/{p.stem}.png")[:, s] > 0 for p, s in zip(paths, sides)]
    result = coseg.congeal(images)
    assert all(result.aligned) and result.mirrored == [n in (1, 2, 6) for n in range(8)]
    assert np.mean(list(map(jaccard, result.masks, truths))) > 0.84


def test_entropy_is_vasiceks():
    stack = np.random.default_rng(0).normal(0, 1e4, (20, 2, 3)).astype(np.float32)
    expected = differential_entropy(stack, window_length=8, method="vasicek")
    assert entropy.entropy_image(stack) == pytest.approx(expected, abs=2e-3)
    joined = entropy._entropy_with(entropy._columns(stack[1:]), stack[0].ravel(), 8)
    assert joined + np.log(20 / 16) == pytest.approx(expected.mean(), abs=2e-3)


def test_the_confidence_mask_bridges_a_marking():
    disc = np.hypot(*(np.indices((128, 128)) - 64)) < 36
    values = np.where(disc, 1.0, 3.0) + np.random.default_rng(0).normal(0, 0.15, disc.shape)
    values[40:88, 64] = 3
    mask = confidence.confidence_mask(values) > 0.5
    assert jaccard(mask, disc) > 0.9


def test_gauss_newton_recovers_an_affine_warp_despite_exposure():
    image = photographs.chelsea().astype(np.float32)
    true = similarity(220, 140, 90, 10) @ [[1.04, 0.03, 0], [0, 0.97, 0], [0, 0, 1]]
    template = Template(look(image, true, 32), np.ones((32, 32), np.float32))
    pose, correlation = template.align(0.7 * image + 20, similarity(225, 136, 87, 6), steps=20)
    assert np.abs(pose - true).max() < 0.2 and correlation > 0.999


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,scale,angle\na b.jpg,1.5,2,30,-4\n",
        "\ufeffMy points\r\n\r\nAngle;Y;X;Image;Scale;Note\r\n;;;;;\r\n"
        "-4;2;1,5;a b.jpg;30,000;ok\r\n",
        'sep=,\n image , x , y , scale , angle\n"a b.jpg","1,5", 2, 3e1, -4,\n\n',
        "image\tx\ty\tscale\tangle\ra b.jpg\t1.5\t2\t30\t-4",
    ],
)
def test_key_points_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "k.csv").write_bytes(text.encode())
    assert [row[:2] for row in read_keypoints(tmp_path / "k.csv")] == [
        ("a b.jpg", KeyPoint(1.5, 2, 30, -4))
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.png,5,5\n\nz.png,5,5", "row 4: z.png matches no image"),
        ("a.png,5,999", r"row 2: \(5, 999\) is off a.png"),
        ("a.png,5,5\na,6,6", "row 3 is a second key point"),
        ("a.png,5,nan", "row 2: y is 'nan'"),
        ("a.png,1,5,2,5", "row 2 has more cells"),
        ('a.png,"1,234",5', "thousands or decimals"),
        ("a.png,5,5", "b.png has none"),
    ],
)
def test_bad_key_points_are_named_with_their_row(photos, tmp_path, rows, message):
    (tmp_path / "k.csv").write_text("image,x,y\n" + rows)
    with pytest.raises(UsageError, match=message):
        coseg.congeal(photos, keypoints=tmp_path / "k.csv", method="entropy")


@pytest.mark.parametrize("cell", ["1,360.5", "1.360,5", "1\xa0360,5", "1'360.5"])
def test_thousands_are_read_where_they_are_certain(tmp_path, cell):
    (tmp_path / "points.csv").write_text(f"image;x;y\na.jpg;{cell};2\n", "utf-8")
    assert [point.x for _, point, _ in read_keypoints(tmp_path / "points.csv")] == [1360.5]
