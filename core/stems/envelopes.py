"""The mixer's edits in time: nudge, gate and fades. Waveforms are (2, samples) at RATE."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .activity import Span
from .channels import RATE

GATE_RAMP = 0.01  # seconds, outside each window, so that the gate does not click


def nudged(waveform: Tensor, milliseconds: float) -> Tensor:
    length = waveform.shape[1]
    shift = max(-length, min(round(milliseconds * RATE / 1000), length))
    return F.pad(waveform, (shift, -shift)) if shift else waveform


def gated(waveform: Tensor, windows: Sequence[Span]) -> Tensor:
    envelope = np.zeros(waveform.shape[1], np.float32)
    for start, end in windows:
        first = max(int((start - GATE_RAMP) * RATE), 0)
        part = envelope[first : int((end + GATE_RAMP) * RATE) + 1]
        times = (first + np.arange(len(part))) / RATE
        np.maximum(
            part, 1 + np.minimum(times - start, end - times).clip(max=0) / GATE_RAMP, out=part
        )
    return waveform * torch.from_numpy(envelope)


def faded(waveform: Tensor, span: Span, fade_in: float, fade_out: float) -> Tensor:
    """Rises in a straight line from the span's start, and falls to its end."""
    waveform, length = waveform.clone() if fade_in or fade_out else waveform, waveform.shape[1]
    for seconds, edge, direction in ((fade_in, span[0], 1), (fade_out, span[1], -1)):
        if seconds:
            full = round(min(max((edge + direction * seconds) * RATE, 0), length))
            first, end = (0, full) if direction > 0 else (full, length)
            inside = direction * (torch.arange(first, end).double() / RATE - edge)
            waveform[:, first:end] *= (inside / seconds).clamp(0, 1).float()
    return waveform
