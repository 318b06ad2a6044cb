"""Instances: one for each box, parts joined, and crowds of small ones."""

import tracemalloc

import cv2
import make_sample
import numpy as np
import pytest

import coseg
from coseg.core.instance_metrics import Matches, f1
from coseg.core.metrics import jaccard
from coseg.core.resize import bounding_window, box_of
from coseg.objects.crowd.find import CrowdSettings, is_crowd
from coseg.outlines.instances import conformed, instances_of, rejoined, split_instances
from coseg.outlines.watershed import hills


def discs(*circles, shape=(200, 300)):
    ids = np.zeros(shape, np.uint16)
    for number, (x, y, radius) in enumerate(circles, 1):
        cv2.circle(ids, (int(x), int(y)), int(radius), number, -1)
    return ids


def slide(seed, side=220):
    """Shaded beads on a jittered grid, many of which touch, and their label image."""
    rng, places = np.random.default_rng(seed), np.mgrid[14:side:21, 14:side:21].reshape(2, -1).T
    places = (places + rng.integers(-3, 4, places.shape))[rng.random(len(places)) < 0.6]
    ids = discs(*((x, y, rng.integers(8, 11)) for x, y in places), shape=(side, side))
    light = cv2.GaussianBlur(np.append(30, rng.uniform(120, 220, len(places)))[ids], (0, 0), 1)
    return (light[..., None] + rng.normal(0, 5, (side, side, 3))).clip(0, 255).astype("u1"), ids


def test_a_crowd_is_counted_from_one_label_image(tmp_path):
    (image, ids), (other, truth) = slide(0), slide(1, 720)
    result = coseg.cosegment([image, other], examples={0: 3 * ids}, output=tmp_path)
    assert np.array_equal(result.segmentations[0].ids, 3 * ids)
    found = result.segmentations[1].instances
    assert len(found) > 600 and f1([Matches.of(found, instances_of(truth))]) > 0.93
    assert coseg.load(tmp_path / "object.npz").predict(other).instances == found


def test_only_blobs_that_are_strewn_over_a_picture_are_a_crowd():
    strewn = slide(0)[1]
    shelf = discs(*((12 + 22 * n, 100, 8) for n in range(9)), shape=(220, 220))
    crosses = np.zeros((220, 220), np.uint8)
    for x, y in np.mgrid[14:220:40, 14:220:40].reshape(2, -1).T:
        cv2.drawMarker(crosses, (int(x), int(y)), 1, markerSize=16, thickness=2)
    verdicts = [
        is_crowd([split_instances(m > 0)], CrowdSettings()) for m in (strewn, shelf, crosses)
    ]
    assert verdicts == [True, False, False]


@pytest.mark.parametrize("names", [("", ""), ("left=", "right=")])
def test_touching_copies_are_one_instance_for_each_box(names):
    scene = make_sample.backdrop(*make_sample.SCENES[0][:2])
    cat = make_sample.data.chelsea(), discs((240, 150, 140), shape=(300, 451)).astype("u1") * 255
    scene, behind = make_sample.paste(scene, cat, (160, 170), 0.55, 0)
    scene, front = make_sample.paste(scene, cat, (290, 200), 0.55, 20)
    wanted = [behind & ~front, front]
    assert len(split_instances(behind | front)) == 1
    corners = [",".join(map(str, box_of(bounding_window(mask)))) for mask in wanted]
    boxes = [f"{name}0:{box}" for name, box in zip(names, corners)]
    found = coseg.cosegment([scene], box=boxes).segmentations[0].instances
    assert len(found) == 2
    assert all(max(jaccard(each.mask, mask) for each in found) > 0.8 for mask in wanted)


def test_a_collar_does_not_part_an_object_and_copies_stay_apart():
    body = cv2.ellipse(np.zeros((200, 300), np.uint8), ((150, 100), (260, 90), 10), 1, -1) > 0
    body[:, 90:98] = False
    shelf = np.zeros_like(body)
    shelf[20:180, 20:80] = shelf[20:180, 85:145] = True
    beads = discs((80, 100, 60), (185, 100, 41)) > 0
    assert [len(rejoined(split_instances(mask))) for mask in (body, shelf, beads)] == [1, 2, 2]


def test_hills_part_touching_discs():
    mask = discs((80, 100, 40), (150, 100, 40)) > 0
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    assert [len(instances_of(hills(depth, mask, least_dip=dip))) for dip in (5, 30)] == [2, 1]


def test_instances_follow_a_retouched_mask():
    old = instances_of(discs((60, 100, 40), (130, 100, 40), (250, 40, 20)))
    mask = discs((60, 100, 45), (130, 100, 30), (250, 160, 20)) > 0
    new = conformed(old, mask, "object")
    assert [each.id for each in new] == [1, 2, 4]
    assert np.array_equal(sum(each.mask for each in new), mask)


def test_a_thousand_instances_need_no_full_size_array_each(tmp_path):
    places = np.mgrid[20:1600:40, 20:1000:40].reshape(2, -1).T
    ids = discs(*((x, y, 12) for x, y in places), shape=(1000, 1600))
    image = np.dstack([np.uint8(200) * (ids > 0)] * 3)
    tracemalloc.start()
    result = coseg.cosegment(
        [image], examples=[ids], each=True, output=tmp_path, export=["coco", "yolo", "csv"]
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(result.segmentations[0].instances) == 1000 and peak < 250 * ids.size
