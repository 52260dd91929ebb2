"""Integrated loudness and true peak of stereo at 48 kHz, by ITU-R BS.1770-4."""

import math

import numpy as np
from torch import Tensor

from .stems import RATE

# The standard's head shelf and high-pass, as second-order sections
_K_WEIGHTING = (
    (1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585),
    (1, -2, 1, 1, -1.99004745483398, 0.99007225036621),
)
_OFFSET = -0.691
_HOP, _HOPS_PER_BLOCK = RATE // 10, 4
_ABSOLUTE_GATE = 10 ** ((-70 - _OFFSET) / 10)
_RELATIVE_GATE = 0.1
_OVERSAMPLING = 4


def decibels(ratio: float) -> float:
    return 20 * math.log10(ratio)


def amplitude(decibels: float) -> float:
    return 10 ** (decibels / 20)


def _block_powers(waveform: Tensor) -> np.ndarray:
    """A clip shorter than the standard's 400 ms block counts as one block."""
    from scipy.signal import sosfilt

    power = np.square(sosfilt(_K_WEIGHTING, waveform.numpy())).sum(axis=0)
    if (hops := len(power) // _HOP) < _HOPS_PER_BLOCK:
        return power.mean(keepdims=True)
    by_hop = power[: hops * _HOP].reshape(hops, _HOP).mean(axis=1)
    return np.convolve(by_hop, np.ones(_HOPS_PER_BLOCK) / _HOPS_PER_BLOCK, "valid")


def _gated(powers: np.ndarray) -> float | None:
    audible = powers[powers > _ABSOLUTE_GATE]
    if not len(audible):
        return None
    return _OFFSET + 10 * math.log10(audible[audible > _RELATIVE_GATE * audible.mean()].mean())


def integrated_lufs(waveform: Tensor) -> float | None:
    """None for silence, which is anything that stays under −70 LUFS."""
    return _gated(_block_powers(waveform))


def gain_to_reach(waveform: Tensor, lufs: float) -> float | None:
    """None for silence."""
    powers, gain = _block_powers(waveform), 1.0
    for _ in range(4):  # a gain moves blocks across the absolute gate, which moves the measure
        if (measured := _gated(powers * gain**2)) is None:
            return None
        gain *= amplitude(lufs - measured)
    return gain


def true_peak(waveform: Tensor) -> float:
    """The highest amplitude, between the samples too."""
    from scipy.signal import resample_poly

    return float(np.abs(resample_poly(waveform.numpy(), _OVERSAMPLING, 1, axis=1)).max())
