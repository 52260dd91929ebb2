"""A still as the model must see it, so that all of it is in the delivered picture."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..scene.clip import Clip
from .footage import padded_to

_UNREMARKED = 0.01  # of a still's width or height


def on_canvas(still: Image.Image, clip: Clip) -> Tensor:
    """(1, height, width, 3): at the clip's size, in the centre of the model's larger canvas."""
    fitted = ImageOps.fit(still, (clip.width, clip.height), Image.Resampling.LANCZOS)
    frames = torch.from_numpy(np.array(fitted))[None] / 255
    return padded_to(replace(clip.padded(), frames=1), frames)


def crop_notices(still: Image.Image, clip: Clip) -> list[str]:
    wider = (still.width / still.height) / (clip.width / clip.height)
    lost = 1 - min(wider, 1 / wider)
    if lost < _UNREMARKED:
        return []
    return [
        f"The still is {still.width}×{still.height} and the scene {clip.width}×{clip.height}, so "
        f"{lost:.0%} of its {'width' if wider > 1 else 'height'} is cropped."
    ]
