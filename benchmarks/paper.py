"""SonicWeave at the paper's size on random weights: a guided step through the nodes, to sound."""

import time
from pathlib import Path
from typing import Any

import folder_paths
from comfy_extras.nodes_audio import EmptyLatentAudio, VAEDecodeAudio
from comfy_extras.nodes_custom_sampler import KSamplerSelect, RandomNoise, SamplerCustomAdvanced

from ..core.sonicweave.checkpoint import Encoders, Framing
from ..core.sonicweave.config import Config
from ..nodes.captions import CaptionEncode
from ..nodes.host import folders
from ..nodes.sound import APGGuider, CPEMoEDiTLoader, SoundSigmas
from .sound_parts import stable_audio_vae, t5_xxl, write_random_checkpoint


def measure() -> dict[str, Any]:
    folders.register()
    path = Path(folder_paths.get_folder_paths(folders.CHECKPOINTS)[0], "paper.safetensors")
    write_random_checkpoint(path, Config(), Encoders(), Framing())
    model = CPEMoEDiTLoader.execute(path.name)[0]
    texts = CaptionEncode.execute(t5_xxl(), 'A guide says "Stay behind the rail." by a waterfall.')
    sampling = (
        RandomNoise.execute(42)[0],
        APGGuider.execute(model, *texts.args)[0],
        KSamplerSelect.execute("euler")[0],
        SoundSigmas.execute(1)[0],
        EmptyLatentAudio.execute(11.9, 1)[0],
    )
    began = time.perf_counter()
    latent = SamplerCustomAdvanced.execute(*sampling)[0]
    seconds = time.perf_counter() - began
    audio = VAEDecodeAudio.execute(stable_audio_vae(), latent)[0]
    return {
        "parameters": sum(weight.numel() for weight in model.model.parameters()),
        "text": list(texts[0][0][0].shape),
        "latent": list(latent["samples"].shape),
        "audio": list(audio["waveform"].shape),
        "sample_rate": audio["sample_rate"],
        "finite": bool(audio["waveform"].isfinite().all()),
        "step_seconds": round(seconds, 1),
    }
