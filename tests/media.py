"""Readers for what Save Stems writes. WAVs are read by the standard library, not by the writer."""

import io
import json
import struct
import subprocess
from pathlib import Path
from shutil import which

import av
import numpy as np
import pytest

FAULTS = Path(__file__).with_name("faults")  # files as cameras, recorders and editors write them


def ffmpeg(*arguments, program="ffmpeg"):
    """Its standard output."""
    if not which(program):
        pytest.skip(f"no {program} on the path")
    command = [program, "-v", "error", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


def probe(path):
    """Each stream, as ffprobe describes it."""
    answer = ffmpeg("-count_frames", "-show_streams", "-of", "json", path, program="ffprobe")
    return json.loads(answer)["streams"]


def read_wav(path):
    """24-bit stereo samples at 48 kHz, as integers (2, samples)."""
    content, chunks, at = path.read_bytes(), {}, 12
    assert (content[:4], content[8:12]) == (b"RIFF", b"WAVE")
    while at < len(content):
        name, size = struct.unpack_from("<4sI", content, at)
        chunks[name] = content[at + 8 : at + 8 + size]
        at += 8 + size + size % 2
    _, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    assert (channels, rate, bits) == (2, 48_000, 24)
    octets = np.frombuffer(chunks[b"data"], np.uint8).reshape(-1, 3)
    return (np.pad(octets, ((0, 0), (1, 0))).view("<i4") >> 8).reshape(-1, 2).T


def read_render(manifest_path):
    """The manifest, its stems by name, and the mix."""
    manifest, folder = json.loads(manifest_path.read_text("utf-8")), manifest_path.parent
    stems = {stem["name"]: read_wav(folder / stem["file"]) for stem in manifest["stems"]}
    return manifest, stems, read_wav(folder / manifest["mix"])


def read_video(path):
    """Frames (count, height, width, 3), their rate, and the sound (2, samples)."""
    with av.open(path) as container:
        rate = container.streams.video[0].average_rate
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    with av.open(path) as container:
        sound = np.concatenate([frame.to_ndarray() for frame in container.decode(audio=0)], axis=1)
    return frames, rate, sound


def clip_file(size, frames, fps, codec="h264"):
    """A silent clip's bytes. Each frame is a lighter grey than the last, by 20."""
    file = io.BytesIO()
    with av.open(
        file, "w", format="mp4" if codec == "h264" else "mov" if codec == "prores" else "matroska"
    ) as container:
        stream = container.add_stream(codec, rate=fps)
        context = stream.codec_context
        context.width, context.height = size
        context.pix_fmt = {"h264": "yuv420p", "prores": "yuv422p10le"}.get(codec, "yuv444p")
        for number in range(frames):
            pixels = np.full((*size[::-1], 3), 20 * number % 256, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    return file.getvalue()
