"""ComfyUI's own audio VAE and text encoders with random weights, and a checkpoint and data."""

from itertools import cycle
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import comfy.sd
import torch
from comfy.ldm.audio.autoencoder import AudioOobleckVAE
from comfy.text_encoders import genmo
from torch import nn

from ..core.sonicweave.checkpoint import Checkpoint, Encoders, Framing, save_checkpoint
from ..core.sonicweave.config import Config
from ..core.sonicweave.dit import DiT
from ..core.sonicweave.prose import to_caption
from ..core.sonicweave.training.prepared import Encoding, Prepared, prepare
from ..core.sonicweave.training.settings import Settings
from ..core.sonicweave.training.sources import Source
from ..core.sonicweave.word_encoder import WordEncoder
from ..core.stems.audio import write_wav


def randomised(module: nn.Module) -> nn.Module:
    """Matrices that keep their input's level, and ones in the norms."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in module.named_parameters():
        if weight.ndim > 1:
            weight.data.uniform_(-1, 1, generator=generator).mul_(weight[0].numel() ** -0.5)
        else:
            weight.data.fill_(1 if name.endswith("weight") else 0)
    return module


def stable_audio_vae() -> Any:
    return comfy.sd.VAE(randomised(AudioOobleckVAE()).state_dict())


def t5_xxl(**sizes: int) -> Any:
    """With one layer. It is 4096 wide unless `sizes` change its config."""
    target = SimpleNamespace(params={}, clip=genmo.mochi_te(), tokenizer=genmo.MochiT5Tokenizer)
    options = {"dtype": torch.float32, "t5xxl_model_config": {"num_layers": 1, **sizes}}
    clip = comfy.sd.CLIP(target, model_options=options)
    randomised(clip.cond_stage_model)
    return clip


def write_random_checkpoint(
    path: Path, config: Config, encoders: Encoders, framing: Framing
) -> None:
    with torch.device("meta"):
        model = DiT(config).half()
    weights = randomised(model.to_empty(device="cpu")).state_dict()
    save_checkpoint(Checkpoint(config, framing, weights, encoders), path)


def prepared_noise(folder: Path, clips: int, settings: Settings) -> Prepared:
    """Random latents of 1 to 4 s, whose mean is near the starter corpus's, with short captions."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = [
        Source(folder / f"{n}.wav", to_caption(f'A man says "Take {n} is late" in the rain.'))
        for n in range(clips)
    ]
    for source in sources:
        write_wav(source.audio, torch.zeros(2, 480, dtype=torch.int32), "")
    config, lengths = settings.model, cycle(range(22, 87))
    words = WordEncoder(config.text_width, frozenset()).with_words_of(s.caption for s in sources)
    encoding = Encoding(
        Framing(), "noise", lambda _: torch.randn(next(lengths), config.channels), "", words.encode
    )
    return prepare(sources, encoding, folder, print, lambda each, _: each)
