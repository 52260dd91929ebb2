"""Levelling, each stem's controls, and the one gain that they all share."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor

from ..documents import faults_in
from .buses import SUBMIXES
from .envelopes import faded, gated, nudged
from .loudness import amplitude, decibels, gain_to_reach, true_peak
from .mixer_settings import Channel, Target
from .stems import Stem, Stems

# The Soundwich paper's levelling
PEAK = 0.95
MAX_BOOST = 4.0
SILENCE = 1e-3  # quieter stems are never amplified


def mix(
    stems: Stems, channels: Mapping[str, Channel], level: bool, target: Target | None = None
) -> Stems:
    """The stems with all their gains applied, so that their plain sum is the mix."""
    with faults_in("overrides"):
        for name in channels:
            stems.named(name)
    soloing = any(channel.solo for channel in channels.values())
    mixed, faders = [], {}
    for stem in stems.stems:
        channel = channels.get(stem.name, Channel())
        if channel.gain is not None:
            faders[stem.name] = channel.gain
        heard = not channel.mute and (channel.solo or not soloing)
        gain = faders.get(stem.name, stem.gain) if heard else 0.0
        mixed.append(_amplified(before_fader(stems, stem, channel, level), gain))
    scene = stems.scene and stems.scene.with_gains(faders)
    stems = replace(stems, stems=tuple(mixed), scene=scene, shared_gain=1.0)
    return _at_target(stems, target) if target else under_ceiling(stems, PEAK)


def before_fader(stems: Stems, stem: Stem, channel: Channel, level: bool) -> Stem:
    """The stem with all of its controls applied but gain, mute and solo."""
    windows, waveform = stems.windows(stem), nudged(stem.waveform, channel.nudge_ms)
    if channel.gate and windows:
        waveform = gated(waveform, windows)
    span = (windows[0][0], max(end for _, end in windows)) if windows else (0, stems.seconds)
    waveform = _pan(faded(waveform, span, channel.fade_in, channel.fade_out), channel.pan)
    shaped = replace(stem, waveform=waveform, gain=1.0, balanced=True, bus=channel.bus or stem.bus)
    return _amplified(shaped, _levelling(stems, stem) if level and not stem.balanced else 1.0)


def under_ceiling(stems: Stems, ceiling: float) -> Stems:
    """Turn all the stems down together if the mix passes `ceiling`, or any part of it clips."""
    excess = max(_peak(stems.mix) / ceiling, _loudest_part(stems))
    return stems if excess <= 1 else _all_amplified(stems, 1 / excess)


def _at_target(stems: Stems, target: Target) -> Stems:
    whole = stems.mix
    if (wanted := gain_to_reach(whole, target.lufs)) is None:
        return under_ceiling(stems, PEAK).warned("The mix is silent, so it has no loudness to set.")
    gain = min(wanted, amplitude(target.true_peak) / true_peak(whole), 1 / _loudest_part(stems))
    if (short := decibels(wanted / gain)) > 0.05:
        stems = stems.warned(
            f"The mix stays {short:.1f} LU under {target.lufs:g} LUFS, since any louder it would "
            f"pass {target.true_peak:g} dBTP or clip a stem. Turn its sharpest stem down."
        )
    return _all_amplified(stems, gain)


def _loudest_part(stems: Stems) -> float:
    """Stems may cancel, so one of them, or a submix, can peak above the mix."""
    parts = [[stem] for stem in stems.stems] + [stems.on(buses) for buses in SUBMIXES.values()]
    return max(_peak(reduce(torch.add, (s.waveform for s in part))) for part in parts if part)


def _peak(waveform: Tensor) -> float:
    low, high = waveform.aminmax()
    return float(max(-low, high))


def _levelling(stems: Stems, stem: Stem) -> float:
    """To the peak of the loudest recording, so that gains are relative to it, or else to PEAK."""
    recorded = [_peak(each.waveform) for each in stems.stems if each.recorded]
    aim = max((peak for peak in recorded if peak >= SILENCE), default=PEAK)
    peak = _peak(stem.waveform)
    return 1.0 if peak < SILENCE else min(aim / peak, MAX_BOOST)


def _amplified(stem: Stem, gain: float) -> Stem:
    if gain == 1:
        return stem
    return replace(stem, waveform=stem.waveform * gain, applied_gain=stem.applied_gain * gain)


def _all_amplified(stems: Stems, gain: float) -> Stems:
    return replace(stems, stems=tuple(_amplified(s, gain) for s in stems.stems), shared_gain=gain)


def _pan(waveform: Tensor, pan: float) -> Tensor:
    """Move one channel into the other at equal power, so that a hard pan loses nothing."""
    if not pan:
        return waveform
    moved, kept = math.sin(abs(pan) * math.pi / 2), math.cos(abs(pan) * math.pi / 2)
    matrix = [[1.0, moved], [0.0, kept]] if pan < 0 else [[kept, 0.0], [moved, 1.0]]
    return torch.tensor(matrix) @ waveform
