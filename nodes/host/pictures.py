"""The user's own still or clip, from ComfyUI's values and files into a LATENT."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from comfy_api.latest import Types
from torch import Tensor

from ...core.errors import StemweaveError
from ...core.scene.clip import PIXELS_PER_LATENT
from ...core.scene.clip_file import ClipFile, check_length, opened
from ...core.scene.picture_files import open_still
from ...core.scene.scene import Scene
from ...core.stems.stills import crop_notices, on_canvas
from . import folders
from .material import MATERIAL, frozen, material_of
from .values import (
    Latent,
    pair,
    scene_video,
)

# A still is held as in Lightricks' two-stage workflow: compressed, and at first loosely.
_STILL_CRF = 18
FORMATION_STILL, INTEGRATION_STILL = 0.7, 1.0


def with_still(latent: Latent, scene: Scene, vae: Any, strength: float) -> Latent:
    """With the scene's picture.image as its first frame, at whichever stage's size it has."""
    from comfy_extras.nodes_lt import preprocess

    if not scene.picture.image:
        return latent
    if vae is None:
        raise StemweaveError("The scene has a picture.image. Connect vae, which encodes it.")
    video = scene_video(latent["samples"], scene, guided=True).clone()
    still = open_still(folders.in_input(scene.picture.image))
    image = preprocess(on_canvas(still, scene.clip)[0], _STILL_CRF).movedim(2, 0)[None]
    image = F.interpolate(
        image, [PIXELS_PER_LATENT * side for side in video.shape[3:]], mode="area"
    )
    first = vae.encode(image.movedim(1, 3))
    if first.shape != video[:, :, :1].shape:
        raise StemweaveError("vae is not the LTX video VAE.")
    video[:, :, :1] = first

    samples = pair(video, latent["samples"].unbind()[1])
    video_mask, audio_mask = frozen(latent, scene, ())["noise_mask"].unbind()
    video_mask[:, :, :1] = 1 - strength
    own, cropped = material_of(latent), crop_notices(still, scene.clip)
    own = replace(own, warnings=tuple(dict.fromkeys([*own.warnings, *cropped])))
    return latent | {"samples": samples, "noise_mask": pair(video_mask, audio_mask), MATERIAL: own}


def footage_of(video: Any) -> ClipFile:
    """A VIDEO's own file, unless it is trimmed or cropped, or was never one."""
    if not any(video.get_active_trim_window()):
        source = video.get_stream_source()
        file = source.getvalue() if isinstance(source, io.BytesIO) else Path(source)
        with opened(file) as (_, stream):
            size = stream.codec_context.width, stream.codec_context.height
        if sorted(size) == sorted(video.get_dimensions()):
            return file
    check_length(video.get_duration())
    video.save_to(changed := io.BytesIO(), format=Types.VideoContainer.MP4)
    return changed.getvalue()


def encode_frames(vae: Any, frames: Tensor, scene: Scene) -> Tensor:
    video = vae.encode(frames)
    seen = replace(scene.clip.padded(), height=frames.shape[1], width=frames.shape[2])
    if video.shape[2:] != seen.latent_shape:
        raise StemweaveError("vae is not the LTX video VAE.")
    return video
