"""Fit the sound codec, then train the picture decoder and the transformer. Each can be resumed."""

import os
from pathlib import Path

import comfy.model_management
import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from ...core.miniature.checkpoint import load_codecs, save_miniature
from ...core.miniature.picture_codec import PictureCodec
from ...core.miniature.sound_codec import SoundCodec
from ...core.training.settings import OptimizerSettings
from ...core.training.trainer import Trainer, new_accelerator
from .. import VIDEO_WEIGHTS
from .batches import Script, Scripts
from .objectives import FlowMatching, Reconstruction
from .soundtrack import SoundBank, mixed
from .transformer import CONFIG, new_transformer
from .world import chorus

_VARIANTS = 64  # waveforms of each kind of sound
_FITTING_BATCHES, _FITTING_TOKENS = 60, 2000
_SAVE_EVERY = 500
_MOST_WORKERS = 6


def train(folder: Path, steps: int, chorus_steps: int, decoder_steps: int, tokens: int) -> Path:
    """Gives the file that the loader reads. `tokens` is the size of a batch."""
    comfy.model_management.in_training = True  # the host's fused kernels have no gradients
    torch.set_float32_matmul_precision("high")
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    accelerator = new_accelerator()
    device, file = accelerator.device, folder / VIDEO_WEIGHTS.name
    bank, net = SoundBank(_VARIANTS, seed=0, device=device), new_transformer()
    if not file.exists():
        save_miniature(file, CONFIG, net.state_dict(), PictureCodec(), _fitted_sound_codec(bank))
    picture, sound = load_codecs(file)

    settings = OptimizerSettings(steps=decoder_steps, learning_rate=3e-3, ema_decay=0.99)
    trainer = Trainer(PictureCodec(), Reconstruction(bank), settings, accelerator)
    _run(trainer, Scripts("decoder", tokens), decoder_steps, folder / "decoder.state")
    picture.load_state_dict(trainer.average)

    settings = OptimizerSettings(steps=steps, optimizer="muon", learning_rate=3e-3, ema_decay=0.995)
    objective = FlowMatching(bank, SoundCodec(sound.mel.to(device)))
    trainer = Trainer(net, objective, settings, accelerator)
    _run(trainer, Scripts("transformer", tokens), steps, folder / "transformer.state")

    # The last steps go on from those weights and that momentum, under a schedule of their own.
    settings = OptimizerSettings(
        steps=chorus_steps, optimizer="muon", learning_rate=1.2e-3, ema_decay=0.97, ema_after=0
    )
    trainer = Trainer(net, objective, settings, accelerator)
    trainer.load(folder / "transformer.state")
    trainer.history.clear()
    _run(trainer, Scripts("chorus", tokens, chorus), chorus_steps, folder / "chorus.state")
    save_miniature(file, CONFIG, trainer.average, picture, sound)
    return file


def _fitted_sound_codec(bank: SoundBank) -> SoundCodec:
    series = Scripts("sound codec", _FITTING_TOKENS)
    scripts = (series[number] for number in range(_FITTING_BATCHES))
    return SoundCodec.fit(wave for each in scripts for wave in mixed(each.shots, each.tracks(bank)))


def _run(trainer: Trainer[Script], scripts: Scripts, steps: int, state: Path) -> None:
    if state.exists():
        trainer.load(state)
    workers = min((os.cpu_count() or 1) // 3, _MOST_WORKERS)
    loader = DataLoader(scripts, None, sampler=range(trainer.steps, steps), num_workers=workers)
    bar = tqdm(loader, f"Training the {state.stem}", steps, initial=trainer.steps)
    for script in bar:
        trainer.step([script])
        bar.set_postfix(loss=f"{trainer.history[-1][0]:.3f}", refresh=False)
        if trainer.steps % _SAVE_EVERY == 0 or trainer.steps == steps:
            trainer.save(state, {})
