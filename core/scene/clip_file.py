"""A video file's length, rate and shape, from its own timestamps. This needs no torch."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import IO, Any

import av
from av.container import InputContainer

from ..errors import StemweaveError

ClipFile = bytes | Path

MAX_SECONDS = 20  # the span for which LTX's positions are scaled
MAX_FRAMES = 1200
NO_PICTURE = "the clip has no picture that can be read"
_FALLBACK_RATE = 25
_JITTER = 0.3  # of a frame
_ONLY_THIS_FILE = {"protocol_whitelist": "none"}  # a playlist may name other files, or hosts
# Before version 19, PyAV refuses a file for a tag that is not UTF-8, unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


def open_media(file: IO[bytes]) -> InputContainer:
    """Given an open file, FFmpeg does not take a name with a colon for a protocol."""
    return av.open(file, "r", options=_ONLY_THIS_FILE, **_ANY_TAGS)


@contextmanager
def opened(clip: ClipFile) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with ExitStack() as stack:
        with _reading():
            file = (
                io.BytesIO(clip)
                if isinstance(clip, bytes)
                else stack.enter_context(clip.open("rb"))
            )
            container = stack.enter_context(open_media(file))
        container.flags &= ~av.container.Flags.gen_pts.value  # its guesses are out of order
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise StemweaveError(NO_PICTURE)
        yield container, stream


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, av.FFmpegError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StemweaveError(f"the clip cannot be read: {reason}") from None


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    with _reading():
        yield from (packet for packet in container.demux(stream) if packet.size)


@dataclass(frozen=True)
class Timing:
    """When each packet is shown, in ticks from the first picture. One before 0 is only decoded."""

    starts: list[int]  # in the file's order
    end: int
    tick: Fraction  # in seconds
    fps: Fraction

    @property
    def seconds(self) -> float:
        return float(self.end * self.tick)

    @property
    def frames(self) -> int:
        return max(round(self.end * self.tick * self.fps), 1)


def timing(clip: ClipFile) -> Timing:
    with opened(clip) as (container, stream):
        rate = _fraction(stream.guessed_rate or stream.average_rate or Fraction(_FALLBACK_RATE))
        tick = _fraction(stream.time_base)
        found = [(p.pts, p.dts, p.duration or 0, p.is_discard) for p in packets(container, stream)]
    if not found:
        raise StemweaveError(NO_PICTURE)
    starts, decodings, durations, hidden = zip(*found, strict=True)
    if None in starts:
        steady = [round(number / rate / tick) for number in range(len(found))]
        starts = _in_shown_order(clip, steady if None in decodings else decodings)

    shown = sorted(
        (start, duration)
        for start, duration, is_hidden in zip(starts, durations, hidden, strict=True)
        if not is_hidden or all(hidden)
    )
    (first, _), (last, held) = shown[0], shown[-1]
    gaps = [later - earlier for (earlier, _), (later, _) in pairwise(shown) if later > earlier]
    usual_gap = median_low(gaps) if gaps else round(1 / rate / tick)
    end = last - first + max(held, usual_gap, 1)
    if abs(usual_gap * tick * rate - 1) > _JITTER:  # FFmpeg names a multiple of a rate that varies
        rate = (len(shown) / (end * tick)).limit_denominator(1001)
    return Timing([start - first for start in starts], end, tick, rate)


def _fraction(value: Any) -> Fraction:
    """Later versions of PyAV have a type of their own."""
    return Fraction(value.numerator, value.denominator)


def _in_shown_order(clip: ClipFile, times: Sequence[int]) -> tuple[int, ...]:
    """For a file that does not say when a packet is shown, such as an AVI. The decoder knows."""
    with opened(clip) as (container, stream), _reading():
        order = []
        for number, packet in enumerate(packets(container, stream)):
            packet.pts = number
            order += [frame.pts for frame in stream.decode(packet)]
        order += [frame.pts for frame in stream.decode(None)]
    undecoded = sorted(set(range(len(times))) - set(order))
    by_packet = dict(zip([*undecoded, *order], sorted(times), strict=False))
    return tuple(by_packet.get(number, time) for number, time in enumerate(times))


def check_length(seconds: float, frames: int = 0) -> None:
    if seconds > MAX_SECONDS + 0.05 or frames > MAX_FRAMES:
        raise StemweaveError(
            f"The clip is {seconds:.1f} s long. One run takes up to {MAX_SECONDS} s and "
            f"{MAX_FRAMES:,} frames, so cut it into shots."
        )


def sides(stream: av.VideoStream) -> tuple[float, float]:
    """Width and height in square pixels, before the picture is turned."""
    context = stream.codec_context
    return context.width * float(stream.sample_aspect_ratio or 1), context.height


def decoded(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    stream.codec_context.thread_type = "AUTO"
    with _reading():
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):  # a player passes over a bad packet too
                yield from stream.decode(packet)


def upright_aspect(clip: ClipFile) -> float:
    with opened(clip) as (container, stream):
        width, height = sides(stream)
        if (first := next(decoded(container, stream), None)) is None:
            raise StemweaveError(NO_PICTURE)
        return height / width if round(first.rotation / 90) % 2 else width / height
