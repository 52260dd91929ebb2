"""The built-in codec: mel spectra, compressed by principal components, and back by Griffin-Lim.

It has the frame rate and the channels of the paper's VAE, in mono at half the sample rate.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from .spectra import griffin_lim, mel_bank, stft

RATE = 22_050
HOP = 1024  # samples in a frame
_SPECTRA = 4  # in a frame
_MELS = 128
_FFT = 1024
_FLOOR = 2e-3  # quieter bands all count as silence
_LOUDEST = 6.0  # in log magnitude; above full scale, so that only a wild latent meets it
_CEILING = 0.99


@cache
def _filters() -> tuple[Tensor, Tensor]:
    """From frequencies to mel bands, and back."""
    with torch.inference_mode(False):
        bank = mel_bank(_FFT, _MELS, RATE)
        return bank, torch.linalg.pinv(bank)


def _features(waveform: Tensor) -> Tensor:
    """(…, samples) as (…, frames, spectra × mels). The last frame is filled with silence."""
    padded = F.pad(waveform.float(), (0, -waveform.shape[-1] % HOP))
    spectra = stft(padded, _FFT, HOP // _SPECTRA, "constant").abs().mT[..., :-1, :]
    mels = spectra @ _filters()[0].to(spectra.device)
    return (mels + _FLOOR).log().unflatten(-2, (-1, _SPECTRA)).flatten(-2)


@dataclass(frozen=True, eq=False)
class MelCodec:
    mean: Tensor  # (features,)
    basis: Tensor  # (features, channels), orthonormal
    scale: Tensor  # (channels,)

    @classmethod
    def fit(cls, waveforms: Iterable[Tensor], channels: int) -> "MelCodec":
        features = torch.cat([_features(waveform) for waveform in waveforms]).double()
        variances, vectors = torch.linalg.eigh(features.T.cov(correction=0))
        spreads = variances.flip(0)[:channels].clamp(min=1e-4).sqrt()
        # Half whitened, to an RMS of 1. Fully whitened, noise would weigh as much as loudness.
        scale = (spreads * spreads.mean()).sqrt()
        basis = vectors.flip(1)[:, :channels]
        return cls(features.mean(dim=0).float(), basis.float(), scale.float())

    def to(self, device: torch.device) -> "MelCodec":
        return MelCodec(self.mean.to(device), self.basis.to(device), self.scale.to(device))

    def encode(self, waveform: Tensor) -> Tensor:
        """(samples,) to (frames, channels), or a batch of them."""
        return (_features(waveform) - self.mean) @ self.basis / self.scale

    def decode(self, latent: Tensor) -> Tensor:
        """(frames, channels) to (frames × HOP,). The same latent always gives the same samples."""
        features = (latent.float() * self.scale) @ self.basis.T + self.mean
        mels = (features.view(-1, _MELS).clamp(max=_LOUDEST).exp() - _FLOOR).clamp(min=0)
        spectra = F.pad((mels @ _filters()[1]).clamp(min=0).T, (0, 1), "replicate")
        waveform = griffin_lim(spectra, _FFT, HOP // _SPECTRA, len(latent) * HOP)
        # Guidance can raise peaks past full scale, where a saved file would clip.
        return waveform / (waveform.abs().max() / _CEILING).clamp(min=1)
