"""Copying a clip's picture packet for packet, as `ffmpeg -c copy` does, and nothing else of it."""

import io
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

import av
from av.container import OutputContainer
from torch import Tensor

from ..errors import StemweaveError
from ..scene.clip_file import ClipFile, Timing, opened, packets, timing
from .audio import add_audio, encode_audio
from .timecode import Timecode
from .video import new_video

_CONTAINERS = {"mp4": "mp4", "mkv": "matroska", "mov": "mov"}  # by suffix
_USUAL = dict.fromkeys(["h264", "hevc", "av1", "vp9", "mpeg4"], "mp4") | {"prores": "mov"}
_KEPT_TAGS = {"hvc1", "apco", "apcs", "apcn", "apch", "ap4h", "ap4x"}  # Apple's players read them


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


def _add_copy(container: OutputContainer, stream: av.VideoStream, times: Timing) -> av.VideoStream:
    copy = container.add_stream_from_template(stream, opaque=True)
    copy.metadata.clear()
    copy.time_base = stream.time_base
    copy.codec_context.framerate = times.fps  # or the timecode would count the codec's ticks
    if stream.codec_context.codec_tag in _KEPT_TAGS:
        copy.codec_context.codec_tag = stream.codec_context.codec_tag
    if stream.sample_aspect_ratio:
        copy.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio
    return copy


def _retimed(source: Iterator[av.Packet], times: Timing, copy: av.VideoStream) -> list[av.Packet]:
    """A muxer needs decoding times that rise, and that never follow the showing. Phones break both.

    So the nth packet is decoded when the nth is shown, less the longest wait of any.
    """
    rising = list(accumulate(sorted(times.starts), lambda before, at: max(at, before + 1)))
    wait = max(at - start for at, start in zip(rising, times.starts, strict=True))
    ends = dict(pairwise([*sorted(set(times.starts)), times.end]))
    copied = list(source)
    for packet, start, at in zip(copied, times.starts, rising, strict=True):
        packet.pts, packet.dts, packet.duration = start, at - wait, max(ends[start] - start, 1)
        packet.stream = copy
    return copied


def picture_only(clip: ClipFile) -> bytes:
    """The clip without its sound, its location or any other tag, in its delivery's container."""
    times, file = timing(clip), io.BytesIO()
    with opened(clip) as (source, stream):
        options = {"fflags": "bitexact"}  # the same picture always gives the same bytes
        with av.open(file, "w", _CONTAINERS[_suffix(stream)], container_options=options) as out:
            out.mux(_retimed(packets(source, stream), times, _add_copy(out, stream, times)))
    return file.getvalue()


def write_with_sound(clip: ClipFile, folder: Path, start: Timecode, waveform: Tensor) -> str:
    """The picture beside new sound. Returns the file's name."""
    times = timing(clip)
    with opened(clip) as (source, stream):
        suffix = _suffix(stream)
        path = folder / f"video.{suffix}"
        with new_video(path, _CONTAINERS[suffix], start) as container:
            copy = _add_copy(container, stream, times)
            encode_audio(container, add_audio(container, "aac"), waveform, "fltp")
            container.mux(_retimed(packets(source, stream), times, copy))
    return path.name
