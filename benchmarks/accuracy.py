"""J of the default method: alone, guided, and with its parts taken out."""

import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from PIL import Image

import coseg
from benchmarks.common import beside, groups, header, images, in_parallel, rgb, row, score, truth
from benchmarks.fresh import make_groups
from coseg.objects.settings import QUALITIES

SETS = ("icoseg", "pascal", "coco", "fss1000", "decoys", "lookalikes", "pairs")


def _set(**changes):
    return mock.patch.dict(QUALITIES, balanced=replace(QUALITIES["balanced"], **changes))


def _replaced(name, stand_in):
    return mock.patch(f"coseg.objects.{name}", stand_in)


WITHOUT = {
    "nothing": _set(),
    "the second look": _set(zoom_patches=0),
    "the prior for whole objects": _set(wholeness=0),
    "removing position from features": _set(position_axes=0),
    "matching with most copies": _replaced("discovery.Matcher.rematched", lambda *given: given[1:]),
    "joining what stands out beside it": _set(counterpart=2),
    "joining what recurs beside it": _set(recurring=2),
    "telling one very object from a kind": _set(constant_colour=2),
    "fitting to outlines": _replaced("group.Group.sharpened", lambda *given: given[1]),
    "the likeness of pieces": _replaced("likeness.Likeness.checked", lambda *given: given[1]),
    "the colour test for look-alikes": _set(least_signature=2),
}


def measure(sets, *, examples=0, **options):
    """Each group's J, and the per cent of empty masks without and with the object."""
    means, empty = [], {False: [], True: []}
    for paths in sets:
        by_area = sorted(paths, key=lambda path: truth(path).mean())
        given = by_area[len(paths) // 2 - examples // 2 :][:examples]
        masks = {path.name: beside(path, "masks") for path in given}
        result = coseg.cosegment(paths, examples=masks or None, **options)
        scores = []
        for path, mask in zip(paths, result.masks):
            if path not in given:
                present = truth(path).any()
                empty[present].append(not mask.any())
                scores += [score(mask, path)] * int(present)
        means.append(np.mean(scores))
    return np.array(means), *(100 * np.mean(empty[key]) if empty[key] else "" for key in empty)


def table(folders, **options):
    header("Set", "J", "Even groups", "Odd groups", "Absent recall %", "Wrongly absent %")
    for folder in folders:
        means, *empty = measure(groups(folder), **options)
        row(folder.name, means.mean(), means[::2].mean(), means[1::2].mean(), *empty)


def unguided(data):
    table(data / name for name in SETS)


def best(data):
    table([data / "coco"], quality="best")


def fresh(data):
    """Groups like `decoys`, from a seed that no setting was chosen with."""
    with tempfile.TemporaryDirectory() as scratch:
        make_groups(data, folder := Path(scratch, "fresh"), seed=2027)
        table([folder])


def with_example(data):
    """The example is the picture whose object has the median area."""
    table((data / name for name in ("coco", "specimens", "tiny", "lookalikes")), examples=1)


def with_examples(data):
    table([data / "coco"], examples=5)


def strokes(data):
    def both(path):
        marks = np.asarray(Image.open(beside(path, "scribbles1")))
        labels = np.choose(marks, [cv2.GC_PR_BGD, cv2.GC_FGD, cv2.GC_BGD]).astype(np.uint8)
        cv2.grabCut(rgb(path), labels, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
        return score(coseg.cosegment(path, strokes=[marks]).masks[0], path), score(
            labels % 2 == 1, path
        )

    ours, theirs = np.mean(in_parallel(both, images(data / "grabcut50")), axis=0)
    header("coseg J", "cv2.grabCut J", "Ratio of errors")
    row(ours, theirs, f"{(100 - ours) / (100 - theirs):.2f}")


def parts(data):
    """On the first 20 pictures of each odd group. COSEG_CACHE_MB=4000 makes it far quicker."""
    names = ("icoseg", "coco", "decoys", "lookalikes", "pairs")
    sets = [[paths[:20] for paths in groups(data / name)[1::2]] for name in names]
    header("Without", *names, "lookalikes, absent recall %")
    for part, patch in WITHOUT.items():
        with patch:
            results = dict(zip(names, map(measure, sets)))
        row(part, *(each[0].mean() for each in results.values()), results["lookalikes"][1])


def strangers(data):
    """Animals that were learned from odd groups, applied to ten pictures of sheep.

    A picture's confidence is that of its surest instance, or 0 if it has none.
    """

    def confidence(model, paths):
        found = in_parallel(model.predict, paths)
        surest = [max((i.confidence for i in each.instances), default=0) for each in found]
        return f"{np.mean(surest):.2f}, in {sum(each.present for each in found)} of {len(paths)}"

    sheep = images(data / "pascal/sheep")[:10]
    header("Learned from", "Its own pictures", "Sheep", "Sheep, without the likeness of pieces")
    for group in ("coco/cat", "coco/dog", "pascal/bird", "lookalikes/69020"):
        paths = images(data / group)[:20]
        with WITHOUT["the likeness of pieces"]:
            unchecked = confidence(coseg.learn(paths), sheep)
        model, own = coseg.learn(paths), [path for path in paths if truth(path).any()][:10]
        row(group, confidence(model, own), confidence(model, sheep), unchecked)
