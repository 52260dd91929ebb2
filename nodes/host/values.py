"""ComfyUI's LATENT, AUDIO and CONDITIONING values, to and from ours."""

import math
from typing import Any

import comfy.model_management
import comfy.nested_tensor
import comfy.utils
import torch
import torch.nn.functional as F
from torch import Tensor

from ...core.errors import StemweaveError
from ...core.scene.clip import Clip
from ...core.scene.scene import Scene
from ...core.soundwich.plan import AUDIO_BINS, AUDIO_CHANNELS, VIDEO_CHANNELS
from ...core.stems.channels import RATE

Audio = dict[str, Any]
Conditioning = list[Any]
Latent = dict[str, Any]

_USE_EMPTY = "Start from Empty Scene Latent, with the same scene."


def pair(video: Tensor, audio: Tensor) -> Any:
    return comfy.nested_tensor.NestedTensor((video, audio))


def empty_pair(clip: Clip, lanes: int) -> Any:
    device = comfy.model_management.intermediate_device()
    return pair(
        torch.zeros(1, VIDEO_CHANNELS, *clip.latent_shape, device=device),
        torch.zeros(1, AUDIO_CHANNELS * lanes, clip.audio_tokens, AUDIO_BINS, device=device),
    )


def scene_video(samples: Any, scene: Scene, guided: bool) -> Tensor:
    """The video of a latent. Guides add frames after the scene's."""
    if not samples.is_nested:
        raise StemweaveError(
            f"The latent holds only {_sole_content(samples)}, and stems "
            "need video and audio together. Use Empty Scene Latent, or join the two with Concat "
            "AV Latent."
        )
    video = samples.unbind()[0]
    if video.ndim != 5 or video.shape[:2] != (1, VIDEO_CHANNELS):
        raise StemweaveError(
            f"The video latent is {list(video.shape)}, not a batch of one LTX clip. {_USE_EMPTY}"
        )
    frames = scene.clip.padded().latent_shape[0]
    misfit = f"The video latent has {video.shape[2]} frames, but the scene needs {frames}."
    if video.shape[2] < frames:
        raise StemweaveError(f"{misfit} {_USE_EMPTY}")
    if video.shape[2] > frames and not guided:
        raise StemweaveError(
            f"{misfit} Crop any guides that `positive` does not carry, or start from Empty Scene "
            "Latent."
        )
    return video


def _sole_content(samples: Tensor) -> str:
    if samples.ndim == 5:
        return "video"
    return "audio" if samples.ndim == 3 or samples.shape[-1] == AUDIO_BINS else "one tensor"


def scene_audio(samples: Any, scene: Scene, lanes: int) -> Tensor:
    """The audio of a latent, which must hold at least `lanes` of the scene's lanes."""
    audio = samples.unbind()[-1] if samples.is_nested else samples
    if audio.ndim != 4 or len(audio) != 1 or audio.shape[3] != AUDIO_BINS:
        raise StemweaveError(
            f"The latent is {list(audio.shape)}, not a batch of one with LTX audio. {_USE_EMPTY}"
        )
    if audio.shape[1] not in {AUDIO_CHANNELS * n for n in (lanes, len(scene.sources) + 1)}:
        raise StemweaveError(
            f"The latent has {audio.shape[1] / AUDIO_CHANNELS:g} audio lanes, but the scene has "
            f"{scene.lanes}. {_USE_EMPTY}"
        )
    tokens = scene.clip.padded().audio_tokens
    if abs(audio.shape[2] - tokens) > 1:  # ComfyUI's own nodes round the length either way
        raise StemweaveError(
            f"The latent has {audio.shape[2]} audio tokens, but the scene needs {tokens}. "
            + _USE_EMPTY
        )
    return audio


def noise_masks(mask: Any, video: Tensor, audio: Tensor) -> tuple[Tensor, Tensor]:
    """A latent's noise mask at the full shapes of its video and its audio."""
    given = mask.unbind() if mask.is_nested else [mask, torch.ones_like(audio)]
    video_mask, audio_mask = (
        part if part.shape == like.shape else comfy.utils.reshape_mask(part, like.shape)
        for part, like in zip(given, (video, audio), strict=True)
    )
    return video_mask, audio_mask


def at_frame_rate(conditioning: Conditioning, clip: Clip) -> Conditioning:
    return with_options(conditioning, {"frame_rate": float(clip.fps)})


def with_options(conditioning: Conditioning, more: dict[str, Any]) -> Conditioning:
    return [[text, options | more] for text, options in conditioning]


def audio_rate(vae: Any) -> int:
    """The rate that an LTX audio VAE decodes to, which is not the one it encodes from."""
    rate = getattr(vae.first_stage_model, "output_sample_rate", None)
    if rate is None or vae.latent_channels != AUDIO_CHANNELS:
        raise StemweaveError(
            "audio_vae is not an LTX audio VAE. Load ltx-2.5-audio-vae-bf16.safetensors."
        )
    return int(rate)


def decode_lane(vae: Any, lane: Tensor, clip: Clip) -> Tensor:
    """One lane (8, T, 16) as a waveform (channels, samples) that lasts at least as the clip does.

    T tokens decode to (4T − 3) × 10 ms. What that lacks is filled with the end, mirrored.
    """
    waveform = vae.decode(lane[None])[0].T
    missing = math.ceil(clip.seconds * audio_rate(vae)) - waveform.shape[1]
    return F.pad(waveform, (0, max(min(missing, waveform.shape[1] - 1), 0)), "reflect")


def waveforms(audio: Audio) -> Tensor:
    """(clips, channels, samples). Some packs leave out the first axes."""
    waveform = audio["waveform"]
    if not 1 <= waveform.ndim <= 3 or not waveform.numel():
        raise StemweaveError(
            f"the AUDIO is {list(waveform.shape)}, not clips, channels and samples"
        )
    return waveform[(None,) * (3 - waveform.ndim)]


def to_audio(waveform: Tensor) -> Audio:
    return {"waveform": waveform[None], "sample_rate": RATE}
