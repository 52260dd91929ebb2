"""Spectra, mel bands, and sound back from magnitudes.

torchaudio has these too, but installing it can replace the user's torch.
"""

import math

import torch
from torch import Tensor

_HERTZ_PER_MEL, _KNEE = 200 / 3, 15  # Slaney's scale is linear up to 15 mels, which is 1 kHz
_LOG_STEP = math.log(6.4) / 27
_ITERATIONS, _MOMENTUM = 32, 0.9


def stft(waveform: Tensor, size: int, hop: int, padding: str) -> Tensor:
    window = torch.hann_window(size, device=waveform.device)
    return torch.stft(waveform, size, hop, window=window, pad_mode=padding, return_complex=True)


def mel_bank(size: int, bands: int, rate: int) -> Tensor:
    """(frequencies, bands): triangles of equal area, up to half the rate."""
    knee = _KNEE * _HERTZ_PER_MEL
    mels = torch.linspace(0, _KNEE + math.log(rate / 2 / knee) / _LOG_STEP, bands + 2)
    edges = torch.where(
        mels < _KNEE, mels * _HERTZ_PER_MEL, knee * (_LOG_STEP * (mels - _KNEE)).exp()
    )
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = torch.linspace(0, rate // 2, size // 2 + 1)[:, None]
    triangles = torch.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return triangles.clamp(min=0) * (2 / (high - low))


def griffin_lim(magnitudes: Tensor, size: int, hop: int, length: int) -> Tensor:
    """Perraudin, Balazs and Søndergaard's fast form. The first phases are always the same."""

    def sound(phases: Tensor) -> Tensor:
        window = torch.hann_window(size)
        return torch.istft(magnitudes * phases, size, hop, window=window, length=length)

    generator = torch.Generator().manual_seed(0)
    phases = torch.rand(magnitudes.shape, dtype=torch.complex64, generator=generator)
    previous = torch.zeros_like(phases)
    for _ in range(_ITERATIONS):
        rebuilt = stft(sound(phases), size, hop, "reflect")
        phases, previous = (rebuilt - _MOMENTUM / (1 + _MOMENTUM) * previous).sgn(), rebuilt
    return sound(phases)
