"""A user's video file: its frames for the model, and its own packets for delivery."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import torch
import torch.nn.functional as F
from av.video.reformatter import ColorRange
from torch import Tensor

from ..errors import StemweaveError
from ..scene.clip import Clip, working_size
from ..scene.clip_file import NO_PICTURE, ClipFile, check_length, decoded, opened, sides, timing
from .channels import RATE
from .remux import picture_only, write_with_sound
from .timecode import DEFAULT_START, parse_timecode
from .video import Colours


@dataclass(frozen=True, eq=False)
class Footage:
    file: bytes  # the picture alone, as it will be delivered
    clip: Clip  # at the model's working size
    frames: Tensor  # as the model sees them, padded


def _at_steady_rate(frames: Iterator[av.VideoFrame], clip: Clip) -> Iterator[av.VideoFrame]:
    """The frame on show in the middle of each of the clip's, so a varying rate moves no cue."""
    shown, following = next(frames, None), next(frames, None)
    if shown is None:
        raise StemweaveError(NO_PICTURE)
    for number in range(clip.frames):
        while following and (following.time or 0) < (number + 0.5) / clip.fps:
            shown, following = following, next(frames, None)
        yield shown


def _upright(frame: av.VideoFrame, width: int, height: int, format: str) -> np.ndarray:
    """`width` and `height` are those before it is turned."""
    # PyAV 16 heeds the frame's own matrix and range only when it is asked to change them.
    converted = frame.reformat(
        width, height, format, src_color_range=frame.color_range, dst_color_range=ColorRange.JPEG
    )
    return np.rot90(converted.to_ndarray(), round(frame.rotation / 90))


def read_footage(original: ClipFile, height: int | None = None) -> Footage:
    """The frames are of Stem Formation's half size. A model that names its `height` sees it all."""
    times, shrink = timing(original), 1 if height else 2
    check_length(times.seconds, times.frames)
    file = _deliverable(original)
    with opened(file) as (container, stream):
        across, down = sides(stream)
        clip = Clip(*working_size(across / down, height), times.frames, times.fps)
        size = clip.width // shrink, clip.height // shrink
        steady = _at_steady_rate(decoded(container, stream), clip)
        images = np.stack([_upright(frame, *size, "rgb24") for frame in steady])
    clip = Clip(shrink * images.shape[2], shrink * images.shape[1], clip.frames, clip.fps)
    canvas = clip.padded() if shrink == 1 else clip.padded().halved()
    return Footage(file, clip, padded_to(canvas, torch.from_numpy(images) / 255))


def padded_to(canvas: Clip, frames: Tensor) -> Tensor:
    """(frames, height, width, 3) in the canvas's centre. Edges and the last frame fill the rest."""
    count, height, width, _ = frames.shape
    across, down = canvas.width - width, canvas.height - height
    edges = (across // 2, across - across // 2, down // 2, down - down // 2)
    planes = F.pad(frames.movedim(3, 0), (*edges, 0, canvas.frames - count), "replicate")
    return planes.movedim(0, 3)


def _deliverable(original: ClipFile) -> bytes:
    """Its delivery is tried now, so that it cannot fail after sampling."""
    try:
        file = picture_only(original)
        start = parse_timecode(DEFAULT_START, timing(file).fps)
        with tempfile.TemporaryDirectory() as folder:
            write_with_sound(file, Path(folder), start, torch.zeros(2, RATE // 10))
    except av.FFmpegError as error:
        raise StemweaveError(
            f"The clip cannot be saved with new sound ({error.strerror}). Convert it to MP4."
        ) from None
    return file


def colours_of(footage: bytes) -> Colours:
    with opened(footage) as (_, stream):
        return Colours.of(stream)


def upright_frames(
    footage: bytes, clip: Clip, longest: float = math.inf
) -> Iterator[av.VideoFrame]:
    """One for each of the clip's frames, by time, with square pixels and no side over `longest`."""
    with opened(picture_only(footage)) as (container, stream):
        scale = min(longest / max(sides(stream)), 1)
        width, height = (2 * math.ceil(side * scale / 2) for side in sides(stream))
        for frame in _at_steady_rate(decoded(container, stream), clip):
            # Planar, since FFmpeg takes a short cut to packed RGB that darkens it.
            pixels = np.ascontiguousarray(_upright(frame, width, height, "gbrp16le"), np.uint16)
            yield av.VideoFrame.from_ndarray(pixels, format="gbrp16le")
