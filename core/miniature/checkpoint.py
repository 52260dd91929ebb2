"""The video starter's file. ComfyUI's stock loader reads the transformer, and ignores the rest."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor

from ..sonicweave.codec import MelCodec
from ..tensor_files import Format, prefixed, tensors_in
from .picture_codec import PictureCodec
from .sound_codec import SoundCodec

FORMAT = Format(
    "stemweave.video_starter",
    1,
    "video starter",
    "`stemweave.starter.video`",
    "Install the pack again.",
)
TRANSFORMER = "model.diffusion_model."


def save_miniature(
    path: Path,
    config: Mapping[str, Any],
    transformer: Mapping[str, Tensor],
    picture: PictureCodec,
    sound: SoundCodec,
) -> None:
    networks = prefixed(TRANSFORMER, transformer)
    networks |= prefixed("picture.", picture.state_dict())
    tensors = {name: weight.half() for name, weight in networks.items()}
    tensors |= prefixed("sound.", asdict(sound.mel))
    FORMAT.write(path, tensors, {"config": json.dumps({"transformer": config})})


def load_codecs(path: Path) -> tuple[PictureCodec, SoundCodec]:
    picture = PictureCodec().requires_grad_(False)
    with FORMAT.opened(path) as file:
        picture.load_state_dict(tensors_in(file, "picture."))
        return picture, SoundCodec(MelCodec(**tensors_in(file, "sound.")))
