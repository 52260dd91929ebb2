"""The SonicWeave starter's mel codec, on LTX's audio grid.

Run at 25.6 kHz, its frame of 1,024 samples lasts 40 ms, which is one LTX audio token.

    spectrum   the mel codec's components               64 values
    envelope   the root of the level, held a moment     16 values, all alike

A bell's spectrum is nearly that of silence, and would be lost in the noise that starts Scene
Integration. The envelope has a gain that outlasts it. The decoder keeps the sound under it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from ..scene.clip import AUDIO_TOKENS_PER_SECOND
from ..sonicweave.codec import HOP, MelCodec
from ..soundwich.plan import AUDIO_BINS, AUDIO_CHANNELS

RATE = HOP * AUDIO_TOKENS_PER_SECOND
USED_CHANNELS = 5  # of 8. The model neither reads nor writes the others.
_COMPONENTS = (USED_CHANNELS - 1) * AUDIO_BINS
_LEAD = HOP * 3 // 4  # LTX's codec is causal: its first token holds only 10 ms
_RMS = 2.2  # of the components
_ENVELOPE_GAIN, _MEAN_ENVELOPE = 6, 0.5
_USUAL_LEVEL = 0.1  # the RMS at which the envelope is 1
_HOLD = 3  # tokens on each side
_HEADROOM = 1.5


@dataclass(frozen=True, eq=False)
class SoundCodec:
    mel: MelCodec

    @classmethod
    def fit(cls, waveforms: Iterable[Tensor]) -> "SoundCodec":
        return cls(MelCodec.fit(waveforms, _COMPONENTS))

    def encode(self, waveforms: Tensor) -> Tensor:
        """(B, samples) to (B, 8, tokens, 16)."""
        padded = F.pad(waveforms, (_LEAD, -(_LEAD + waveforms.shape[1]) % HOP))
        spectrum = _RMS * self.mel.encode(padded)
        envelope = _ENVELOPE_GAIN * ((_held_level(padded) / _USUAL_LEVEL).sqrt() - _MEAN_ENVELOPE)
        tokens = torch.cat([spectrum, envelope[..., None].expand(-1, -1, AUDIO_BINS)], dim=2)
        latent = rearrange(tokens, "b t (c bins) -> b c t bins", bins=AUDIO_BINS)
        return F.pad(latent, (0, 0, 0, 0, 0, AUDIO_CHANNELS - USED_CHANNELS))

    def decode(self, latent: Tensor) -> Tensor:
        """(8, tokens, 16) to (samples,)."""
        spectrum = rearrange(latent, "c t bins -> t (c bins)")[:, :_COMPONENTS]
        waveform = self.mel.decode(spectrum / _RMS)
        envelope = latent[USED_CHANNELS - 1].mean(dim=1) / _ENVELOPE_GAIN + _MEAN_ENVELOPE
        ceiling = _HEADROOM * _USUAL_LEVEL * envelope.clamp(min=0).square()
        gain = (ceiling / _held_level(waveform[None]).clamp(min=1e-9)).clamp(max=1)
        return (waveform * F.interpolate(gain[None], scale_factor=HOP, mode="linear")[0, 0])[_LEAD:]


def _held_level(waveforms: Tensor) -> Tensor:
    """(B, tokens × HOP) to (B, tokens): the highest RMS of any token nearby."""
    rms = waveforms.unflatten(1, (-1, HOP)).norm(dim=2) / HOP**0.5
    return F.max_pool1d(rms, 2 * _HOLD + 1, stride=1, padding=_HOLD)
