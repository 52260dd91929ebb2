"""Audio of any layout and rate, as stereo at another rate."""

import math
from functools import cache

import av
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError

RATE = 48_000
_MAX_CHANNELS = 8  # of audio that does not name its layout
_CENTRE = math.sqrt(0.5)


@cache
def downmix(layout: str) -> Tensor:
    """(2, channels): FFmpeg's matrix to stereo, with no channel left out.

    FFmpeg drops the LFE, where a field recorder's third or fourth microphone often lands. Any
    channel that it drops goes to the centre. Mono goes to both sides at its own level.
    """
    count = av.AudioLayout(layout).nb_channels
    with torch.inference_mode(False):
        if count <= 2:
            return torch.eye(count).expand(2, -1)
        impulses = np.eye(count, dtype=np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(impulses, format="flt", layout=layout)
        frame.sample_rate = RATE
        try:
            (mixed,) = av.AudioResampler(format="fltp", layout="stereo").resample(frame)
            matrix = torch.from_numpy(mixed.to_ndarray())
        except av.FFmpegError:  # it has no matrix for these channels
            matrix = torch.zeros(2, count)
        return torch.where(matrix.any(dim=0), matrix, _CENTRE)


class Resampler:
    """For stereo that arrives in parts."""

    def __init__(self, rate: int, target: int) -> None:
        self._rate = rate
        self._resampler = av.AudioResampler(format="fltp", layout="stereo", rate=target)
        self._parts: list[np.ndarray] = [np.zeros((2, 0), np.float32)]

    def add(self, stereo: Tensor) -> None:
        frame = av.AudioFrame.from_ndarray(stereo.contiguous().numpy(), "fltp", "stereo")
        frame.sample_rate = self._rate
        self._parts += [part.to_ndarray() for part in self._resampler.resample(frame)]

    def finish(self) -> Tensor:
        self._parts += [part.to_ndarray() for part in self._resampler.resample(None)]
        return torch.from_numpy(np.concatenate(self._parts, axis=1))


def fit(waveform: Tensor, length: int) -> Tensor:
    missing = length - waveform.shape[1]
    return F.pad(waveform, (0, missing)) if missing else waveform


def to_stereo(waveform: Tensor, rate: int, target: int = RATE) -> Tensor:
    """(channels, samples) as stereo at the target rate. Surround has FFmpeg's usual order."""
    if not 1 <= len(waveform) <= _MAX_CHANNELS or not waveform.shape[1]:
        raise StemweaveError(
            f"audio needs 1 to {_MAX_CHANNELS} channels and some samples, "
            f"got {len(waveform)} channels of {waveform.shape[1]}"
        )
    waveform = waveform.detach().cpu().float()
    if len(waveform) > 2:
        waveform = downmix(f"{len(waveform)}c") @ waveform
    waveform = waveform.expand(2, -1)
    if rate == target:
        return waveform
    resampler = Resampler(rate, target)
    resampler.add(waveform)
    return fit(resampler.finish(), max(round(waveform.shape[1] * target / rate), 1))
