"""A shot's sound, from the starter's synthesisers, and how brightly it makes each lantern glow."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy.signal import resample_poly
from torch import Tensor

from ...core.miniature.sound_codec import RATE
from ...core.miniature.vocabulary import SOUNDS
from ...core.scene.clip import Clip
from .. import sounds, synthesis
from .world import LEVELS, MAX_LANTERNS, MAX_SOUNDS, Shot, Sound

LEVEL = 0.1
_SECONDS = 7  # of each synthesised waveform; longer than any clip
_ATTACK = 0.01
_RELEASE = 0.06
_METER_RATE = 100  # levels a second
_AFTERGLOW = 18  # levels for which a lantern stays lit
_FADE = 7  # levels over which it brightens and dims
_MAKERS = {kind: sounds.SOUNDS[kind].make for kind in SOUNDS} | {
    "knock": partial(sounds.knock, pause=(0.2, 0.26))  # its usual pause would outlast a window
}


def synthesised(kind: str, rng: np.random.Generator) -> Tensor:
    wave = synthesis.at_level(_MAKERS[kind](rng, synthesis.times(_SECONDS)), LEVEL)
    return torch.from_numpy(resample_poly(wave, RATE, synthesis.RATE)).float()


class SoundBank:
    """Synthesis is slow, so each kind has a number of waveforms made beforehand."""

    def __init__(self, variants: int, seed: int, device: torch.device | str = "cpu") -> None:
        rng = np.random.default_rng(seed)
        made = torch.stack([synthesised(kind, rng) for kind in SOUNDS for _ in range(variants)])
        self._variants = variants
        self._twice = made.repeat(1, 2).to(device)  # so that a slice can start anywhere

    def tracks(self, shots: Sequence[Shot], samples: int) -> Tensor:
        """(B, 4, samples): each lantern's sound, then the offscreen one, before their levels."""
        tracks = self._twice.new_zeros(len(shots), MAX_SOUNDS, samples)
        t = torch.arange(samples, device=tracks.device) / RATE
        for shot, slots in zip(shots, tracks, strict=True):
            for sound, track in zip(_slots(shot), slots, strict=True):
                if sound:
                    torch.mul(self._wave(sound)[:samples], _gate(sound, t), out=track)
        return tracks

    def _wave(self, sound: Sound) -> Tensor:
        """Shifted so that its first stroke opens the first window."""
        row = SOUNDS.index(sound.kind) * self._variants + sound.variant % self._variants
        offset = sound.variant if sound.is_steady else -round(sound.windows[0][0] * RATE)
        return self._twice[row, offset % (_SECONDS * RATE) :]


def _gate(sound: Sound, t: Tensor) -> Tensor:
    start, end = t.new_tensor(sound.windows).T[..., None]
    return torch.minimum((t - start) / _ATTACK, (end - t) / _RELEASE).amax(dim=0).clamp(0, 1)


def _slots(shot: Shot) -> list[Sound | None]:
    absent = [None] * (MAX_LANTERNS - len(shot.lanterns))
    return [*(lantern.sound for lantern in shot.lanterns), *absent, shot.offscreen]


def mixed(shots: Sequence[Shot], tracks: Tensor) -> Tensor:
    """(B, samples)"""
    gains = [[LEVELS[s.manner] * s.gain if s else 0.0 for s in _slots(shot)] for shot in shots]
    return (tracks.new_tensor(gains)[:, None] @ tracks)[:, 0]


def glow(tracks: Tensor, clip: Clip) -> Tensor:
    """(B, tracks, frames), from 0 to 1: the root of each track's level, held a moment."""
    block = RATE // _METER_RATE
    rms = tracks.unfold(-1, block, block).norm(dim=-1) / block**0.5
    lit = (rms / LEVEL).clamp(max=1).sqrt()
    held = F.max_pool1d(F.pad(lit, (_AFTERGLOW - 1, 0)), _AFTERGLOW, stride=1)
    smooth = F.avg_pool1d(held, _FADE, stride=1, padding=_FADE // 2, count_include_pad=False)
    at_frames = torch.arange(clip.frames) * _METER_RATE / float(clip.fps)
    return smooth[..., at_frames.long().clamp(max=smooth.shape[-1] - 1)]
