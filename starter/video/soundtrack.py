"""A shot's sound, from the starter's synthesisers, and how brightly it makes each lantern glow."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.signal import resample_poly
from torch import Tensor

from ...core.miniature.sound_codec import RATE
from ...core.miniature.vocabulary import SOUNDS
from ...core.scene.clip import Clip
from .. import sounds, synthesis
from .world import LEVELS, MAX_LANTERNS, MAX_SOUNDS, MAX_WINDOWS, Shot, Sound

LEVEL = 0.1
_SECONDS = 7  # of each synthesised waveform; longer than any clip
_ATTACK = 0.01
_RELEASE = 0.06
_METER_RATE = 100  # levels a second
_AFTERGLOW = 18  # levels for which a lantern stays lit
_FADE = 7  # levels over which it brightens and dims


def synthesised(kind: str, rng: np.random.Generator) -> Tensor:
    wave = synthesis.at_level(sounds.SOUNDS[kind].make(rng, synthesis.times(_SECONDS)), LEVEL)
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
        slots = [sound for shot in shots for sound in _slots(shot)]
        device = self._twice.device
        rows, offsets = torch.tensor([self._address(sound) for sound in slots], device=device).T
        waves = self._twice.unfold(1, samples, 1)[rows, offsets]

        windows = torch.tensor([_padded_windows(sound) for sound in slots], device=device)
        start, end = windows[..., None].unbind(dim=2)  # each (slots, windows, 1)
        t = torch.arange(samples, device=device) / RATE
        gate = torch.minimum((t - start) / _ATTACK, (end - t) / _RELEASE).amax(dim=1).clamp(0, 1)
        return (waves * gate).view(len(shots), MAX_SOUNDS, samples)

    def _address(self, sound: Sound | None) -> tuple[int, int]:
        """The waveform's row, and the offset at which its first stroke opens the first window."""
        if sound is None:
            return 0, 0
        row = SOUNDS.index(sound.kind) * self._variants + sound.variant % self._variants
        offset = sound.variant if sound.is_steady else -round(sound.windows[0][0] * RATE)
        return row, offset % (_SECONDS * RATE)


def _slots(shot: Shot) -> list[Sound | None]:
    absent = [None] * (MAX_LANTERNS - len(shot.lanterns))
    return [*(lantern.sound for lantern in shot.lanterns), *absent, shot.offscreen]


def _padded_windows(sound: Sound | None) -> list[tuple[float, float]]:
    windows = sound.windows if sound else ()
    return [*windows, *[(0.0, 0.0)] * (MAX_WINDOWS - len(windows))]


def mixed(shots: Sequence[Shot], tracks: Tensor) -> Tensor:
    """(B, samples)"""
    gains = [[LEVELS[s.manner] * s.gain if s else 0.0 for s in _slots(shot)] for shot in shots]
    return (tracks.new_tensor(gains)[:, None] @ tracks)[:, 0]


def glow(tracks: Tensor, clip: Clip) -> Tensor:
    """(B, tracks, frames), from 0 to 1: the root of each track's level, held a moment."""
    rms = F.avg_pool1d(tracks.square(), RATE // _METER_RATE).sqrt()
    lit = (rms / LEVEL).clamp(max=1).sqrt()
    held = F.max_pool1d(F.pad(lit, (_AFTERGLOW - 1, 0)), _AFTERGLOW, stride=1)
    smooth = F.avg_pool1d(held, _FADE, stride=1, padding=_FADE // 2, count_include_pad=False)
    at_frames = torch.arange(clip.frames) * _METER_RATE / float(clip.fps)
    return smooth[..., at_frames.long().clamp(max=smooth.shape[-1] - 1)]
