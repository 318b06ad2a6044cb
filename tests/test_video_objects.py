"""Several objects, corrections and resuming."""

import json

import make_sample
import numpy as np
import pytest
from conftest import command, contents, load, save
from test_video import FACE, film, overlaps

import coseg
from coseg.core.guidance import Guidance
from coseg.core.metrics import jaccard
from coseg.core.picture import Picture
from coseg.core.resize import bounding_window, box_of
from coseg.core.segmentation import Instance
from coseg.tasks.run import Run
from coseg.tracking import edges, sweep
from coseg.tracking.dispute import Dispute
from coseg.tracking.footage import Footage
from coseg.tracking.handover import frames_to_replace
from coseg.tracking.settings import TrackSettings

COUNT = 13


def track(frames, **options):
    return coseg.track(frames, quality="fast", **options)


def box(mask):
    return box_of(bounding_window(mask))


@pytest.fixture(scope="module")
def crossing():
    """The cup goes right and the face left, in front of it. Frames, and label images of 1 and 2."""
    frames, cups = film([(90 + 24 * step, 150) for step in range(COUNT)])
    pasted = [
        make_sample.paste(frame, FACE, (390 - 24 * step, 200), 0.33, 0)
        for step, frame in enumerate(frames)
    ]
    labels = [np.where(face, 2, cup).astype(np.uint8) for cup, (_, face) in zip(cups, pasted)]
    return [frame for frame, _ in pasted], labels


def worst(result, labels, numbers=(1, 2)):
    return min(
        jaccard(found.ids == number, wanted == own)
        for found, wanted in zip(result.segmentations, labels)
        for own, number in enumerate(numbers, 1)
    )


@pytest.mark.parametrize(
    ("guidance", "numbers"),
    [
        (lambda ids: {"examples": {0: np.array([0, 9, 4], np.uint8)[ids[0]]}}, (9, 4)),
        (lambda ids: {"box": {0: [box(ids[0] == 2), box(ids[0] == 1)]}}, (2, 1)),
        (lambda ids: {"box": {0: box(ids[0] == 1)}, "point": {12: (102, 200)}}, (1, 2)),
    ],
    ids=["labels", "boxes", "a later click"],
)
def test_objects_keep_their_numbers_through_a_crossing(crossing, guidance, numbers):
    frames, labels = crossing
    assert worst(track(frames, **guidance(labels)), labels, numbers) > 0.75


def test_a_later_box_mends_frames_on_both_sides_and_keeps_the_number():
    frames, masks = film([(120 + 8 * step, 150) for step in range(COUNT)])
    strip = masks[0] & (np.arange(360) < 125)[:, None]
    assert overlaps(track(frames, examples={0: strip}), masks)[9] < 0.6
    result = track(frames, examples={0: strip}, box={10: box(masks[10])})
    assert overlaps(result, masks)[7:].min() > 0.85
    assert result.frames_of == {1: [*range(COUNT)]} and np.array_equal(result.masks[0], strip)


def test_right_guidance_leaves_the_frames_before_it_alone(crossing):
    frames, labels = crossing
    before = track(frames, examples={0: labels[0]})
    after = track(frames, examples={0: labels[0], 11: labels[11] > 0}, box={2: box(labels[2] == 1)})
    assert np.array_equal(after.masks[1], before.masks[1])
    assert max(each.confidence for each in after.segmentations[2].instances) < 1  # No new anchor.
    assert np.array_equal(after.masks[11], labels[11] > 0)
    assert worst(after, labels) > worst(before, labels) - 0.02


def test_a_box_that_fits_changes_no_frame(crossing):
    frames, labels = crossing[0][:7], crossing[1]
    before = track(frames, examples={0: labels[0]})
    after = track(frames, examples={0: labels[0]}, box={2: box(labels[2] == 1)})
    assert all(np.array_equal(after.masks[n], before.masks[n]) for n in (1, 3, 4, 5, 6))


def test_a_later_box_keeps_the_start_and_the_numbers_that_clicks_made(crossing):
    frames, labels, clicks = crossing[0][:3], crossing[1], {0: [(390, 200), (90, 150)]}
    before = track(frames, point=clicks)
    after = track(frames, point=clicks, box={2: box(labels[2] == 1)})
    assert all(
        np.array_equal(after.segmentations[n].ids, before.segmentations[n].ids) for n in (0, 1)
    )
    assert after.segmentations[2].ids[150, 138] == 2


def test_a_retouch_does_not_become_the_start():
    def frame(example, order):
        return Picture(np.zeros((2, 2, 3), np.uint8), Guidance(example, order=order))

    frames = [frame(np.ones((2, 2), bool), order) for order in (2, 1, 0)]
    assert [Footage(n, frames.__getitem__, range(n)).origin for n in (2, 3)] == [1, 2]


def test_a_correction_changes_only_the_parts_that_it_disputes():
    def figure(*, arm=False, leg=True, blot=False):
        pixels = np.zeros((160, 160), bool)
        pixels[40:120, 40:120] = True
        pixels[45:57, 120:140], pixels[120:140, 45:57], pixels[100:115, 20:40] = arm, leg, blot
        return Instance.of(1, pixels)

    image, whole = np.zeros((160, 160, 3), np.uint8), figure(arm=True)
    dispute = Dispute(image, TrackSettings())
    assert dispute.mend(image, figure(), whole) == whole  # Though they overlap by 96%.
    # The new track drifts: it loses the leg and takes a blot. Neither was corrected.
    assert dispute.mend(image, figure(), figure(arm=True, leg=False, blot=True)) == whole
    assert not dispute.is_over
    assert dispute.mend(image, whole, figure(arm=True, leg=False)) == whole and dispute.is_over


def test_a_stroke_takes_one_object_away_and_leaves_the_other(crossing):
    frames, labels = crossing
    result = track(frames[:5], examples={0: labels[0]}, point={2: (342, 200, "off")})
    assert (result.segmentations[2].ids == 2).sum() < 0.2 * (labels[2] == 2).sum()
    assert worst(result, labels[:5], (1,)) > 0.85


def test_an_empty_mask_ends_the_track():
    frames, masks = film([(120 + 12 * step, 150) for step in range(10)])
    result = track(frames, examples={0: masks[0], 4: masks[4] & False})
    assert result.present == [True] * 4 + [False] * 6


def squares(*lefts):
    return [left and Instance.of(1, np.ones((9, 9), bool), (9, 99), (left, 0)) for left in lefts]


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        # The old track jumped to something else between the third frame and the fourth.
        (squares(50, 50, 50, 1, 1, 1), squares(1, 1, 1, 1, 1, 1), 5),
        # The new one is lost at the fifth, where the old one is right again.
        (squares(50, 50, 1, 1, 1, 1, 1), squares(1, 1, 1, 1, None, None, None), 3),
        # Neither falters, so they meet halfway.
        (squares(*[50] * 6), squares(*[1] * 6), 3),
    ],
)
def test_each_frame_goes_to_the_track_that_has_not_yet_failed(old, new, count):
    assert frames_to_replace(old, new) == count


@pytest.fixture
def folder(tmp_path, crossing):
    for number, frame in enumerate(crossing[0]):
        save(tmp_path / f"in/{number}.png", frame, compress_level=1)
    for number in (1, 4):
        save(tmp_path / f"given/{number}.png", crossing[1][number])
    return tmp_path


def test_an_interrupted_track_resumes_and_ends_the_same(folder, crossing, monkeypatch):
    def run(out):
        cuts.clear()
        track(folder / "in", examples=folder / "given", output=folder / out)
        return set(cuts), {n: c for n, c in contents(folder / out).items() if n[0] != "."}

    def keep(self, source, *rest):
        if source.name == "9.png":
            raise KeyboardInterrupt
        kept(self, source, *rest)

    def outline(picture, *given, **options):
        cuts.extend(n for n, frame in enumerate(crossing[0]) if np.array_equal(frame, picture.rgb))
        return edges.outline(picture, *given, **options)

    cuts, kept = [], Run.keep
    monkeypatch.setattr(sweep, "outline", outline)
    whole, wanted = run("whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "keep", keep)
        run("parts")
    rest, found = run("parts")
    assert found == wanted and rest == {9, 10, 11, 12} < whole
    assert run("parts") == (set(), wanted)

    # A correction costs only the stretch that it lies in.
    save(folder / "parts/masks/2.png", crossing[1][2] > 0)
    rest, found = run("parts")
    assert max(rest) <= 4 and found["masks/12.png"] == wanted["masks/12.png"]
    assert np.array_equal(load(folder / "parts/masks/2.png") > 0, crossing[1][2] > 0)


def test_the_command_and_the_page_tell_where_an_object_is_missing(tmp_path, crossing):
    for number, labels in enumerate(crossing[1][:4]):
        save(tmp_path / f"in/{number}.png", crossing[0][number], compress_level=1)
        save(tmp_path / f"given/{number}.png", labels * 2 * ((labels == 1) | (number in (0, 3))))
    out = tmp_path / "out"
    done = command("track", tmp_path / "in", "--examples", tmp_path / "given", "-o", out)
    assert "Object 4 is in 2 of 4 frames, and missing from 1-2." in done.stdout
    assert "1 (0:00.04) to 2 (0:00.08)" in (out / "index.html").read_text()
    assert [each["frame"] for each in json.loads((out / "report.json").read_text())["images"]] == [
        0,
        1,
        2,
        3,
    ]


def test_what_moves_together_is_one_subject():
    frames, masks = film([(130 + 14 * step, 230) for step in range(8)])
    riders = [
        make_sample.paste(frame, FACE, (130 + 14 * step, 150), 0.3, 0)
        for step, frame in enumerate(frames)
    ]
    result = coseg.track([frame for frame, _ in riders], quality="fast")
    assert overlaps(result, [a | b for a, (_, b) in zip(masks, riders)]).min() > 0.85
    assert list(result.frames_of) == [1]
