"""Telling a soft mask, whose values are opacities, from a label image, whose values are names.

Rows and columns are split into runs of one value. A label's runs lie in flat regions, and are
seldom between their neighbours in value. A soft edge's runs are thin, and are steps of a slope.
"""

from dataclasses import dataclass

import numpy as np

from coseg.core.arrays import Array, Mask

_LEAST_SOFT_PEAK = 32  # No tool writes opacity on a smaller scale.
_FLAT = 0.7


@dataclass(frozen=True)
class _Runs:
    """Shares of the runs whose value is neither 0 nor the peak."""

    flat: float
    """Inside a block of 2x2 equal pixels."""
    isolated: float
    """With 0 on both sides, like dots and thin lines."""
    sloped: float
    """With a lower value on one side and a higher one on the other."""
    one_way: float
    """Along the axis where it is greatest, rising less falling runs."""

    @classmethod
    def of(cls, values: Array, peak: float) -> _Runs:
        flat = _in_flat_block(values)
        shares, one_way = [], 0.0
        for grid, is_flat in ((values, flat), (values.T, flat.T)):
            line = np.pad(grid, [(0, 0), (1, 1)]).ravel()
            starts = np.flatnonzero(line[1:] != line[:-1]) + 1
            inner = np.flatnonzero((line[starts] != 0) & (line[starts] != peak))
            first, end = starts[inner], starts[inner + 1]
            before, value, after = (line[at].astype(float) for at in (first - 1, first, end))
            rows, columns = np.divmod((first + end) // 2, grid.shape[1] + 2)
            rising, falling = (before < value) & (value < after), (before > value) & (value > after)
            one_way = max(one_way, abs(int(rising.sum()) - int(falling.sum())) / len(inner))
            tests = (
                is_flat[rows, columns - 1],
                (before == 0) & (after == 0),
                rising | falling,
            )
            shares.append(np.stack(tests))
        flat_share, isolated, sloped = np.hstack(shares).mean(1).tolist()
        return cls(flat_share, isolated, sloped, one_way)


def is_soft(values: Array) -> bool:
    """Whether these whole numbers, none of them negative, are opacities."""
    peak = values.max()
    at_peak, nonzero = np.count_nonzero(values == peak), np.count_nonzero(values)
    if peak < _LEAST_SOFT_PEAK or at_peak == nonzero:
        return False
    runs = _Runs.of(values, peak)
    if runs.flat < _FLAT:
        return runs.isolated < 0.8 or bool(2 * at_peak > nonzero)
    if runs.sloped < 0.5 and runs.one_way < 0.5:
        return False
    # Flat steps on a slope remain: a wide blur, an enlarged soft mask, or labels that touch.
    if runs.one_way >= 0.5:  # Labels numbered in reading order, unless it is one long gradient.
        return peak in (255, 65535) and _largest_step(values) <= 0.02 * peak
    return len(np.unique(values)) > 16  # A few wide rings are nested labels, such as cell parts.


def has_flat_regions(values: Array) -> bool:
    """For values without an order, such as colours: whether they form regions, dots or lines."""
    if not values.any():
        return True
    runs = _Runs.of(values, np.inf)
    return runs.flat >= _FLAT or runs.isolated >= 0.8


def is_trimap(values: Array) -> bool:
    """Whether there is only 0, 255 and a band of 128 between them, rather than a second object."""
    if not (band := values == 128).any():
        return False
    inside = values == 255
    if not (inside.any() and (band | inside | (values == 0)).all()):
        return False
    return _Runs.of(values, 255).sloped >= 0.2


def above_half(values: Array) -> Mask:
    """Cut a soft mask at one half of full opacity."""
    peak = float(values.max())
    if values.dtype.kind == "f" and peak <= 1.5:
        return values > 0.5
    full = 255 if 128 <= peak < 320 else 65535 if peak >= 2**15 else peak
    if peak < 0.85 * full:
        levels, counts = np.unique(values[values > peak / 2], return_counts=True)
        if 4 * counts.max() > counts.sum():  # Painted in a grey, with antialiased edges.
            full = levels[counts.argmax()]
    return values > full / 2


def _in_flat_block(values: Array) -> Mask:
    corner = values[:-1, :-1]
    block = (corner == values[1:, :-1]) & (corner == values[:-1, 1:]) & (corner == values[1:, 1:])
    block = np.pad(block, 1)
    return block[:-1, :-1] | block[1:, :-1] | block[:-1, 1:] | block[1:, 1:]


def _largest_step(values: Array) -> float:
    signed = values.astype(np.int32)
    return max(np.abs(np.diff(signed, axis=axis)).max(initial=0) for axis in (0, 1))
