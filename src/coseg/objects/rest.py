"""The pictures beyond the sample: each gets one small look, adds to the sums, and is let go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from coseg.core.arrays import Array
from coseg.core.files import code_digest, digest
from coseg.core.method import Reader, Rest
from coseg.core.picture import OVERVIEW_PIXELS
from coseg.networks.backbone import Backbone
from coseg.objects.discovery import Prototype, Space
from coseg.objects.group import Group, Hypothesis
from coseg.objects.model import Classifier
from coseg.objects.regions import Regions
from coseg.objects.ridge import Moments, balanced, rows_of
from coseg.objects.settings import REST_SHRINKING
from coseg.objects.sharpen import outlined
from coseg.objects.view import View

_AT_ONCE = 16


@dataclass(frozen=True)
class _Summer:
    """It pickles, so a cluster's workers can do this too."""

    backbone: Backbone
    space: Space
    prototypes: Sequence[tuple[Prototype, Classifier, float]]

    def __call__(self, readers: Sequence[Reader]) -> Array | float:
        settings = self.space.settings
        pictures = filter(None, (read(OVERVIEW_PIXELS // REST_SHRINKING) for read in readers))
        views = (
            View(each.overview, self.backbone, settings.patches // REST_SHRINKING, settings)
            for each in pictures
        )
        return sum(map(self._tables, views), 0.0)

    def _tables(self, view: View) -> Array:
        settings, tables = self.space.settings, []
        regions, rows = Regions.of(view, settings), rows_of(view, settings)
        described = self.space.describe(regions)
        for prototype, classifier, share in self.prototypes:
            matched = regions.spread(
                prototype.labels(regions, described @ prototype.vector, settings)
            )
            # The sample may have shown that the object goes on beyond its best match.
            scores = classifier.scores(view)
            scores = np.where(matched.inside, (scores + 1) / 2, scores)
            labels = outlined(view, scores, matched, settings)
            tables.append(Moments.of(rows, *balanced(labels, share)).table)
        return np.array(tables) * np.float32(REST_SHRINKING)


def with_the_rest(
    group: Group, hypotheses: Sequence[Hypothesis], rest: Rest, backbone: Backbone
) -> list[Hypothesis]:
    prototypes = [
        (each.prototype, each.classifier, each.share) for each in hypotheses if each.prototype
    ]
    if not (rest.readers and prototypes):
        return list(hypotheses)
    chunks = [
        rest.readers[start : start + _AT_ONCE] for start in range(0, len(rest.readers), _AT_ONCE)
    ]
    summer = _Summer(backbone.remembering(None), group.space, prototypes)
    nothing = np.zeros((len(hypotheses), *hypotheses[0].moments.table.shape), np.float32)
    key = digest(rest.key, [digest(prototype.vector.data) for prototype, *_ in prototypes])

    def compute() -> Array:
        return sum(rest.map(summer, chunks), nothing)

    tables = backbone.remembered(key.encode(), f"{code_digest()} {group.settings}", compute)

    def joined(sampled: Hypothesis, more: Moments) -> Hypothesis:
        whole = group.solved(sampled.moments + more, sampled.merit)
        return replace(whole, blunt=sampled.blunt, rest=more)

    return list(map(joined, hypotheses, map(Moments, tables)))
