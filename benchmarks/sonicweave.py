"""SonicWeave: a guided step at the paper's size beside a baseline, a starter clip, and training."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import folder_paths
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from comfy_extras.nodes_audio import VAEDecodeAudio
from comfy_extras.nodes_custom_sampler import KSamplerSelect, RandomNoise, SamplerCustomAdvanced
from torch import Tensor

from ..cli.workflows import inputs_of, shipped
from ..core.guidance import APG
from ..core.sonicweave.checkpoint import Encoders, Framing
from ..core.sonicweave.config import Config
from ..core.sonicweave.dit import Conditions, DiT
from ..core.sonicweave.moe import MixtureOfExperts, Routing
from ..core.sonicweave.prose import to_caption
from ..core.sonicweave.sampling import eta_for
from ..core.sonicweave.training.batches import Problems
from ..core.sonicweave.training.objective import losses
from ..core.sonicweave.training.settings import PRESETS
from ..core.training.trainer import Trainer
from ..nodes.captions import CaptionEncode
from ..nodes.host import folders
from ..nodes.sound import APGGuider, CPEMoEDiTLoader, SoundSigmas
from ..nodes.sound_latents import EmptySoundLatent
from .sound_parts import prepared_noise, t5_xxl, write_random_checkpoint
from .timing import best_of

PADDED_TOKENS = 200  # the paper's longest caption
CAPTIONS = {
    "usual": 'A calm guide says "Stay behind the rail, the rocks are wet." by a loud waterfall.',
    "long": "A crowd murmurs in a hall. " * 5
    + 'A man says "'
    + "Please take your seats now. " * 6
    + '"',
}
_NOISE = RandomNoise.execute(42)[0]


def _sampled(guider: Any, sigmas: Tensor, latent: dict[str, Any]) -> dict[str, Any]:
    euler = KSamplerSelect.execute("euler")[0]
    return SamplerCustomAdvanced.execute(_NOISE, guider, euler, sigmas, latent)[0]


def _every_expert(layer: MixtureOfExperts, audio: Tensor, _: Tensor, routing: Routing) -> Tensor:
    shares = torch.zeros_like(routing.probabilities).scatter(-1, routing.chosen, routing.weights)
    shares = shares.repeat_interleave(routing.chunk, dim=1)[:, : audio.shape[1]]
    outputs = torch.stack([expert(audio) for expert in layer.experts], dim=-1)
    return (outputs * shares[:, :, None]).sum(dim=-1)


def baseline_step(dit: DiT, text: Tensor, noise: Tensor, eta: float) -> Tensor:
    """From pure noise to the guided prediction: two padded passes, every expert on every frame."""
    padded, x = F.pad(text, (0, 0, 0, PADDED_TOKENS - text.shape[1])), noise.mT
    real, zero = padded.any(dim=-1), torch.zeros(1)
    with (
        patch.object(MixtureOfExperts, "_dispatch", _every_expert),
        patch.object(dit, "unpadded", return_value=None),
    ):
        masks = real, torch.zeros_like(real)
        clean = [x + dit(x, zero, Conditions(padded, mask, zero)).velocity for mask in masks]
    return APG(eta=eta).for_run()(*clean).mT


def compare(model: Any, clip: Any, caption: str, seconds: float) -> dict[str, Any]:
    """Our step goes through the nodes and ComfyUI's sampler. The baseline calls the network."""
    texts, latent = (
        CaptionEncode.execute(clip, caption).args,
        EmptySoundLatent.execute(model, seconds)[0],
    )
    guider, text = APGGuider.execute(model, *texts)[0], texts[0][0][0]
    steps: list[Callable[[], Tensor]] = [
        lambda: _sampled(guider, SoundSigmas.execute(1)[0], latent)["samples"],
        partial(
            baseline_step,
            model.model.diffusion_model.dit,
            text,
            _NOISE.generate_noise(latent),
            eta_for(to_caption(caption)),
        ),
    ]
    ours, baseline = (step() for step in steps)
    rounds = [[best_of(1, step) for step in steps] for _ in range(2)]
    quick, slow = map(min, zip(*rounds, strict=True))
    return {
        "tokens": text.shape[1],
        "frames": ours.shape[-1],
        "seconds": round(quick, 2),
        "baseline_seconds": round(slow, 2),
        "times_faster": round(slow / quick, 2),
        "relative_difference": float(f"{(ours - baseline).norm() / baseline.norm():.1e}"),
    }


def _paper() -> dict[str, Any]:
    path = Path(folder_paths.get_folder_paths(folders.CHECKPOINTS)[0], "paper.safetensors")
    write_random_checkpoint(path, Config(), Encoders(), Framing())
    model, clip = CPEMoEDiTLoader.execute(path.name)[0], t5_xxl()
    figures = {name: compare(model, clip, caption, 11.88) for name, caption in CAPTIONS.items()}
    return {"parameters": sum(weight.numel() for weight in model.model.parameters()), **figures}


def _starter_clip() -> None:
    """From loading the model to sound, with the shipped workflow's steps."""
    model, clip, vae = CPEMoEDiTLoader.execute("starter").args
    guider = APGGuider.execute(model, *CaptionEncode.execute(clip, "A bell rings.").args)[0]
    sigmas = SoundSigmas.execute(**inputs_of(shipped("text_to_audio"), "StemweaveSoundSigmas"))[0]
    VAEDecodeAudio.execute(vae, _sampled(guider, sigmas, EmptySoundLatent.execute(model, 5)[0]))


def _training_clips_per_second() -> float:
    settings, steps = PRESETS["starter"], 10
    data = prepared_noise(Path(folder_paths.base_path, "data"), 400, settings)
    with torch.inference_mode(False), torch.enable_grad():
        objective = partial(losses, settings=settings, device=torch.device("cpu"))
        trainer = Trainer(DiT(settings.model), objective, settings, Accelerator(cpu=True))
        problems = Problems(data, settings, 0, 1)

        def epoch() -> None:
            for step in range(steps):
                trainer.step(problems[step])

        return steps * problems.batch_size / best_of(2, epoch)


def measure() -> dict[str, Any]:
    folders.register()
    return {
        "starter_5_s_clip_seconds": round(best_of(2, _starter_clip), 2),
        "starter_training_clips_per_second": round(_training_clips_per_second()),
        "paper_step": _paper(),
    }
