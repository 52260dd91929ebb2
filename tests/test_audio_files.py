"""Ordinary audio files, read as FFmpeg reads them."""

import subprocess
import sys

import av
import numpy as np
import pytest
import torch
from scipy.io import wavfile

from stemweave.core.stems.activity import active_spans
from stemweave.core.stems.audio import read_audio, write_as_it_is
from stemweave.core.stems.channels import RATE, to_stereo
from stemweave.tests.host import posix_only
from stemweave.tests.media import FAULTS, ffmpeg

HALF = 0.5**0.5


def by_ffmpeg(path, *options):
    """(channels, samples) of its first channel, with its timestamps kept."""
    raw = ffmpeg(
        "-i",
        path,
        *options,
        "-af",
        "aresample=48000:async=1:first_pts=0,pan=mono|c0=c0",
        "-f",
        "f32le",
        "-",
    )
    return torch.from_numpy(np.frombuffer(raw, np.float32).copy())[None]


@pytest.mark.parametrize(
    ("layout", "channel", "left", "right"),
    [
        ("3.0", 2, HALF, HALF),
        ("quad", 2, HALF, 0),
        ("5.1", 3, HALF, HALF),
        ("5.1", 1, 0, 1),
    ],
)
def test_a_channel_goes_where_the_files_layout_says(tmp_path, layout, channel, left, right):
    samples = np.zeros((100, av.AudioLayout(layout).nb_channels), np.int16)
    samples[:, channel] = 2**14
    with av.open(str(tmp_path / "a.wav"), "w") as file:
        stream = file.add_stream("pcm_s16le", rate=RATE, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s16", layout)
        frame.sample_rate = RATE
        file.mux(stream.encode(frame) + stream.encode(None))
    found = 2 * read_audio(tmp_path / "a.wav", RATE).amax(dim=1)
    assert found.tolist() == pytest.approx([left, right], abs=1e-3)


@pytest.mark.parametrize("file", ["poly3_ch3.wav", "poly6_ch4.wav"])
def test_a_microphone_on_the_lfe_channel_is_centred(file):
    peak = np.abs(wavfile.read(FAULTS / file)[1]).max() / 2**15
    found = read_audio(FAULTS / file, RATE).abs().amax(dim=1) / peak
    assert found.tolist() == pytest.approx([HALF, HALF], abs=1e-3)


@pytest.mark.parametrize("channels", [3, 4, 6, 8, 10, 16])
def test_every_microphone_of_a_field_recorder_is_heard(tmp_path, channels):
    clicks = np.repeat(np.eye(channels, dtype=np.float32), 100, axis=0) / 2
    wavfile.write(tmp_path / "poly.wav", RATE, clicks)
    assert read_audio(tmp_path / "poly.wav", RATE).abs().amax(dim=0).min() > 0.2
    if channels <= 8:
        assert to_stereo(torch.from_numpy(clicks.T), RATE).abs().amax(dim=0).min() > 0.2


@pytest.mark.parametrize(
    "file",
    [
        *("two_tracks_second_default.mp4", "vid_audio_late.mp4", "gap.webm"),
        *("zeropad.mp3", "lyrics3.mp3", "cat_same.mp3"),
    ],
)
def test_the_default_track_sounds_when_ffmpeg_has_it_sound(file):
    ours, theirs = read_audio(FAULTS / file, RATE)[:1], by_ffmpeg(FAULTS / file)
    assert ours.shape[1] == pytest.approx(theirs.shape[1], abs=0.05 * RATE)
    spans = [np.ravel(active_spans(each, RATE)) for each in (ours, theirs)]
    assert spans[0] == pytest.approx(spans[1], abs=0.05)
    pitches = [int(torch.fft.rfft(each[0], 5 * RATE).abs().argmax()) / 5 for each in (ours, theirs)]
    assert pitches[0] == pytest.approx(pitches[1], abs=2)


def test_files_joined_end_to_end_may_change_their_rate_and_channels(tmp_path):
    parts = [
        ffmpeg("-f", "lavfi", "-i", f"sine={hertz}:r={rate}:d=1", "-ac", channels, "-f", "mp3", "-")
        for hertz, rate, channels in [(440, 44_100, 1), (880, 22_050, 2)]
    ]
    (tmp_path / "both.mp3").write_bytes(b"".join(parts))
    sound = read_audio(tmp_path / "both.mp3", RATE)[0]
    halves = [sound[start : start + RATE // 2] for start in (RATE // 4, 5 * RATE // 4)]
    assert [2 * int(torch.fft.rfft(half).abs().argmax()) for half in halves] == [440, 880]


def test_a_tag_that_is_not_utf_8_does_not_matter(tmp_path):
    wav = ffmpeg(
        "-f", "lavfi", "-i", "sine=d=0.5:r=48000", "-metadata", "title=cafe", "-f", "wav", "-"
    )
    (tmp_path / "a.wav").write_bytes(wav.replace(b"cafe", "café".encode("latin-1")))
    assert read_audio(tmp_path / "a.wav", RATE).shape == (2, RATE // 2)


@pytest.mark.parametrize("channels", [1, 2, 6])
def test_24_bits_are_saved_as_they_are(tmp_path, channels):
    samples = torch.randint(-(2**23), 2**23, (channels, 1000))
    write_as_it_is(tmp_path / "a.wav", samples / 2**23, 44_100)
    rate, saved = wavfile.read(tmp_path / "a.wav")
    assert (rate, (saved.reshape(1000, -1).T >> 8).tolist()) == (44_100, samples.tolist())


PEAK_MEMORY = """
import resource, sys
from pathlib import Path
from stemweave.tests.host import import_host
import_host(Path(sys.argv[1]))
from stemweave.cli.uploads import Uploads
from stemweave.core.scene.reading import parse_scene
from stemweave.nodes.host.material import read_recordings

def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

scene, before = parse_scene("sources: [{name: a, prompt: a, recording: long.wav}]"), peak()
Uploads(Path(sys.argv[1], "input"), False).of(scene)
print(read_recordings(scene, {}).recordings["a"].shape[1], peak() - before)
"""


@posix_only
def test_two_hours_cost_a_ten_second_scene_under_200_mb(tmp_path):
    (tmp_path / "input").mkdir()
    path = tmp_path / "input/long.wav"
    header = ffmpeg("-f", "lavfi", "-i", "sine=d=1:r=48000", "-f", "wav", "-")  # of no set length
    with path.open("wb") as file:
        file.write(header)
        file.truncate(120 * 60 * RATE * 2)
    command = [sys.executable, "-P", "-c", PEAK_MEMORY, tmp_path]
    samples, grown = subprocess.run(command, capture_output=True, check=True).stdout.split()[-2:]
    assert (int(samples), int(grown) < 200e6) == (10 * RATE, True)
