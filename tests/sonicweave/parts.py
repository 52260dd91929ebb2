"""A tiny model, a tiny corpus, and the stock nodes that sample them."""

import re

import numpy as np
import torch
from comfy_extras.nodes_custom_sampler import KSamplerSelect, RandomNoise, SamplerCustomAdvanced
from scipy.io import wavfile

from stemweave.benchmarks.sound_parts import randomised
from stemweave.core.sonicweave.config import Config
from stemweave.core.sonicweave.dit import Conditions, DiT
from stemweave.nodes.sound import SoundSigmas

SIZES = {"text_width": 16, "width": 32, "heads": 2, "blocks": 3, "hidden": 24}
TINY = Config(**SIZES, channels=64, condition_width=8, routed_blocks=2)
CONTROLS = {
    "paper": {},
    "dense": {"routed_blocks": 0},
    "token": {"router": "token"},
    "fixed gate": {"fixed_gate": 0.5},
    "chunks of 8": {"chunk": 8},
    "paced": {"paced_text": True},
}
EULER = KSamplerSelect.execute("euler")[0]


def tiny_model(**changes):
    return randomised(DiT(TINY.model_copy(update=changes)))


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def conditions(clips, tokens, **more):
    text, mask = random(clips, tokens, TINY.text_width, seed=1), torch.ones(clips, tokens).bool()
    places = 2.0 * torch.arange(tokens).expand(clips, -1)
    return Conditions(text, mask, torch.full([clips], 1.5), places, **more)


def tone(hertz, seconds, rate=22_050):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype("f")


def write_corpus(folder, clips=6):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(clips):
        wavfile.write(folder / f"{number}.wav", 22_050, tone(220 * (number + 1), 0.4 + number / 10))
        caption = ['A man says "one two"', "A bell rings", "Soft piano music"][number % 3]
        (folder / f"{number}.txt").write_text(caption)
    return folder


def sample(guider, latent, steps=4, seed=1, sampler=EULER):
    noise, sigmas = RandomNoise.execute(seed)[0], SoundSigmas.execute(steps)[0]
    return SamplerCustomAdvanced.execute(noise, guider, sampler, sigmas, latent)[0]


def spoken_words(encoder):
    return sorted(key[1:-1] for key in encoder.vocabulary if re.fullmatch(r'"[\w\']+"', key))
