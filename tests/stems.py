"""Stems made of tones, and the mixer and Save Stems as plain functions."""

import json
import math

import numpy as np
import torch

from stemweave.core.stems.channels import RATE
from stemweave.core.stems.stems import Stems
from stemweave.nodes.host import folders
from stemweave.nodes.mixer import StemMixer
from stemweave.nodes.stems import SaveStems


def tone(hertz=440, rate=RATE, seconds=1.0, level=0.5):
    return (
        level
        * torch.sin(2 * math.pi * hertz * torch.arange(int(rate * seconds)).double() / rate).float()
    )


def stems_of(scene=None, /, **waveforms):
    stems = Stems(scene=scene)
    for name, waveform in waveforms.items():
        stems = stems.add(name, waveform.expand(2, -1), RATE)
    return stems


def mixed(stems, overrides=None, **inputs):
    return StemMixer.execute(stems, overrides=json.dumps(overrides or {}), **inputs)


def save(stems, folder="stemweave", **options):
    (file,) = SaveStems.execute(stems, folder, **options).ui["manifest"]
    return folders.output() / file.subfolder / file.filename


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def bursts(*spans, seconds=1.0, level=0.5):
    """A tone that sounds only in these spans."""
    times = torch.arange(int(seconds * RATE)) / RATE
    sounding = sum((times >= start) & (times < end) for start, end in spans)
    return tone(seconds=seconds, level=level) * sounding
