"""The user's own recordings and clips."""

import io
import json
from fractions import Fraction

import av
import nodes as host_nodes
import numpy as np
import pytest
import torch
from comfy_api.latest import InputImpl
from scipy.io import wavfile

from stemweave.core.errors import StemweaveError
from stemweave.core.soundwich.gates import gate, token_times
from stemweave.core.soundwich.recordings import recordings
from stemweave.core.stems.footage import read_footage
from stemweave.core.stems.material import as_heard
from stemweave.core.stems.remux import write_with_sound
from stemweave.core.stems.timecode import parse_timecode
from stemweave.nodes.host import folders
from stemweave.nodes.host.material import material_of
from stemweave.nodes.host.pictures import footage_of
from stemweave.nodes.material import Footage
from stemweave.nodes.mixer import StemMixer
from stemweave.nodes.scene import EmptySceneLatent, SceneNode
from stemweave.nodes.stems import DecodeStems
from stemweave.tests.graph import small_scene
from stemweave.tests.media import clip_file
from stemweave.tests.rehearsal.stand_ins import AUDIO_VAE, VIDEO_VAE
from stemweave.tests.sonicweave.parts import tone

VOICE = {
    "name": "voice",
    "prompt": "speaks",
    "windows": [[0.2, 0.8]],
    "recording": "voices\\take 1.wav",
}
RAIN = {"name": "rain", "prompt": "rain"}


@pytest.fixture
def vae(models):
    return host_nodes.VAELoader().load_vae(AUDIO_VAE)[0]


def record(seconds=0.5, rate=48_000, channels=1):
    path = folders.in_input("voices/take 1.wav")
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate, np.tile(tone(440, seconds, rate) / channels, (channels, 1)).T)


@pytest.mark.parametrize(("rate", "channels"), [(22_050, 1), (44_100, 2), (48_000, 6)])
def test_a_recording_keeps_its_pitch_and_place_and_is_not_levelled(vae, rate, channels):
    record(0.5, rate, channels)
    scene = small_scene(sources=[RAIN, VOICE])
    latent = EmptySceneLatent.execute(scene, vae)[0]
    audio, mask = latent["samples"].unbind()[1], latent["noise_mask"].unbind()[1]
    assert [bool(lane.any()) for lane in audio.split(8, dim=1)] == [False, True, False]
    assert [float(lane.mean()) for lane in mask.split(8, dim=1)] == [1, 0, 1]

    stems = DecodeStems.execute(latent, vae, scene)[0]
    voice = stems.named("voice").waveform
    assert voice.shape == (2, 48_000)
    assert not voice[:, :9600].any() and not voice[:, 33_600:].any()
    assert int(torch.fft.rfft(voice[0]).abs().argmax()) == 440
    mixed = StemMixer.execute(stems, overrides='{"rain": {"mute": true}}')[0]
    assert torch.equal(mixed.named("voice").waveform, voice)
    assert list(recordings(scene, scene.method.capture, True)) == [None]


def test_the_lane_that_the_model_hears_is_in_time_with_the_recording(vae):
    record(0.3)

    def lane(start):
        scene = small_scene(picture={"frames": 75}, sources=[VOICE | {"windows": [[start, 3]]}])
        return EmptySceneLatent.execute(scene, vae, room_tone=False)[0]["samples"].unbind()[1][0]

    early, late = lane(1), lane(2)
    torch.testing.assert_close(late[:, 45:65], early[:, 20:40], atol=1e-2, rtol=1e-2)
    first_change = int((early - late).abs().amax(dim=(0, 2)).gt(1e-2).nonzero()[0])
    assert first_change == pytest.approx(25, abs=1)


def test_an_audio_input_is_a_recording_too_and_an_overrun_is_named(vae):
    scene, sound = small_scene(sources=[RAIN]), torch.rand(1, 2, 60_000)
    audio = {"recording0": {"waveform": sound, "sample_rate": 48_000}}
    output = EmptySceneLatent.execute(scene, vae, recordings=audio, recording_names="rain")
    assert torch.equal(material_of(output[0]).recordings["rain"], sound[0, :, :48_000])
    assert "outlasts the scene" in output.ui["text"][0]
    with pytest.raises(StemweaveError, match="recording_names"):
        EmptySceneLatent.execute(scene, vae, recordings=audio)


def test_the_model_hears_a_faded_copy_over_faint_noise():
    track = torch.nn.functional.pad(torch.ones(2, 4800), (4800, 4800))
    assert as_heard(track, False).diff().abs().max() < 0.003
    assert 1e-4 < as_heard(track, True)[:, :4800].std() < 1e-3
    assert track.max() == track[0, 4800] == 1


def test_a_recording_replaced_under_its_name_is_read_again():
    for text in (json.dumps({"sources": [VOICE]}), None):
        record(0.5)
        before = SceneNode.fingerprint_inputs(text)
        assert SceneNode.fingerprint_inputs(text) == before
        record(0.4)
        assert SceneNode.fingerprint_inputs(text) != before


@pytest.mark.parametrize(
    ("file", "message"), [("../secret.wav", "outside"), ("none.wav", "No such file")]
)
def test_a_recording_that_cannot_be_read_is_named(vae, file, message):
    with pytest.raises(StemweaveError, match=f"source 'voice', recording: .*{message}"):
        EmptySceneLatent.execute(small_scene(sources=[VOICE | {"recording": file}]), vae)


def packets(file):
    with av.open(file) as container:
        return [(bytes(p), p.pts * p.time_base) for p in container.demux(video=0) if p.size]


@pytest.mark.parametrize(
    ("codec", "size", "fps", "name"),
    [
        ("h264", (160, 90), Fraction(24000, 1001), "video.mp4"),
        ("prores", (90, 160), Fraction(16), "video.mov"),
        ("ffv1", (101, 75), Fraction(50), "video.mkv"),
    ],
)
def test_a_clip_of_any_size_and_rate_is_delivered_packet_for_packet(
    tmp_path, codec, size, fps, name
):
    footage = clip_file(size, 12, fps, codec)
    read = read_footage(footage)
    clip, frames = read.clip, read.frames
    assert (clip.frames, clip.fps) == (12, fps)
    assert clip.width / clip.height == pytest.approx(size[0] / size[1], rel=0.01)
    canvas = clip.padded().halved()
    assert frames.shape == (17, canvas.height, canvas.width, 3)
    assert (frames.mean(dim=(1, 2, 3)) * 255 / 20).round().tolist() == [*range(12), *[11] * 5]
    start = parse_timecode("0:00:00:00", clip.fps)
    assert write_with_sound(footage, tmp_path, start, torch.zeros(2, clip.samples(48_000))) == name
    delivered, original = packets(tmp_path / name), packets(io.BytesIO(footage))
    assert [data for data, _ in delivered] == [data for data, _ in original]
    assert [float(t) for _, t in delivered] == pytest.approx(
        [float(t) for _, t in original], abs=1e-3
    )


def test_a_long_clip_is_refused_and_a_trimmed_one_is_taken_as_trimmed():
    long = clip_file((32, 32), 42, Fraction(2))
    with pytest.raises(StemweaveError, match=r"21\.0 s long. One run takes up to 20 s"):
        read_footage(footage_of(InputImpl.VideoFromFile(io.BytesIO(long))))
    trimmed = InputImpl.VideoFromFile(io.BytesIO(long), start_time=1, duration=3)
    assert read_footage(footage_of(trimmed)).clip.frames == 6
    with pytest.raises(StemweaveError, match="cannot be read"):
        read_footage(b"not a clip")


def test_a_cue_keeps_its_time_in_a_16_fps_clip(models, vae):
    record(0.3)
    video = InputImpl.VideoFromFile(io.BytesIO(clip_file((64, 64), 81, Fraction(16))))
    cued = small_scene(picture={"prompt": "a"}, sources=[VOICE | {"windows": "4.5-5"}])
    scene, picture, _ = Footage.execute(
        video, host_nodes.VAELoader().load_vae(VIDEO_VAE)[0], cued
    ).args
    assert (scene.clip.fps, scene.clip.frames, scene.sources[0].windows) == (16, 81, ((4.5, 5),))
    open_at = gate(
        scene.sources[0].windows, token_times(scene.clip.audio_tokens, scene.clip.seconds), 0
    )
    assert int(open_at.argmax()) / 25 == pytest.approx(4.5, abs=0.04)

    latent = EmptySceneLatent.execute(scene, vae, picture)[0]
    assert DecodeStems.check_lazy_status(latent, frames=None) == []  # the clip is not decoded
    voice = DecodeStems.execute(latent, vae, scene)[0].named("voice").waveform[0]
    assert int(voice.nonzero()[0]) / 48_000 == pytest.approx(4.5, abs=1e-3)
