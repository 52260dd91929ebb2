"""The video starter's parts, as the MODEL, CLIP, VAEs and upscaler that LTX's nodes expect.

Only the transformer goes to an accelerator. The rest is small enough for any CPU.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import comfy.model_patcher
import comfy.sd
import comfy.utils
import torch
from torch import Tensor, nn

from ...core.errors import StemweaveError
from ...core.miniature import limits, sound_codec
from ...core.miniature.checkpoint import TRANSFORMER
from ...core.miniature.picture_codec import PictureCodec
from ...core.miniature.sound_codec import SoundCodec
from ...core.miniature.text_encoder import encode_clauses
from ...core.miniature.vocabulary import Clause, parse
from ...core.scene.clip import AUDIO_TOKENS_PER_SECOND, FRAMES_PER_LATENT, PIXELS_PER_LATENT
from ...core.soundwich.plan import AUDIO_BINS, AUDIO_CHANNELS, VIDEO_CHANNELS
from ...core.stems.channels import to_stereo
from ...core.tensor_files import prefixed
from .model import LARGEST_CAPTURE, Model
from .quantising import as_int8
from .values import Conditioning
from .weightless_clip import WeightlessEncoder, weightless_clip

_ROTATION = 64  # of INT8 convrot: the largest power of four that divides every width
_CAPTURE = {"width": 128, "height": 64, "frames": 73}  # Stem Formation's size, for three seconds


def load_transformer(path: str, options: dict[str, Any], disable_dynamic: bool = False) -> Model:
    """Through the stock loader's code. The options are its own, and `int8`."""
    weights, metadata = comfy.utils.load_torch_file(path, return_metadata=True)
    weights = comfy.utils.state_dict_prefix_replace(weights, {TRANSFORMER: ""}, filter_keys=True)
    if options.get("int8"):
        weights = as_int8({name: weight.float() for name, weight in weights.items()}, _ROTATION)
    model = comfy.sd.load_diffusion_model_state_dict(
        prefixed(TRANSFORMER, weights), options, metadata, disable_dynamic
    )
    model.cached_patcher_init = (load_transformer, (path, options))
    model.set_attachments(LARGEST_CAPTURE, _CAPTURE)
    return model


class _ClauseEncoder(WeightlessEncoder):
    def encode_token_weights(self, clauses: Sequence[Clause]) -> tuple[Tensor, None]:
        return encode_clauses(clauses)[None], None


def _tokenize(text: str) -> Sequence[Clause]:
    limits.check_prompt(text)
    return parse(text).clauses


def clause_clip() -> Any:
    return weightless_clip(_tokenize, _ClauseEncoder())


def is_clause_clip(clip: Any) -> bool:
    return isinstance(getattr(clip, "cond_stage_model", None), _ClauseEncoder)


def encode_known_words(clip: Any, text: str) -> Conditioning:
    """For a scene that has been checked. Its negatives and the built-in recipes say more."""
    return clip.encode_from_tokens_scheduled(parse(text).clauses)


class PictureVAE:
    """What the stock LTX video nodes call. Frames are (count, height, width, 3)."""

    latent_channels = VIDEO_CHANNELS
    latent_dim = 3
    downscale_index_formula = (FRAMES_PER_LATENT, PIXELS_PER_LATENT, PIXELS_PER_LATENT)
    picture_height = limits.HEIGHT  # for Footage. At half of it, two lanterns would share a token.
    first_stage_model = SimpleNamespace(
        per_channel_statistics=SimpleNamespace(normalize=lambda x: x, un_normalize=lambda x: x)
    )

    def __init__(self, codec: PictureCodec) -> None:
        self._codec = codec

    def temporal_compression_decode(self) -> int:
        return FRAMES_PER_LATENT

    def spacial_compression_decode(self) -> int:
        return PIXELS_PER_LATENT

    def encode(self, frames: Tensor) -> Tensor:
        """As the stock VAE does, it drops what overhangs its grid."""
        count = (len(frames) - 1) // FRAMES_PER_LATENT * FRAMES_PER_LATENT + 1
        for axis in (1, 2):
            extra = frames.shape[axis] % PIXELS_PER_LATENT
            frames = frames.narrow(axis, extra // 2, frames.shape[axis] - extra)
        return self._codec.encode(frames[:count, :, :, :3].cpu().float().movedim(-1, 1))[None]

    def decode(self, latents: Tensor) -> Tensor:
        if latents.ndim != 5 or latents.shape[1] != VIDEO_CHANNELS:
            raise StemweaveError(f"The latent is {list(latents.shape)}, not an LTX video.")
        clips = [self._codec.decode(latent) for latent in latents.cpu().float()]
        return torch.stack(clips).movedim(2, -1)

    def decode_tiled(self, latents: Tensor, **_: Any) -> Tensor:
        return self.decode(latents)


class SoundVAE:
    """What the stock LTX audio nodes call. Waveforms are (clips, samples, channels)."""

    latent_channels = AUDIO_CHANNELS
    latent_dim = 2
    audio_sample_rate = 44_100  # what the stock wrapper takes a waveform to be
    first_stage_model = SimpleNamespace(
        output_sample_rate=sound_codec.RATE,
        latent_frequency_bins=AUDIO_BINS,
        num_of_latents_from_frames=lambda count, fps: round(count / fps * AUDIO_TOKENS_PER_SECOND),
    )

    def __init__(self, codec: SoundCodec) -> None:
        self._codec = codec

    def spacial_compression_encode(self) -> int:
        return self.audio_sample_rate // AUDIO_TOKENS_PER_SECOND

    def encode(self, waveforms: Tensor) -> Tensor:
        stereo = [to_stereo(each.T, self.audio_sample_rate, sound_codec.RATE) for each in waveforms]
        return self._codec.encode(torch.stack(stereo).mean(dim=1))

    def decode(self, latents: Tensor) -> Tensor:
        if latents.ndim != 4 or latents.shape[1::2] != (AUDIO_CHANNELS, AUDIO_BINS):
            raise StemweaveError(f"The latent is {list(latents.shape)}, not one lane of LTX audio.")
        return torch.stack([self._codec.decode(latent) for latent in latents.cpu()])[..., None]


class _Upscaler(nn.Module):
    def __init__(self, codec: PictureCodec) -> None:
        super().__init__()
        self._codec = codec

    def get_dtype(self) -> torch.dtype:
        return torch.float32

    def forward(self, latents: Tensor) -> Tensor:
        return torch.stack([self._codec.upscale(latent) for latent in latents])


def upscaler(codec: PictureCodec) -> Any:
    cpu = torch.device("cpu")
    return comfy.model_patcher.ModelPatcher(_Upscaler(codec), load_device=cpu, offload_device=cpu)
