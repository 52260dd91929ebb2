"""Loudness and the mixer's edits in time, read back from saved files."""

import numpy as np
import pyloudnorm
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from stemweave.core.soundwich.tracking import parse_corrections
from stemweave.core.stems.channels import RATE
from stemweave.core.stems.loudness import decibels, integrated_lufs, true_peak
from stemweave.core.wiring import names_in
from stemweave.tests.graph import small_scene
from stemweave.tests.media import read_render, read_wav
from stemweave.tests.stems import bursts, mixed, save, stems_of, tone


def noise(seconds, seed=0):
    return 0.1 * torch.randn(2, int(seconds * RATE), generator=torch.Generator().manual_seed(seed))


def metered(pcm):
    return pyloudnorm.Meter(RATE).integrated_loudness(pcm.T / 2**23)


def test_the_standards_own_tone_measures_as_it_says():
    """EBU Tech 3341: 1 kHz at −23 dBFS in both channels is −23 LUFS."""
    sound = tone(1000, seconds=5, level=10 ** (-23 / 20)).expand(2, -1)
    assert integrated_lufs(sound) == pytest.approx(-23, abs=0.02)


def test_true_peak_finds_the_peak_between_samples():
    phase = torch.arange(RATE) * torch.pi / 2 + torch.pi / 4
    sound = (0.5 * phase.double().sin() * torch.hann_window(RATE)).float().expand(2, -1)
    assert decibels(sound.max()) == pytest.approx(-9.03, abs=0.05)
    assert decibels(true_peak(sound)) == pytest.approx(-6.02, abs=0.05)


@pytest.mark.parametrize("lufs", [None, -23, -16, -14, -31.5])
def test_an_independent_meter_agrees_with_the_manifest_and_the_target(lufs):
    stems = stems_of(
        line=bursts((0.5, 2), (5, 6), seconds=8), hum=tone(60, seconds=8, level=0.01), air=noise(3)
    )
    target = {} if lufs is None else {"normalize": True, "lufs": lufs}
    manifest, _, mix = read_render(save(mixed(stems, level=False, **target)[0]))
    assert manifest["loudness"]["integrated_lufs"] == pytest.approx(metered(mix), abs=0.1)
    assert metered(mix) == pytest.approx(lufs or metered(mix), abs=0.1)
    assert len({round(stem["gain"], 6) for stem in manifest["stems"]}) == 1
    assert manifest["warnings"] == []


def test_a_target_that_would_pass_the_true_peak_is_not_reached_and_says_so():
    sound = noise(2) / 100
    sound[:, 5000] = 0.1
    manifest, _, _ = read_render(save(mixed(stems_of(a=sound), normalize=True, lufs=-14)[0]))
    assert manifest["loudness"]["true_peak_dbtp"] == -1
    short = -14 - manifest["loudness"]["integrated_lufs"]
    assert f"stays {short:.1f} LU under -14 LUFS" in manifest["warnings"][0]


def test_silence_has_no_loudness_and_is_left_alone():
    manifest, _, mix = read_render(save(mixed(stems_of(a=tone(level=0)), normalize=True)[0]))
    assert manifest["loudness"] == {"integrated_lufs": None, "true_peak_dbtp": None}
    assert "silent" in manifest["warnings"][0]
    assert not mix.any()


@pytest.mark.parametrize("samples", [1, 480, 19_199])
def test_a_clip_shorter_than_a_block_is_measured_whole(samples):
    stems = mixed(stems_of(a=noise(1)[:, :samples]), normalize=True)[0]
    assert read_render(save(stems))[0]["loudness"]["integrated_lufs"] == -23


@pytest.mark.parametrize(("nudge", "first"), [(20, 24_960), (-0.5, 23_976), (5000, None)])
def test_a_nudge_moves_a_stem_by_whole_samples_and_keeps_its_length(nudge, first):
    click = torch.zeros(RATE).index_fill(0, torch.tensor(24_000), 0.5)
    (moved,) = mixed(stems_of(a=click), {"a": {"nudge_ms": nudge}})[1]["waveform"]
    assert moved.shape == (2, RATE)
    assert moved[0].nonzero()[:, 0].tolist() == ([first] if first else [])


def envelope(name, **channel):
    stems = stems_of(small_scene(), **{name: torch.full((RATE,), 0.5)})
    return 2 * mixed(stems, {name: channel}, level=False)[1]["waveform"][0, 0]


def test_the_gate_keeps_the_windows_and_silences_the_rest():
    gate = envelope("dog", gate=True)  # from 0.1 to 0.4
    assert gate[4800:19_200].min() == 1
    assert not gate[:4320].any()
    assert not gate[19_681:].any()
    assert gate.diff().abs().max() < 0.003
    assert envelope("rain", gate=True).min() == 1


def test_fades_run_from_the_first_window_to_the_last_or_else_over_the_clip():
    def at(curve, *times):
        return [float(curve[round(time * RATE)]) for time in times]

    fades = {"fade_in": 0.1, "fade_out": 0.2}
    assert at(envelope("bell", **fades), 0.4, 0.55, 0.65, 0.8, 0.95) == pytest.approx(
        [0, 0.5, 1, 0.5, 0]
    )
    assert at(envelope("rain", **fades), 0, 0.05, 0.5, 0.9) == pytest.approx([0, 0.5, 1, 0.5])


CHANNEL = st.fixed_dictionaries(
    {},
    optional={
        "gain": st.floats(0, 100),
        "pan": st.floats(-1, 1),
        "mute": st.booleans(),
        "solo": st.booleans(),
        "fade_in": st.floats(0, 2),
        "fade_out": st.floats(0, 2),
        "nudge_ms": st.floats(-1500, 1500),
        "gate": st.booleans(),
        "bus": st.sampled_from(["dialogue", "music", "effects"]),
    },
)
OPTIONS = st.fixed_dictionaries(
    {
        "level": st.booleans(),
        "normalize": st.booleans(),
        "lufs": st.floats(-60, 0),
        "true_peak": st.floats(-20, 0),
    }
)


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from(["dog", "bell", "rain"]), CHANNEL), OPTIONS)
def test_saved_stems_sum_to_the_mix_after_any_options(overrides, options):
    stems = stems_of(small_scene(), dog=3 * noise(1), bell=-3 * noise(1), rain=noise(1, seed=1))
    stems, heard, _ = mixed(stems, overrides, **options).args
    path = save(stems, submixes=True)
    manifest, saved, mix = read_render(path)
    parts = {name: read_wav(path.parent / file) for name, file in manifest["submixes"].items()}
    assert np.array_equal(sum(saved.values()), mix)
    assert np.array_equal(parts["dialogue"] + parts["music_and_effects"], mix)
    assert np.array_equal(parts["music"] + parts["effects"], parts["music_and_effects"])
    assert np.abs(mix / 2**23 - heard["waveform"][0].numpy()).max() < 2e-4


def test_the_manifests_scene_has_the_mixers_gains():
    stems = mixed(stems_of(small_scene(), dog=tone(), rain=tone()), {"dog": {"gain": 0.2}})[0]
    sources = read_render(save(stems))[0]["scene"]["sources"]
    assert [source["gain"] for source in sources] == [0.2, 1, 0.5]


def test_overrides_and_lists_of_names_find_a_source_whose_accents_are_stored_apart():
    name = "cafe\u0301"
    scene = small_scene(sources=[{"name": name, "prompt": "chatter"}])
    stems = stems_of(scene, **{scene.names[0]: tone()})
    assert not mixed(stems, {name: {"mute": True}})[0].mix.any()
    assert (*parse_corrections(f"{name}: {{visible: a bar}}"), *names_in(name)) == 2 * scene.names


def peaks_of(stems):
    return [float(stem.waveform.abs().max()) for stem in stems.stems]


@pytest.mark.parametrize("level", [True, False])
def test_a_second_mixer_keeps_the_first_ones_balance(level):
    first = mixed(stems_of(a=tone(level=0.3)), {"a": {"gain": 0.3}}, level=level)[0]
    assert peaks_of(mixed(first)[0]) == peaks_of(first)


@pytest.mark.parametrize("shape", [(1, 2, -1), (2, -1), (-1,)])
def test_audio_inputs_keep_their_own_balance_with_or_without_a_batch_axis(shape):
    audio = {
        f"audio{n}": {"waveform": tone(level=level).expand(shape), "sample_rate": 48_000}
        for n, level in enumerate([0.5, 0.05])
    }
    assert peaks_of(mixed(None, audio=audio)[0]) == pytest.approx([0.5, 0.05], rel=1e-3)


def test_beside_a_recording_a_gain_is_a_share_of_that_recordings_level():
    stems = stems_of().add("rain", tone(200, level=0.6)[None], 48_000, gain=0.4)
    stems = stems.add_recording("voice", tone(level=0.2).expand(2, -1), 1)
    assert peaks_of(mixed(stems)[0]) == pytest.approx([0.08, 0.2], rel=1e-3)


def test_a_host_that_is_short_of_memory_can_weigh_the_stems():
    stems = stems_of(a=tone(), b=tone())
    assert sum(x.numel() for x in stems._comfy_cache_tensors() if x is not None) == 4 * 48_000
