"""Video files, through PyAV: an MP4 for review, and a ProRes MOV with a track per stem."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import av
import torch
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from torch import Tensor

from .audio import add_audio, encode_audio, interleaved
from .timecode import Timecode

_BT709 = 1  # FFmpeg's code for these primaries, this transfer and this matrix alike
_UNSPECIFIED, _BT2020 = 2, 9
_PLAYS: Any = av.stream.Disposition.default.value  # without it, only the first track would
_PRORES_PRIMARIES, _PRORES_TRANSFERS = {1, 5, 6, 9, 11, 12}, {1, 16, 18}
_PRORES_422_HQ = "3"
FOR_REVIEW = {"crf": "16"}
FOR_SCRUBBING = {"crf": "23", "preset": "ultrafast", "g": "12"}


@dataclass(frozen=True)
class Colours:
    """A picture's colour tags, in FFmpeg's codes. Untagged, players would guess from the size."""

    primaries: int = _BT709
    transfer: int = _BT709

    @classmethod
    def of(cls, stream: av.VideoStream) -> "Colours":
        tags = stream.codec_context.color_primaries, stream.codec_context.color_trc
        return cls(*(_BT709 if tag in (0, _UNSPECIFIED) else tag for tag in tags))

    @property
    def matrix(self) -> int:
        return _BT2020 if self.primaries == _BT2020 else _BT709

    @property
    def prores_filter(self) -> str:
        """ProRes repeats the tags in each frame, where 0 leaves one to the container."""
        primaries = self.primaries if self.primaries in _PRORES_PRIMARIES else 0
        transfer = self.transfer if self.transfer in _PRORES_TRANSFERS else 0
        tags = f"color_primaries={primaries}:color_trc={transfer}:colorspace={self.matrix}"
        return f"prores_metadata={tags}"


@contextmanager
def new_video(path: Path, format: str, start: Timecode) -> Iterator[OutputContainer]:
    """Write the sound first. The muxer holds it back, and interleaves it with the picture."""
    options = {"max_interleave_delta": "0"}
    with av.open(f"file:{path}", "w", format, container_options=options) as video:
        video.metadata["timecode"] = start.label
        yield video


def as_frames(images: Tensor, deep: bool = False) -> Iterator[av.VideoFrame]:
    """Images (count, height, width, 3) from 0 to 1, in 8 bits or else 16."""
    top, dtype, format = (65_535, torch.uint16, "rgb48le") if deep else (255, torch.uint8, "rgb24")
    for image in images:
        pixels = (image.float() * top).nan_to_num_().round_().clamp_(0, top).cpu().to(dtype)
        yield av.VideoFrame.from_ndarray(pixels.numpy(), format=format)


def write_mp4(
    path: Path,
    frames: Iterator[av.VideoFrame],
    start: Timecode,
    mix: Tensor | None,
    options: dict[str, str] = FOR_REVIEW,
) -> None:
    """H.264, with the mix as AAC."""
    with new_video(path, "mp4", start) as container:
        packets = _picture(container, "h264", options, "yuv420p", frames, start, Colours())
        if mix is not None:
            encode_audio(container, add_audio(container, "aac"), mix, "fltp")
        for packet in packets:
            container.mux(packet)


def write_prores(
    path: Path,
    frames: Iterator[av.VideoFrame],
    start: Timecode,
    tracks: Mapping[str, Tensor],
    colours: Colours,
) -> None:
    """ProRes 422 HQ, with a named track for each set of 24-bit samples."""
    with new_video(path, "mov", start) as container:
        options = {"profile": _PRORES_422_HQ}
        packets = _picture(container, "prores_aw", options, "yuv422p10le", frames, start, colours)
        streams = [add_audio(container, "pcm_s24le") for _ in tracks]
        for stream, name in zip(streams, tracks, strict=True):
            stream.metadata.update(title=name, handler_name=name)  # editors read one or the other
            stream.disposition = _PLAYS
        for stream, pcm in zip(streams, tracks.values(), strict=True):
            encode_audio(container, stream, interleaved(pcm), "s32")
        tagger = BitStreamFilterContext(colours.prores_filter, container.streams.video[0])
        for packet in packets:
            for tagged in tagger.filter(packet):
                tagged.stream = container.streams.video[0]
                container.mux(tagged)


def _picture(
    container: OutputContainer,
    codec: str,
    options: dict[str, str],
    pixels: str,
    frames: Iterator[av.VideoFrame],
    start: Timecode,
    colours: Colours,
) -> Iterable[av.Packet]:
    """Adds the stream now. Its packets are encoded as they are asked for."""
    stream, first = container.add_stream(codec, rate=start.fps, options=dict(options)), next(frames)
    assert isinstance(stream, av.VideoStream)
    context = stream.codec_context
    context.width, context.height, context.pix_fmt = first.width, first.height, pixels
    context.color_primaries, context.color_trc = colours.primaries, colours.transfer
    context.colorspace = colours.matrix
    context.color_range, context.thread_type = ColorRange.MPEG, "AUTO"
    converter = VideoReformatter()

    def packets() -> Iterator[av.Packet]:
        for number, source in enumerate(chain([first], frames)):
            frame = converter.reformat(
                source,
                format=pixels,
                dst_colorspace=colours.matrix,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts, frame.time_base = number, 1 / start.fps
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()
