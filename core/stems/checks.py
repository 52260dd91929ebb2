"""How well each stem keeps to its windows, by the Soundwich paper's measures, and its faults."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from ..drawing import COLOURS, Chart
from .activity import Span, active_spans, merged, overlap, share_inside
from .channels import RATE
from .reports import Checks, StemCheck
from .stems import Stem, Stems

MAX_SPILL = 0.05  # the paper counts a window a success with 95% of its sound inside
_FULL_SCALE = 0.999


@dataclass(frozen=True)
class _Event:
    """A window, and all the activity that is nearer to it than to the stem's other windows."""

    window: Span
    activity: Sequence[Span]

    @property
    def onset(self) -> float:
        return min((start for start, _ in self.activity), key=lambda at: abs(at - self.window[0]))

    @property
    def succeeds(self) -> bool:
        return (share_inside(self.activity, [self.window]) or 0) >= 1 - MAX_SPILL

    @property
    def iou(self) -> float:
        shared = overlap(self.activity, [self.window])
        return shared / (sum(end - start for start, end in (*self.activity, self.window)) - shared)


def _events(activity: Sequence[Span], windows: Sequence[Span]) -> list[_Event]:
    windows = merged(windows)
    borders = [0, *((a[1] + b[0]) / 2 for a, b in pairwise(windows)), math.inf]
    return [
        _Event(window, [(max(a, low), min(b, high)) for a, b in activity if a < high and b > low])
        for window, (low, high) in zip(windows, pairwise(borders), strict=False)
    ]


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(fmean(listed), 4) if listed else None


def _is_clipped(stem: Stem) -> bool:
    """Three samples in a row were at full scale before any gain."""
    high = stem.waveform.abs() >= _FULL_SCALE * stem.applied_gain
    return bool((high[:, :-2] & high[:, 1:-1] & high[:, 2:]).any())


def _measure(
    stem: Stem, activity: Sequence[Span], events: Sequence[_Event], max_spill: float
) -> StemCheck:
    windows, heard = [e.window for e in events], [e for e in events if e.activity]
    inside = share_inside(activity, windows) if windows else None
    spill = None if inside is None else round(abs(1 - inside), 4)
    faults = {
        "non-finite": stem.non_finite,
        "silent": not activity,
        "clipped": _is_clipped(stem),
        "spilling": (spill or 0) > max_spill,
        "missed window": bool(activity)
        and not all(overlap(e.activity, [e.window]) for e in events),
    }
    return StemCheck(
        flags=tuple(flag for flag, found in faults.items() if found),
        window_success=_mean(event.succeeds for event in events),
        off_window_share=spill,
        onset_error=_mean(abs(event.onset - event.window[0]) for event in heard),
        temporal_iou=_mean(event.iou for event in heard),
        activity=tuple(activity),
    )


def _order_accuracy(events: Sequence[_Event]) -> float | None:
    """Of the pairs whose windows do not overlap, the share that start in the order asked."""
    starts, ends, onsets = np.array([(*e.window, e.onset) for e in events]).reshape(-1, 3).T
    pairs = right = 0
    for end, onset in zip(ends, onsets, strict=True):
        later = onsets[starts >= end]
        pairs, right = pairs + len(later), right + int((later > onset).sum())
    return round(right / pairs, 4) if pairs else None


def check(stems: Stems, max_spill: float = MAX_SPILL) -> Checks:
    """A stem that a mixer has muted is left out."""
    by_stem, heard = {}, []
    for stem in (stem for stem in stems.stems if stem.applied_gain):
        activity = active_spans(stem.waveform, RATE)
        events = _events(activity, stems.windows(stem))
        by_stem[stem.name] = _measure(stem, activity, events, max_spill)
        heard += [event for event in events if event.activity]
    order = _order_accuracy(heard)
    return Checks(by_stem, order, _picture(stems, by_stem, order))


def _picture(stems: Stems, by_stem: dict[str, StemCheck], order: float | None) -> np.ndarray:
    chart = Chart()
    for number, (name, found) in enumerate(by_stem.items()):
        stem = stems.named(name)
        chart.waveform(
            f"{' '.join(name.split())}   {found.summary}",
            stem.waveform.numpy(),
            [(start / stems.seconds, end / stems.seconds) for start, end in stems.windows(stem)],
            COLOURS[number % len(COLOURS)],
            alert=", ".join(found.flags),
        )
    chart.axis(stems.seconds, "s")
    if order is not None:
        chart.text([f"Order accuracy {order:.0%}"])
    return chart.pixels()
