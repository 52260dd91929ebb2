"""A user's video file: its frames for the model, and its own packets for delivery."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError
from ..scene.clip import Clip
from .audio import ONLY_THIS_FILE, add_audio, encode_audio
from .timecode import Timecode
from .video import new_video

MAX_SECONDS = 20  # the span for which LTX's positions are scaled
MAX_FRAMES = 1200
_WORKING_PIXELS = 768 * 448
_CONTAINERS = {"mp4": "mp4", "mkv": "matroska", "mov": "mov"}  # by suffix
_USUAL = dict.fromkeys(["h264", "hevc", "av1", "vp9", "mpeg4"], "mp4") | {"prores": "mov"}


@contextmanager
def _opened(footage: bytes) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    try:
        with av.open(io.BytesIO(footage), "r", options=ONLY_THIS_FILE) as container:
            if not container.streams.video:
                raise StemweaveError("the clip has no picture")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise StemweaveError(f"the clip cannot be read: {error.strerror}") from None


def _suffix(stream: av.VideoStream) -> str:
    """Of a container that can hold this picture as it is."""
    codec = stream.codec_context.codec.canonical_name
    if codec in _USUAL:
        return _USUAL[codec]
    for suffix in ("mkv", "mov"):
        with av.open(io.BytesIO(), "w", format=_CONTAINERS[suffix]) as container:
            if codec in container.supported_codecs:
                return suffix
    raise StemweaveError(f"A {codec} picture cannot be saved with sound. Convert the clip to MP4.")


def _sides(stream: av.VideoStream) -> tuple[float, float]:
    """In square pixels."""
    context = stream.codec_context
    return context.width * float(stream.sample_aspect_ratio or 1), context.height


def check_length(seconds: float, frames: int = 0) -> None:
    if seconds > MAX_SECONDS + 0.05 or frames > MAX_FRAMES:
        raise StemweaveError(
            f"The clip is {seconds:.1f} s long. One run takes up to {MAX_SECONDS} s and "
            f"{MAX_FRAMES:,} frames, so cut it into shots."
        )


def _timed(
    container: av.container.InputContainer, stream: av.VideoStream, fps: Fraction
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each frame, with its time from the first."""
    origin = None
    for number, frame in enumerate(container.decode(stream)):
        time = float(number / fps) if frame.time is None else frame.time
        origin = time if origin is None else origin
        yield time - origin, frame


def _working_size(aspect: float, height: int | None) -> tuple[int, int]:
    """At the given height, or else at the area of the paper's picture."""
    tall = height or math.sqrt(_WORKING_PIXELS / aspect)
    return max(4 * round(tall * aspect / 4), 32), max(4 * round(tall / 4), 32)


def read_footage(footage: bytes, height: int | None = None) -> tuple[Clip, Tensor]:
    """The clip at the model's working size, and the frames that the model sees, padded.

    Those are of Stem Formation's half size. A model that names its own `height` sees all of it.
    """
    shrink = 1 if height else 2
    with _opened(footage) as (container, stream):
        _suffix(stream)  # refused now, and not after sampling
        rate = stream.guessed_rate or stream.average_rate or 25
        fps = Fraction(rate.numerator, rate.denominator)
        sides = _sides(stream)
        width, height = _working_size(sides[0] / sides[1], height)
        images, times, end = [], list[float](), 0.0
        for time, frame in _timed(container, stream, fps):
            times.append(time)
            end = time + 1 / float(fps)
            check_length(end, round(end * fps))
            pixels = frame.to_ndarray(
                width=width // shrink, height=height // shrink, format="rgb24"
            )
            images.append(np.rot90(pixels, round(frame.rotation / 90)))
    if not images:
        raise StemweaveError("the clip has no picture")
    clip = Clip(shrink * images[0].shape[1], shrink * images[0].shape[0], round(end * fps), fps)
    canvas = clip.padded() if shrink == 1 else clip.padded().halved()
    # By time, so that a variable rate does not move a cue. The last frame fills the padding.
    shown = np.searchsorted(times, (np.arange(canvas.frames) + 0.5) / float(fps)) - 1
    frames = torch.from_numpy(np.stack(images)[shown]).permute(0, 3, 1, 2) / 255
    across, down = canvas.width - frames.shape[3], canvas.height - frames.shape[2]
    edges = (across // 2, across - across // 2, down // 2, down - down // 2)
    return clip, F.pad(frames, edges, "replicate").permute(0, 2, 3, 1)


def upright_frames(
    footage: bytes, clip: Clip, longest: float = math.inf
) -> Iterator[av.VideoFrame]:
    """One for each of the clip's frames, by time, with square pixels and no side over `longest`."""
    with _opened(footage) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        sides = _sides(stream)
        width, height = (2 * math.ceil(side * min(longest / max(sides), 1) / 2) for side in sides)
        timed = _timed(container, stream, clip.fps)
        (_, shown), following = next(timed), next(timed, None)
        for number in range(clip.frames):
            while following and following[0] < (number + 0.5) / clip.fps:
                shown, following = following[1], next(timed, None)
            # Planar, since FFmpeg takes a short cut to packed RGB that darkens it.
            pixels = shown.to_ndarray(width=width, height=height, format="gbrp16le")
            upright = np.ascontiguousarray(np.rot90(pixels, round(shown.rotation / 90)), np.uint16)
            yield av.VideoFrame.from_ndarray(upright, format="gbrp16le")


def write_with_sound(footage: bytes, folder: Path, start: Timecode, waveform: Tensor) -> str:
    """Copy the picture without encoding it again, beside new sound. Returns the file's name."""
    with _opened(footage) as (source, stream):
        suffix = _suffix(stream)
        path = folder / f"video.{suffix}"
        with new_video(path, _CONTAINERS[suffix], start) as container:
            video = container.add_stream_from_template(stream, opaque=True)
            video.metadata.pop("timecode", None)  # it would win over the render's
            encode_audio(container, add_audio(container, "aac"), waveform, "fltp")
            origin = stream.start_time or 0
            for packet in source.demux(stream):
                if packet.size:
                    packet.pts = None if packet.pts is None else packet.pts - origin
                    packet.dts = None if packet.dts is None else packet.dts - origin
                    packet.stream = video
                    container.mux(packet)
    return path.name
