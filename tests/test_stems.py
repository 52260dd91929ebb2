"""Decode Stems, Stem Mixer and Save Stems."""

from fractions import Fraction

import nodes as host_nodes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stemweave.core.errors import StemweaveError
from stemweave.core.stems.channels import RATE
from stemweave.core.stems.stems import Stems
from stemweave.nodes.host import folders
from stemweave.nodes.mixer import StemMixer
from stemweave.nodes.stems import DecodeStems
from stemweave.tests.graph import full_size_latent, small_scene
from stemweave.tests.media import read_render, read_video
from stemweave.tests.rehearsal.stand_ins import AUDIO_VAE, VIDEO_VAE
from stemweave.tests.stems import mixed, pitch, save, stems_of, tone


@pytest.fixture(scope="module")
def audio_vae(models):
    return host_nodes.VAELoader().load_vae(AUDIO_VAE)[0]


@pytest.mark.parametrize(
    ("picture", "samples", "rate"),
    [
        (
            {"frames": 121, "fps": "24000/1001", "width": 64, "height": 64},
            242_242,
            Fraction(24000, 1001),
        ),
        ({"frames": 100, "fps": 25, "width": 160, "height": 90}, 192_000, 25),
        ({"frames": 30, "fps": 29.97, "width": 64, "height": 64}, 48_048, Fraction(30000, 1001)),
    ],
)
def test_the_output_has_exactly_the_scenes_length_size_and_rate(audio_vae, picture, samples, rate):
    scene = small_scene(picture=picture)
    canvas, colour = scene.clip.padded(), torch.tensor([0.8, 0.3, 0.1])
    frames = torch.zeros(canvas.frames, canvas.height, canvas.width, 3)
    top, left = (canvas.height - picture["height"]) // 2, (canvas.width - picture["width"]) // 2
    frames[: picture["frames"], top : canvas.height - top, left : canvas.width - left] = colour

    path = save(mixed(DecodeStems.execute(full_size_latent(scene), audio_vae, scene, frames)[0])[0])
    manifest, stems, mix = read_render(path)
    assert list(stems) == ["dog", "bell", "rain"]
    assert {stem.shape for stem in stems.values()} == {(2, samples)}
    assert np.array_equal(sum(stems.values()), mix)

    saved, saved_rate, sound = read_video(path.with_name(manifest["video"]))
    assert saved.shape == (picture["frames"], picture["height"], picture["width"], 3)
    assert saved_rate == rate
    assert np.abs(saved - 255 * colour.numpy()).max() < 4  # no padding, and the colour is true
    assert np.corrcoef(sound[0, :samples], mix[0])[0, 1] > 0.8  # in sync


def test_each_stem_is_its_own_lane_as_the_stock_node_decodes_it(audio_vae, scene):
    from comfy_extras.nodes_lt_audio import LTXVAudioVAEDecode

    latent = full_size_latent(scene)
    stems = DecodeStems.execute(latent, audio_vae, scene)[0]
    stock = LTXVAudioVAEDecode.execute(
        {"samples": latent["samples"].unbind()[1][:, 8:16]}, audio_vae
    )[0]
    assert stock["sample_rate"] == RATE
    (expected,) = stock["waveform"]
    assert torch.equal(stems.named("bell").waveform[:, : expected.shape[1]], expected)


def test_a_stem_sounds_to_its_last_sample(audio_vae, scene):
    stem = DecodeStems.execute(full_size_latent(scene), audio_vae, scene)[0].stems[0].waveform
    assert stem[:, -240:].std() > 0.3 * stem.std()


def test_a_non_finite_stem_is_named_and_the_others_are_saved(audio_vae, scene):
    latent = full_size_latent(scene)
    latent["samples"].unbind()[1][0, 8, 3, 3] = torch.nan
    stems = DecodeStems.execute(latent, audio_vae, scene, torch.rand(25, 64, 128, 3))[0]
    manifest, saved, _ = read_render(save(mixed(stems)[0]))
    assert manifest["warnings"] == [
        "Stem 'bell' came from sampling with non-finite values, so it is silent."
    ]
    assert [stem.any() for stem in saved.values()] == [True, False, True]
    assert manifest["video"]


def test_the_wrong_vae_or_frames_are_refused(audio_vae, scene):
    latent = full_size_latent(scene)
    with pytest.raises(StemweaveError, match="not an LTX audio VAE"):
        DecodeStems.execute(latent, host_nodes.VAELoader().load_vae(VIDEO_VAE)[0], scene)
    with pytest.raises(StemweaveError, match="only 9 arrived"):
        DecodeStems.execute(latent, audio_vae, scene, torch.rand(9, 64, 128, 3))
    with pytest.raises(StemweaveError, match="guides"):
        DecodeStems.execute(latent, audio_vae, scene, torch.rand(33, 64, 128, 3))


CHANNEL = st.fixed_dictionaries(
    {},
    optional={
        "gain": st.floats(0, 100),
        "pan": st.floats(-1, 1),
        "mute": st.booleans(),
        "solo": st.booleans(),
    },
)


@given(
    st.dictionaries(st.sampled_from("abc"), CHANNEL),
    st.booleans(),
    st.sampled_from([0, 1e-4, 0.1, 10]),
)
def test_stems_sum_to_a_mix_that_never_clips(overrides, level, loudness):
    noise = loudness * torch.randn(2, 64, generator=torch.Generator().manual_seed(0))
    original = stems_of(a=noise, b=-noise, c=noise.flip(1))
    stems, mix, _ = mixed(original, overrides, level=level).args
    torch.testing.assert_close(sum(stem.waveform for stem in stems.stems), mix["waveform"][0])
    assert mix["waveform"].abs().max() <= 0.95 + 1e-6
    assert max(stem.waveform.abs().max() for stem in stems.stems) <= 1 + 1e-6
    assert torch.equal(original.named("a").waveform, noise)


def test_mute_and_solo_equal_removing_stems():
    a, b, c = tone(200), tone(300), tone(500)
    without = mixed(stems_of(a=a, b=b))[1]["waveform"]
    for overrides in ({"c": {"mute": True}}, {"a": {"solo": True}, "b": {"solo": True}}):
        torch.testing.assert_close(
            mixed(stems_of(a=a, b=b, c=c), overrides)[1]["waveform"], without
        )


def test_gain_replaces_the_scenes_and_pan_moves_the_sound():
    stems = Stems().add("a", tone(level=0.1)[None], RATE, gain=0.5)

    def peaks(channel, level=False):
        return mixed(stems, {"a": channel}, level=level)[2]["waveform"][0].amax(dim=1).tolist()

    assert peaks({}) == pytest.approx([0.05, 0.05])
    assert peaks({}, level=True) == pytest.approx([0.2, 0.2])
    assert peaks({"gain": 2}) == pytest.approx([0.2, 0.2])
    assert peaks({"pan": -1}) == pytest.approx([0.1, 0], abs=1e-7)
    assert peaks({"pan": 1}) == pytest.approx([0, 0.1], abs=1e-7)


@pytest.mark.parametrize(
    ("channels", "rate"), [(1, 16_000), (1, 22_050), (2, 44_100), (6, 48_000), (8, 96_000)]
)
def test_ordinary_audio_keeps_its_pitch_and_length(channels, rate):
    waveform = torch.zeros(1, channels, rate)
    waveform[0, min(2, channels - 1)] = tone(rate=rate)  # in surround, only the centre
    audio = {"audio0": {"waveform": waveform, "sample_rate": rate}}
    output = mixed(stems_of(hum=tone(100, seconds=0.5)), audio=audio, stem="audio0")
    assert output[2]["waveform"].shape == (1, 2, RATE)
    assert pitch(output[2]["waveform"][0, 1]) == 440


def test_audio_longer_than_the_scene_is_cut_with_a_warning(scene):
    audio = {"audio0": {"waveform": tone(seconds=3)[None, None], "sample_rate": RATE}}
    stems = mixed(Stems(scene=scene), audio=audio)[0]
    assert stems.mix.shape == (2, RATE)
    assert "'audio0' is longer than the scene" in stems.warnings[0]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (
            {"overrides": '{"rian": {"mute": true}}'},
            "overrides: no stem is called 'rian'. Did you mean 'rain'",
        ),
        (
            {"overrides": '{"rain": {"gian": 1}}'},
            "overrides: rain: unknown field 'gian'. Did you mean 'gain'",
        ),
        ({"overrides": '{"rain": {"pan": 2}}'}, r"overrides: rain\.pan"),
        ({"overrides": '{"rain": '}, "overrides: not valid JSON"),
        ({"stem": "snow"}, "stem: no stem is called 'snow'"),
    ],
)
def test_mixer_faults_are_named(inputs, message):
    with pytest.raises(StemweaveError, match=message):
        StemMixer.execute(stems_of(rain=tone()), **inputs)


def test_a_very_quiet_tone_survives_24_bits():
    _, _, mix = read_render(save(stems_of(a=tone(level=1e-5))))
    assert pitch(mix[0]) == 440
    assert mix.max() == round(1e-5 * 2**23)


def test_unmixed_stems_that_would_clip_are_turned_down_together():
    _, stems, mix = read_render(save(stems_of(a=tone(level=3), b=tone(level=1))))
    assert np.array_equal(stems["a"] + stems["b"], mix)
    assert stems["a"].max() / stems["b"].max() == pytest.approx(3)


def test_any_names_give_distinct_portable_files_inside_the_output_folder():
    names = ["mix", "CON", "a:b", "a?b", "../x", "Rain", "rain", "雨", "...", "é" * 200, "nul.txt"]
    path = save(
        stems_of(**{name: tone(100 + n, seconds=0.01, level=0.01) for n, name in enumerate(names)}),
        "../../up",
    )
    assert path.resolve().is_relative_to(folders.output().resolve())
    manifest, stems, _ = read_render(path)
    assert list(stems) == names
    files = [stem["file"].removeprefix("stems/").removesuffix(".wav") for stem in manifest["stems"]]
    assert files == [
        "mix",
        "CON_",
        "a_b",
        "a_b_2",
        "x",
        "Rain",
        "rain_2",
        "雨",
        "unnamed",
        "é" * 40,
        "nul_txt",
    ]


def test_saving_twice_keeps_the_first_render():
    first = save(stems_of(a=tone(200)))
    assert save(stems_of(a=tone(300))) != first
    assert pitch(read_render(first)[2][0]) == 200


def test_a_tone_from_a_vae_that_encodes_at_16_khz_is_saved_at_its_pitch(
    audio_vae, scene, monkeypatch
):
    assert audio_vae.first_stage_model.sample_rate == 16_000
    # Random weights give no tone, so this takes the place of the vocoder's 48 kHz output.
    monkeypatch.setattr(audio_vae, "decode", lambda _: tone()[None, :, None].expand(1, -1, 2))
    saved = read_render(save(DecodeStems.execute(full_size_latent(scene), audio_vae, scene)[0]))[1]
    assert pitch(saved["dog"][0]) == 440
