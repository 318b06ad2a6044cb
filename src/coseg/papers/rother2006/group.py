"""Several images at once: equation 12, minimised one image at a time (section 3).

For more than two images, the histogram term is the distance of each scaled histogram h / c to
their median. For two, that is equation 13.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from coseg.core.arrays import Array, Bins, Mask, Rgb
from coseg.core.guidance import Guidance
from coseg.core.workers import Map
from coseg.graphcut.edges import FOUR, contrast_edges
from coseg.papers.rother2006.correspondence import matched_regions
from coseg.papers.rother2006.energy import Energy, Parts, bin_distance
from coseg.papers.rother2006.settings import HistogramSettings
from coseg.papers.rother2006.solve import solve
from coseg.papers.rother2006.ssp import greedy_mask

_ROUNDS = 8
_LEAST_GAIN = 1e-3
# The prior on c is flat up to this factor from the median. Beyond it, an unmatched pixel would
# cost little more than a background pixel, and the foreground would flood the image.
SIZE_LIMIT = 1.8


@dataclass(frozen=True)
class Member:
    """One image, with its appearance quantised."""

    image: Rgb
    bins: Bins
    guidance: Guidance = field(default_factory=Guidance)

    def energy(self, settings: HistogramSettings) -> Energy:
        return Energy(
            self.bins,
            contrast_edges(self.image, FOUR, floor=settings.edge_floor, gain=settings.edge_gain),
            background_penalty=settings.background_penalty,
            divergence=settings.divergence,
            guidance=self.guidance,
        )


@dataclass(frozen=True)
class GroupMatch:
    masks: list[Mask]
    histograms: Array
    """(images, bins): of the foregrounds."""
    sizes: Array
    """c. Their product is 1, since the histogram term would vanish as they grow."""
    parts: Parts
    trace: tuple[float, ...] = ()
    stopped: str = "converged"

    @property
    def energy(self) -> float:
        return self.parts.total

    @property
    def is_found(self) -> bool:
        return sum(bool(mask.any()) for mask in self.masks) > len(self.masks) / 2

    @property
    def common(self) -> Array:
        """The histogram of the common object at size 1."""
        return np.median(self.histograms / self.sizes[:, None], axis=0)


def match_group(
    members: Sequence[Member], bin_count: int, settings: HistogramSettings, map_: Map = map
) -> GroupMatch:
    """Foregrounds, one for each image, that are coherent and have the same histogram."""

    def run(sizes: Array, masks: list[Mask] | None = None) -> GroupMatch:
        return _Group(members, bin_count, settings).alternate(sizes, masks)

    equal = np.ones(len(members))
    is_guided = any(member.guidance.example is not None for member in members)
    wants_matches = settings.start_from_matches and not is_guided
    if wants_matches and (masks := matched_regions([member.image for member in members], map_)):
        areas = np.array([mask.sum() for mask in masks])
        result = run(_sizes(areas) if settings.estimate_sizes else equal, masks)
        if result.is_found:
            return result
    starts = [equal]
    if settings.estimate_sizes and len(members) == 2:
        starts += [np.array([2**0.5, 2**-0.5]), np.array([2**-0.5, 2**0.5])]
    return min(map_(run, starts), key=lambda result: (not result.is_found, result.energy))


class _Group:
    def __init__(
        self, members: Sequence[Member], bin_count: int, settings: HistogramSettings
    ) -> None:
        self._members, self._bin_count, self._settings = members, bin_count, settings
        self._energies = [member.energy(settings) for member in members]

    def alternate(self, sizes: Array, masks: list[Mask] | None) -> GroupMatch:
        masks = [
            member.guidance.enforce(mask.copy())
            for member, mask in zip(self._members, masks or self._greedy_start(sizes))
        ]
        state = self._state(masks, sizes)
        trace = [state.energy]
        for _ in range(_ROUNDS):
            before = state.energy
            for index in range(len(self._members)):
                state = _lower(state, self._improve(state, index))
                trace.append(state.energy)
            if self._settings.estimate_sizes:
                state = _lower(state, self._state(state.masks, _sizes(state.histograms.sum(1))))
                trace.append(state.energy)
            if not before - state.energy > _LEAST_GAIN * before:
                return replace(state, trace=tuple(trace))
        return replace(state, trace=tuple(trace), stopped="iteration limit")

    def _greedy_start(self, sizes: Array) -> list[Mask]:
        """The largest regions with equal histograms. In large groups, a quarter may lack a bin."""
        limits, examples = [], []
        for energy, size in zip(self._energies, sizes):
            allowed = energy.guidance.enforce(np.ones(energy.bins.shape, bool))
            limits.append(energy.histogram(allowed, self._bin_count) / size)
            if energy.guidance.example is not None and allowed.any():
                examples.append(limits[-1])
        common = np.quantile(examples or limits, 0.25, axis=0, method="lower")
        return [
            greedy_mask(energy.aim(size * common)) for energy, size in zip(self._energies, sizes)
        ]

    def _improve(self, state: GroupMatch, index: int) -> GroupMatch:
        """Equation 14: the best mask for one image, with the others fixed."""
        others = np.delete(state.histograms / state.sizes[:, None], index, axis=0)
        size = state.sizes[index]
        target = size * np.median(others, axis=0)
        energy = self._energies[index].aim(target, 1 / (2 * self._settings.spread * size))
        masks = list(state.masks)
        image = self._members[index].image
        masks[index] = solve(energy, self._settings.solver, image=image, start=masks[index]).mask
        return self._state(masks, state.sizes)

    def _state(self, masks: list[Mask], sizes: Array) -> GroupMatch:
        pairs = list(zip(self._energies, masks))
        histograms = np.array([energy.histogram(mask, self._bin_count) for energy, mask in pairs])
        scaled = histograms / sizes[:, None]
        centre = scaled[1] if len(masks) == 2 else np.median(scaled, axis=0)
        mismatch = bin_distance(scaled, centre, self._settings.divergence).sum()
        priors = [energy.parts(mask) for energy, mask in pairs]
        parts = Parts(
            float(mismatch) / (2 * self._settings.spread),
            sum(prior.background for prior in priors),
            sum(prior.boundary for prior in priors),
        )
        return GroupMatch(masks, histograms, sizes, parts)


def _lower(old: GroupMatch, new: GroupMatch) -> GroupMatch:
    return new if new.energy < old.energy else old


def _sizes(areas: Array) -> Array:
    """In proportion to the foregrounds' areas."""
    logs = np.log(np.maximum(areas, 1))
    logs = np.clip(logs - np.median(logs), -np.log(SIZE_LIMIT), np.log(SIZE_LIMIT))
    return np.exp(logs - logs.mean())
