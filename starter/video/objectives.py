"""What the video starter's two networks minimise."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from ...core.miniature import picture_codec, sound_codec
from ...core.miniature.sound_codec import SoundCodec
from .batches import Script, latents
from .painting import paint
from .soundtrack import SoundBank, glow
from .transformer import training_options

# Noise levels are logit-normal. Layout and timing are settled at the high ones.
_LOGIT_MEAN, _LOGIT_SPREAD = 1.6, 1.5
_PURE_NOISE = 0.05
# Shares of the clips. V2A is the last thing to be learnt, and only frozen pictures teach it well.
_FROZEN_PICTURE, _FROZEN_SOUND = 0.33, 0.15
_LIGHT_WEIGHT = 6  # the glow is what sound explains, and is faint beside the layout
_FIRST_FRAME_NOISE = 0.4  # the most, as a share of the others' level
_LATENT_ERROR = 0.6  # the most that the decoder learns to ignore
_PAINTED_EVERY = 19  # frames


@dataclass(frozen=True, eq=False)
class FlowMatching:
    """LTX's objective: from x = (1 − σ)·clean + σ·noise, predict the velocity noise − clean."""

    bank: SoundBank
    sound: SoundCodec

    def __call__(self, net: nn.Module, script: Script) -> dict[str, Tensor]:
        video, audio = latents(script, self.bank, self.sound)
        generator = Generator(video.device).manual_seed(script.seed)
        video_sigma, audio_sigma = _noise_levels(script, video, generator)
        video_noise = _noise(video, picture_codec.USED_CHANNELS, generator)
        audio_noise = _noise(audio, sound_codec.USED_CHANNELS, generator)

        per_token = video_sigma.expand_as(video[:, :1]) if script.gives_first_frame else video_sigma
        video_velocity, audio_velocity = net(
            [video.lerp(video_noise, video_sigma), audio.lerp(audio_noise, audio_sigma)],
            (per_token.flatten(1), audio_sigma.flatten(1)),
            script.context.to(video.device),
            frame_rate=float(script.clip.fps),
            transformer_options=training_options(net, script.has_picture),
        )
        video_error = (video_velocity - (video_noise - video)).square() * (video_sigma > 0)
        audio_error = (audio_velocity - (audio_noise - audio)).square() * (audio_sigma > 0)
        video_error[:, picture_codec.LIGHT] *= _LIGHT_WEIGHT
        video_loss, audio_loss = video_error.mean() * script.has_picture, audio_error.mean()
        return {"total": video_loss + audio_loss, "video": video_loss, "audio": audio_loss}


def _noise_levels(script: Script, video: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
    """For the video (B, 1, frames or 1, 1, 1), and for the audio (B, 1, 1, 1). Frozen is 0."""
    clips, device = len(video), video.device
    logit = _LOGIT_MEAN + _LOGIT_SPREAD * torch.randn(clips, generator=generator, device=device)
    pure, task, first = torch.rand(3, clips, generator=generator, device=device)
    sigma = torch.where(pure < _PURE_NOISE, 1.0, logit.sigmoid())
    video_sigma = (sigma * (task >= _FROZEN_PICTURE)).view(-1, 1, 1, 1, 1)
    audio_sigma = sigma * (task < 1 - _FROZEN_SOUND) if script.has_picture else sigma
    if script.gives_first_frame:  # clean in half of the clips
        video_sigma = video_sigma.repeat(1, 1, video.shape[2], 1, 1)
        video_sigma[:, 0, 0, 0, 0] *= _FIRST_FRAME_NOISE * (2 * first - 1).clamp(min=0)
    return video_sigma, audio_sigma.view(-1, 1, 1, 1)


def _noise(like: Tensor, channels: int, generator: Generator) -> Tensor:
    """In the channels that the codec uses."""
    noise = torch.randn(like.shape, generator=generator, device=like.device)
    noise[:, channels:] = 0
    return noise


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """From a slightly wrong latent, as a generated one is, paint the true frames."""

    bank: SoundBank

    def __call__(self, decoder: nn.Module, script: Script) -> dict[str, Tensor]:
        shots, clip = script.shots, script.clip
        lit = glow(script.tracks(self.bank), clip)
        latent = picture_codec.encode_coarse(paint(shots, lit, clip, picture_codec.POOL))
        generator = Generator(latent.device).manual_seed(script.seed)
        error = torch.rand(len(latent), 1, 1, 1, 1, generator=generator, device=latent.device)
        latent += _LATENT_ERROR * error * _noise(latent, picture_codec.USED_CHANNELS, generator)
        chosen = slice(script.seed % _PAINTED_EVERY, None, _PAINTED_EVERY)
        painted = decoder(picture_codec.unfolded(latent)[:, chosen].flatten(0, 1))
        wanted = paint(shots, lit, clip, frames=chosen).flatten(0, 1)
        return {"total": 100 * F.huber_loss(painted, wanted, delta=0.05)}
