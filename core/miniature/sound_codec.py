"""The SonicWeave starter's mel codec, on LTX's audio grid.

Run at 25.6 kHz, its frame of 1,024 samples lasts 40 ms, which is one LTX audio token.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from ..scene.clip import AUDIO_TOKENS_PER_SECOND
from ..sonicweave.codec import HOP, MelCodec
from ..soundwich.plan import AUDIO_BINS, AUDIO_CHANNELS

RATE = HOP * AUDIO_TOKENS_PER_SECOND
USED_CHANNELS = 4  # of 8. The model neither reads nor writes the others.
_COMPONENTS = USED_CHANNELS * AUDIO_BINS
_LEAD = HOP * 3 // 4  # LTX's codec is causal: its first token holds only 10 ms
_RMS = 1.5  # of the components


@dataclass(frozen=True, eq=False)
class SoundCodec:
    mel: MelCodec

    @classmethod
    def fit(cls, waveforms: Iterable[Tensor]) -> "SoundCodec":
        return cls(MelCodec.fit(waveforms, _COMPONENTS))

    def encode(self, waveforms: Tensor) -> Tensor:
        """(B, samples) to (B, 8, tokens, 16)."""
        components = _RMS * self.mel.encode(F.pad(waveforms, (_LEAD, 0)))
        tokens = F.pad(components, (0, AUDIO_CHANNELS * AUDIO_BINS - _COMPONENTS))
        return rearrange(tokens, "b t (c bins) -> b c t bins", bins=AUDIO_BINS)

    def decode(self, latent: Tensor) -> Tensor:
        """(8, tokens, 16) to (samples,)."""
        components = rearrange(latent, "c t bins -> t (c bins)")[:, :_COMPONENTS]
        return self.mel.decode(components / _RMS)[_LEAD:]
