"""Scenes with sound only, and what the starter makes of them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import wavfile

from stemweave.cli.workflows import inputs_of, shipped
from stemweave.core.errors import StemweaveError
from stemweave.core.scene.reading import scene_from_data
from stemweave.core.sonicweave.checkpoint import Framing
from stemweave.core.sonicweave.cues import cues, pieces
from stemweave.core.soundwich.stages import FORMATION
from stemweave.core.stems.activity import active_spans, share_inside
from stemweave.core.stems.audio import read_audio
from stemweave.nodes.carriers import CarrierCapture
from stemweave.nodes.mechanisms import CarrierReplay, SceneGather
from stemweave.nodes.sound import APGGuider, SoundSigmas
from stemweave.nodes.sound_latents import EmptySoundLatent
from stemweave.nodes.sound_scene import EncodeSoundScene, RenderSoundScene
from stemweave.tests import graph
from stemweave.tests.host import ROOT
from stemweave.tests.media import read_render
from stemweave.tests.rehearsal.stage import stand_in_server
from stemweave.tests.sonicweave.parts import EULER, sample, tone

SIGMAS = SoundSigmas.execute(6, "sway")[0]
SIREN = {"name": "siren", "prompt": "a siren wails", "windows": [[0.5, 1.25], [2, 2.5]]}
RAIN = {"name": "rain", "prompt": "rain on a gazebo", "gain": 0.5}


def scene_of(*sources, **more):
    return scene_from_data({"seconds": 3, "sources": list(sources)} | more)


def render(starter, scene, model=None):
    encoded = EncodeSoundScene.execute(starter[1], scene)[0]
    return RenderSoundScene.execute(model or starter[0], starter[2], encoded, EULER, SIGMAS)[0]


def test_each_window_is_filled_and_the_rest_is_silent(starter):
    stems = render(starter, scene_of(SIREN, RAIN))
    siren, rain = (stem.waveform for stem in stems.stems)
    assert siren.shape == rain.shape == (2, 144_000)
    expected = [pytest.approx(window, abs=0.06) for window in SIREN["windows"]]
    assert [list(span) for span in active_spans(siren, 48_000)] == expected
    assert not siren[:, 61_000:95_000].any()
    assert active_spans(rain, 48_000) == [pytest.approx((0, 3), abs=0.06)]
    assert stems.named("rain").gain == 0.5
    assert len(stems.warnings) == 1
    assert "'rain'" in stems.warnings[0] and "gazebo" in stems.warnings[0]


def test_a_stem_owes_nothing_to_the_other_sources_or_the_picture(starter):
    alone = render(starter, scene_of(SIREN)).stems[0].waveform
    among = render(starter, scene_of(RAIN, SIREN, picture={"prompt": "a street"}))
    assert torch.equal(among.named("siren").waveform, alone)
    assert not torch.equal(render(starter, scene_of(SIREN, seed=1)).stems[0].waveform, alone)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"prompt": 'he says "go" and then "stop"'}, ["go", "stop"]),
        ({"prompt": 'he says "go"'}, ["go", "go"]),
        ({"prompt": 'he says "go stop"', "window_texts": ["go", 'says "stop"']}, ["go", "stop"]),
        ({"prompt": "a man", "window_texts": ["go", "stop"]}, ["go", "stop"]),
    ],
)
def test_each_window_says_its_own_line(source, expected):
    scene = scene_of(SIREN | source)
    assert [cue.caption.speech for cue in cues(scene, scene.sources[0])] == expected


def test_a_line_too_long_for_its_window_is_named(starter):
    source = {
        "name": "he",
        "prompt": 'a man says "Please open the beautiful door"',
        "windows": "0-0.6",
    }
    (warning,) = render(starter, scene_of(source)).warnings
    assert "'he' needs about 1.9 s" in warning


@pytest.mark.parametrize("frames", [1, 100, 101, 175, 176, 1000])
def test_pieces_cover_a_clip_once_and_each_continues_the_last(frames):
    found = list(pieces(frames, Framing(longest=100)))
    assert [n for _, new, end in found for n in range(new, end)] == list(range(frames))
    assert all(end - first <= 100 for first, _, end in found)
    assert all(new - first >= 25 for first, new, _ in found[1:])


def test_a_sound_longer_than_the_model_knows_goes_on_at_its_level(starter):
    rain = render(starter, scene_of(RAIN, seconds=24)).stems[0].waveform
    levels = rain[0].view(12, -1).std(dim=1)
    assert levels.max() < 2 * levels.min()


def test_carriers_are_recorded_cached_and_replayed_on_this_model(starter):
    model, clip, _ = starter
    scene = scene_of(SIREN | {"windows": [[0.5, 1.5]]}, RAIN, method={"capture": {"frames": 72}})
    encoded = EncodeSoundScene.execute(clip, scene)[0]
    first, again = (CarrierCapture.execute(model, SIGMAS, encoded, FORMATION) for _ in range(2))
    assert "recorded: 2. Found in the cache: 0" in first.ui["text"][0]
    assert "recorded: 0. Found in the cache: 2" in again.ui["text"][0]
    assert first[0].quiet.unit.shape == (6, 6, 192)

    def stems(**settings):
        return render(starter, scene, CarrierReplay.execute(model, scene, first[0], **settings)[0])

    free = render(starter, scene_of(SIREN | {"windows": []}, RAIN))
    idle = stems(value_scale=0, outside_suppression=0, outside_silence_blend=0)
    assert torch.equal(idle.mix, free.mix)
    timed = stems()
    assert torch.equal(timed.named("rain").waveform, free.named("rain").waveform)
    assert not torch.equal(timed.named("siren").waveform, free.named("siren").waveform)


def test_wrong_wiring_is_named(starter, model):
    sound, clip, vae = starter
    scene = scene_of(SIREN, picture={"prompt": "a street"})
    for_sound, for_video = EncodeSoundScene.execute(clip, scene)[0], graph.encode(scene)[0]
    carriers = CarrierCapture.execute(sound, SIGMAS[-2:], for_sound, FORMATION)[0]
    replaying = CarrierReplay.execute(sound, scene, carriers)[0]
    guider = APGGuider.execute(replaying, next(iter(for_sound.prompts.values())))[0]
    for wrong, message in [
        (lambda: RenderSoundScene.execute(sound, vae, for_video, EULER, SIGMAS), "Encode Sound"),
        (
            lambda: RenderSoundScene.execute(model, vae, for_sound, EULER, SIGMAS),
            "not a SonicWeave",
        ),
        (lambda: CarrierCapture.execute(model, SIGMAS, for_sound, FORMATION), "Use Encode Scene"),
        (lambda: CarrierReplay.execute(model, scene, carriers), "blocks of width 192"),
        (lambda: SceneGather.execute(sound, scene), "SonicWeave family"),
        (lambda: render(starter, scene, replaying), "recorded with 1 steps"),
        (lambda: sample(guider, EmptySoundLatent.execute(sound, 1)[0]), "Render Sound Scene"),
        (lambda: render(starter, scene_of(RAIN | {"prompt": 'says "hi'})), "source 'rain': a quot"),
    ]:
        with pytest.raises(StemweaveError, match=message):
            wrong()


def test_the_demo_renders_stems_that_sound_in_their_windows(tmp_path):
    command = [sys.executable, ROOT / "run.py", "demo", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    files = [Path(line) for line in result.stdout.splitlines()]
    assert all(file.is_file() for file in files)
    video, stems, _ = read_render(files[0])
    assert (video["video"], len(stems), len(files)) == ("video.mp4", 3, 2)
    manifest, stems, mix = read_render(files[-1])
    assert list(stems) == ["woman", "bell", "man", "rain", "piano"]
    assert np.array_equal(sum(stems.values()), mix)
    assert (manifest["warnings"], manifest["video"]) == ([], None)
    for source in manifest["scene"]["sources"]:
        spans = active_spans(torch.from_numpy(stems[source["name"]] / 2**23), 48_000)
        assert share_inside(spans, source["windows"] or [(0, 10)]) > 0.98


def test_the_other_workflows_run_in_a_server(tmp_path):
    (tmp_path / "input").mkdir()
    recording = (tone(440, 2.5, 48_000) * 2**23).astype(np.int32) << 8  # 24 bits
    wavfile.write(tmp_path / "input/recording.wav", 48_000, recording)
    with stand_in_server(tmp_path, tmp_path / "out") as server:
        for name, seconds in [("text_to_audio", 4.04), ("inpainting", 2.5)]:
            workflow = shipped(name)
            inputs_of(workflow, "StemweaveSoundSigmas")["steps"] = 4
            outputs = server.wait(server.submit(workflow))["outputs"]
            assert "leaves out" not in json.dumps(outputs)
            (file,) = (file for output in outputs.values() for file in output.get("audio", []))
            sound = read_audio(tmp_path / "out" / file["subfolder"] / file["filename"], 48_000)
            assert sound.shape[1] / 48_000 == pytest.approx(seconds, abs=0.005)
            assert sound.std() > 0.01
    rate, saved = wavfile.read(tmp_path / "out/stemweave/inpainted.wav")
    assert (rate, saved[:40_000].tolist()) == (48_000, recording[:40_000].tolist())
