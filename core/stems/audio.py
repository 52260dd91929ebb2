"""Audio files, through PyAV."""

from pathlib import Path

import av
import numpy as np
import torch
from av.container import OutputContainer
from torch import Tensor

from ..errors import StemweaveError
from .stems import RATE, to_stereo

FULL_SCALE = 2**23  # of 24-bit PCM
LONGEST_MINUTES = 120  # a small compressed file can hold days of silence
ONLY_THIS_FILE = {"protocol_whitelist": "none"}  # a playlist may name other files, or hosts


def quantise(waveform: Tensor) -> Tensor:
    return (waveform * FULL_SCALE).round_().clamp_(-FULL_SCALE, FULL_SCALE - 1).int()


def read_audio(path: Path, rate: int, minutes: int = LONGEST_MINUTES) -> Tensor:
    """The first audio stream of any file that FFmpeg reads, as (2, samples) at `rate`."""
    try:
        # Given an open file, FFmpeg does not take a name with a colon for a protocol.
        with path.open("rb") as file, av.open(file, "r", options=ONLY_THIS_FILE) as container:
            if not container.streams.audio:
                raise StemweaveError("the file has no audio")
            to_float, frames, seconds = av.AudioResampler(format="flt"), [], 0.0
            for raw in container.decode(audio=0):
                frames += to_float.resample(raw)
                if (seconds := seconds + raw.samples / raw.sample_rate) > 60 * minutes:
                    raise StemweaveError(f"it is longer than {minutes} minutes. Cut it shorter.")
    except StemweaveError:
        raise
    except (OSError, ValueError, av.FFmpegError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StemweaveError(f"cannot be read as audio: {reason}") from None
    if not frames:
        raise StemweaveError("the file has no audio")
    samples = torch.from_numpy(np.concatenate([frame.to_ndarray()[0] for frame in frames]))
    if not samples.isfinite().all():
        raise StemweaveError("the audio has non-finite samples")
    waveform = samples.view(-1, frames[0].layout.nb_channels).T
    return to_stereo(waveform, frames[0].sample_rate, rate)


def interleaved(pcm: Tensor) -> Tensor:
    """24-bit samples (2, samples) as FFmpeg's s32 holds them."""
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
