"""Integrated loudness and true peak of stereo at 48 kHz, by ITU-R BS.1770-4."""

import math

import numpy as np
from torch import Tensor

from .channels import RATE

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
_REACH = 16  # samples; the oversampling filter reads 10 on each side


def decibels(ratio: float) -> float:
    return 20 * math.log10(ratio)


def amplitude(decibels: float) -> float:
    return 10 ** (decibels / 20)


def _block_powers(waveform: Tensor) -> np.ndarray:
    """A clip shorter than the standard's 400 ms block counts as one block."""
    from scipy.signal import sosfilt

    state, energies = np.zeros((len(_K_WEIGHTING), 2, 2)), []
    for hop in waveform.split(_HOP, dim=1):
        weighted, state = sosfilt(_K_WEIGHTING, hop.numpy(), zi=state)
        energies.append(np.square(weighted).sum())
    if (hops := waveform.shape[1] // _HOP) < _HOPS_PER_BLOCK:
        return np.array([sum(energies) / waveform.shape[1]])
    by_hop = np.array(energies[:hops]) / _HOP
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

    def peak(first: int) -> float:
        """Of one second. The whole track at once would be several times slower."""
        before = min(first, _REACH)
        fine = resample_poly(
            waveform[:, first - before : first + RATE + _REACH].numpy(), _OVERSAMPLING, 1, axis=1
        )
        return float(
            np.abs(fine[:, _OVERSAMPLING * before : _OVERSAMPLING * (before + RATE)]).max()
        )

    return max(map(peak, range(0, waveform.shape[1], RATE)))
