"""Audio files, through PyAV."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import torch
import torch.nn.functional as F
from av.container import InputContainer, OutputContainer
from torch import Tensor

from ..errors import StemweaveError
from ..scene.clip_file import open_media
from .channels import RATE, Resampler, downmix, fit

FULL_SCALE = 2**23  # of 24-bit PCM
LONGEST_MINUTES = 120  # a small compressed file can hold days of silence
_JITTER = 0.03  # seconds by which a timestamp may be late without a gap


def quantise(waveform: Tensor) -> Tensor:
    return (waveform * FULL_SCALE).round_().clamp_(-FULL_SCALE, FULL_SCALE - 1).int()


def read_audio(path: Path, rate: int, seconds: float | None = None) -> Tensor:
    """The default audio stream of any file that FFmpeg reads, as (2, samples) at `rate`.

    With `seconds`, no more than about that much is decoded.
    """
    try:
        with path.open("rb") as file, open_media(file) as container:
            waveform = _joined(_timed_frames(container, seconds), rate)
    except StemweaveError:
        raise
    except (OSError, ValueError, av.FFmpegError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StemweaveError(f"cannot be read as audio: {reason}") from None
    if not waveform.shape[1]:
        raise StemweaveError("the file has no audio")
    if not waveform.isfinite().all():
        raise StemweaveError("the audio has non-finite samples")
    return waveform


def _timed_frames(
    container: InputContainer, seconds: float | None
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame, with the seconds of silence that its timestamp puts before it."""
    stream = container.streams.best("audio")
    if not isinstance(stream, av.AudioStream):
        return
    origin, now = (container.start_time or 0) / av.time_base, 0.0
    for packet in container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:  # tags and padding, which FFmpeg passes over too
            continue
        for frame in frames:
            late = 0.0 if frame.time is None else frame.time - origin - now
            gap = late if late > _JITTER else 0.0
            if seconds is not None and now + gap > seconds:
                yield max(seconds - now, 0), frame
                return
            now += gap + frame.samples / frame.sample_rate
            if now > 60 * LONGEST_MINUTES:
                raise StemweaveError(f"it is longer than {LONGEST_MINUTES} minutes. Cut it.")
            yield gap, frame


def _joined(timed: Iterator[tuple[float, av.AudioFrame]], rate: int) -> Tensor:
    """Files that were joined end to end may change their form part of the way through."""
    parts = [torch.zeros(2, 0)]
    for (_, layout, own_rate), run in groupby(timed, _form):
        to_float, resampler = av.AudioResampler(format="flt"), Resampler(own_rate, rate)
        matrix, samples = downmix(layout), 0
        for gap, frame in run:
            frame.pts = None
            values = np.concatenate([each.to_ndarray()[0] for each in to_float.resample(frame)])
            stereo = matrix @ torch.from_numpy(values).view(-1, matrix.shape[1]).T
            stereo = F.pad(stereo, (round(gap * own_rate), 0))
            resampler.add(stereo)
            samples += stereo.shape[1]
        parts.append(fit(resampler.finish(), max(round(samples * rate / own_rate), 1)))
    return torch.cat(parts, dim=1)


def _form(timed: tuple[float, av.AudioFrame]) -> tuple[str, str, int]:
    _, frame = timed
    return frame.format.name, frame.layout.name, frame.sample_rate


def interleaved(pcm: Tensor) -> Tensor:
    """24-bit samples (channels, samples) as FFmpeg's s32 holds them."""
    return (pcm * 256).T.reshape(1, -1)


def write_wav(path: Path, pcm: Tensor, title: str, first_sample: int = 0) -> None:
    """Broadcast WAV from 24-bit samples (2, samples). `first_sample` counts from midnight."""
    with av.open(f"file:{path}", "w", "wav", container_options={"write_bext": "1"}) as container:
        container.metadata.update(
            title=title,
            description=title.encode("ascii", "replace").decode(),  # the chunk allows no more
            originator="Stemweave",
            time_reference=str(first_sample),
            coding_history=f"A=PCM,F={RATE},W=24,M=stereo\r\n",
        )
        encode_audio(container, add_audio(container, "pcm_s24le"), interleaved(pcm), "s32")


def write_as_it_is(path: Path, waveform: Tensor, rate: int) -> None:
    """A 24-bit WAV of (channels, samples), at its own rate."""
    layout = av.AudioLayout(f"{len(waveform)}c").name
    with av.open(f"file:{path}", "w", "wav") as container:
        stream = container.add_stream("pcm_s24le", rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(interleaved(quantise(waveform)).numpy(), "s32", layout)
        frame.sample_rate = rate
        container.mux(stream.encode(frame) + stream.encode(None))


def add_audio(container: OutputContainer, codec: str) -> av.AudioStream:
    stream = container.add_stream(codec, rate=RATE, layout="stereo")
    assert isinstance(stream, av.AudioStream)
    stream.codec_context.bit_rate = 256_000  # where the codec has a choice
    return stream


def encode_audio(
    container: OutputContainer, stream: av.AudioStream, samples: Tensor, format: str
) -> None:
    """A second at a time, so that a video file can interleave it."""
    for second, part in enumerate(samples.split(2 * RATE // len(samples), dim=1)):
        frame = av.AudioFrame.from_ndarray(part.contiguous().numpy(), format, "stereo")
        frame.sample_rate, frame.pts = RATE, second * RATE
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))
