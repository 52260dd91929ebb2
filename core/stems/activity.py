"""When a track is sounding, by the Soundwich paper's measure."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

_WINDOW, _HOP = 0.02, 0.01  # seconds
_THRESHOLD = 0.1  # of the track's 95th-percentile RMS
_FLOOR = 0.001
_LONGEST_GAP = 0.1
_SHORTEST = 0.06
_ROUNDING = 1e-6

Span = tuple[float, float]


def active_spans(waveform: Tensor, rate: int) -> list[Span]:
    """In seconds, for a waveform (channels, samples)."""
    size, hop = round(_WINDOW * rate), round(_HOP * rate)
    if waveform.shape[1] < size:
        return []
    rms = waveform.square().mean(dim=0).unfold(0, size, hop).mean(dim=1).sqrt()
    threshold = max(_THRESHOLD * float(torch.quantile(rms, 0.95)), _FLOOR)
    spans: list[Span] = []
    for index in (rms > threshold).nonzero()[:, 0].tolist():
        start, end = index * hop / rate, (index * hop + size) / rate
        if spans and start - spans[-1][1] <= _LONGEST_GAP + _ROUNDING:
            start = spans.pop()[0]
        spans.append((start, end))
    return [(start, end) for start, end in spans if end - start >= _SHORTEST - _ROUNDING]


def merged(windows: Sequence[Span]) -> list[Span]:
    """In order, with those that overlap joined."""
    apart: list[Span] = []
    for start, end in sorted(windows):
        if apart and start < apart[-1][1]:
            start, end = apart[-1][0], max(apart.pop()[1], end)
        apart.append((start, end))
    return apart


def overlap(spans: Sequence[Span], windows: Sequence[Span]) -> float:
    """Seconds of the activity that lie in the windows."""
    (starts, ends), (openings, closings) = (
        np.reshape(each, (-1, 2)).T for each in (spans, merged(windows))
    )
    shared = np.minimum.outer(ends, closings) - np.maximum.outer(starts, openings)
    return float(shared.clip(min=0).sum())


def share_inside(spans: Sequence[Span], windows: Sequence[Span]) -> float | None:
    """How much of the activity lies in the windows. None if there is none."""
    return overlap(spans, windows) / sum(end - start for start, end in spans) if spans else None
