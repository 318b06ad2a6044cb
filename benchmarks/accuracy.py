"""J of the default method: alone, guided, and with its parts taken out."""

from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
from PIL import Image

import coseg
from benchmarks.common import beside, groups, header, images, in_parallel, rgb, row, score, truth
from coseg.core.files import digest
from coseg.networks.dinov2 import Dinov2
from coseg.objects import learn
from coseg.objects.settings import QUALITIES

SETS = ("icoseg", "pascal", "decoys", "pairs")


def measure(sets, *, example=False, **options):
    """Mean J over groups, and the per cent of empty masks without and with the object."""
    means, empty = [], {False: [], True: []}
    for paths in sets:
        examples = {0: beside(paths[0], "masks")} if example else None
        result = coseg.cosegment(paths, examples=examples, **options)
        scores = []
        for path, mask in list(zip(paths, result.masks))[example:]:
            present = truth(path).any()
            empty[present].append(not mask.any())
            scores += [score(mask, path)] * int(present)
        means.append(np.mean(scores))
    return float(np.mean(means)), *(
        100 * np.mean(empty[key]) if empty[key] else "" for key in empty
    )


def unguided(data, names=SETS, **options):
    header("Set", "J", "Absent recall %", "Wrongly absent %")
    for name in names:
        row(name, *measure(groups(data / name), **options))


def with_example(data):
    unguided(data, SETS[:3], example=True)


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
    """On the first 10 images of each group. Rows after the second also lack the second look."""
    sets = [[paths[:10] for paths in groups(data / name)] for name in SETS]
    default, cache, describe = QUALITIES["balanced"], {}, Dinov2.describe
    glance = replace(default, zoom_patches=0)

    def remembered(backbone, image, count):
        key = digest(image.tobytes()), count
        return (
            cache[key] if key in cache else cache.setdefault(key, describe(backbone, image, count))
        )

    def show(label, settings):
        with mock.patch.dict(QUALITIES, balanced=settings):
            row(label, *(measure(each)[0] for each in sets))

    header("", *SETS)
    show("Default", default)
    with mock.patch.object(Dinov2, "describe", remembered):
        show("One look only", glance)
        show("... without commonness", replace(glance, common_share=-1))
        show(
            "... without colour in matches",
            replace(glance, match_colour=0, chance=0.2, least_shared=0.25),
        )
        show("... without objectness from the group", replace(glance, group_objectness=0))
        show("... without self-training", replace(glance, rounds=1))
        show("... without the look-alike test", replace(glance, look_alike=0))
        show("... without allowing for spill", replace(glance, spill=(0, 0, 0), flat_colour=1e-3))
        show("... without parting touching look-alikes", replace(glance, look_alike_pictures=9))
        show("... without discounting what few share", replace(glance, usual_gap=9))
        with mock.patch.object(learn, "split", lambda *_: None):
            # The changed constant has no effect here, and keeps cached proposals from answering.
            show("... without dividing into things", replace(glance, zoom_gain=0))
