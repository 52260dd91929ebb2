"""Editing, a still with a recording, and foley: each workflow in a real server."""

import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import wavfile

from stemweave.cli.workflows import inputs_of, nodes_of, shipped
from stemweave.core.scene.reading import read_scene
from stemweave.core.soundwich.plan import split_lanes
from stemweave.core.soundwich.takes import load_take
from stemweave.tests.graph import small_scene
from stemweave.tests.host import ROOT
from stemweave.tests.media import clip_file, read_render, read_video
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.stage import rehearsal_graph, shrunk, stand_in_server, with_stand_ins
from stemweave.tests.sonicweave.parts import tone

SCENES = ROOT / "tests/scenes"
TWO_STEPS = {"sigmas": {"steps": 2}, "capture": {"width": 32, "height": 32, "frames": 9}}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("workflows")
    stand_ins.write_all(base / "models")
    return base


@pytest.fixture(scope="module")
def harbour(base):
    """A take's file name, from a server that has since stopped."""
    scene = shrunk(read_scene(SCENES / "harbour_office.yaml"))
    method = scene.method.model_copy(update={"sigmas": small_scene(method=TWO_STEPS).method.sigmas})
    with stand_in_server(base, base / "out") as server:
        job = Job(server, base, rehearsal_graph(scene.model_copy(update={"method": method})))
    assert job.loaded_a_transformer
    return job.take


@pytest.fixture(scope="module")
def server(base, harbour):
    with stand_in_server(base, base / "out") as server:
        yield server


class Job:
    def __init__(self, server, base, graph):
        log = base / "server.log"
        before = len(log.read_text("utf-8"))
        history = server.wait(server.submit(graph))
        outputs = history["outputs"].values()
        self.cached = dict(history["status"]["messages"])["execution_cached"]["nodes"]
        self.loaded_a_transformer = "model_type" in log.read_text("utf-8")[before:]
        self.take = (
            base / "out/stemweave_takes" / max(n for o in outputs for n in o.get("take", []))
        )
        (file,) = (file for output in outputs for file in output.get("manifest", []))
        path = base / "out" / file["subfolder"] / file["filename"]
        self.manifest, self.stems, _ = read_render(path)
        self.video = path.with_name(self.manifest["video"])


def edit_graph(take, edit, picture="keep"):
    graph = with_stand_ins(shipped("edit_a_take"))
    inputs_of(graph, "StemweaveLoadTake")["file"] = take.name
    inputs_of(graph, "StemweaveEditTake").update(edit=edit, picture=picture)
    return graph


def test_after_a_restart_a_retime_that_keeps_the_picture_loads_no_transformer(
    server, base, harbour
):
    job = Job(server, base, edit_graph(harbour, "stems: {skipper_line: {retime: [5.4]}}"))
    before, after = load_take(harbour), load_take(job.take)
    assert not job.loaded_a_transformer
    assert torch.equal(after.result[0], before.result[0])
    assert job.manifest["scene"]["sources"][2]["windows"] == [[5.4, 8.0]]


@pytest.mark.parametrize("picture", ["keep", "refit"])
def test_the_authors_edit_changes_its_two_stems_and_the_picture_only_if_asked(
    server, base, harbour, picture
):
    edit = (SCENES / "harbour_office_edit.yaml").read_text()
    before, after = (
        load_take(harbour),
        load_take(Job(server, base, edit_graph(harbour, edit, picture)).take),
    )
    lanes = zip(*(split_lanes(take.result[1]) for take in (before, after)), strict=False)
    assert [torch.equal(old, new) for old, new in lanes] == [False, True, False, True]
    assert torch.equal(after.result[0], before.result[0]) == (picture == "keep")
    assert after.result[0].shape == before.result[0].shape


def test_two_stems_are_replaced_in_one_edit(server, base, harbour):
    edit = "stems: {rain: {replace: {positive: hail}}, barks: {replace: {seed: 3}}}"
    before, after = load_take(harbour), load_take(Job(server, base, edit_graph(harbour, edit)).take)
    lanes = zip(*(split_lanes(take.result[1]) for take in (before, after)), strict=False)
    assert [torch.equal(old, new) for old, new in lanes] == [True, False, True, False]


def test_fixing_a_mask_does_not_repeat_stem_formation(server, base):
    graph = rehearsal_graph(small_scene(method=TWO_STEPS))
    before = load_take(Job(server, base, graph).take)
    inputs_of(graph, "StemweaveTrackEntities")["overrides"] = '{"dog": {"box": [0, 0, 0.25, 0.5]}}'
    job = Job(server, base, graph)
    samplers = [
        key for key, node in graph.items() if node in nodes_of(graph, "SamplerCustomAdvanced")
    ]
    assert [key in job.cached for key in samplers] == [True, False]
    assert load_take(job.take).scene.source("dog").box == (0, 0, 0.25, 0.5)
    assert not torch.equal(load_take(job.take).result[0], before.result[0])


def test_dialogue_from_a_still_delivers_the_recording_itself(server, base):
    sound = tone(440, 0.3, 48_000)
    wavfile.write(base / "input/recording.wav", 48_000, sound)
    graph = rehearsal_graph(small_scene(method=TWO_STEPS), "dialogue_from_a_still")
    inputs_of(graph, "StemweaveEmptySceneLatent")["recording_names"] = "dog"
    takes = []
    for colour in ("red", "blue"):
        Image.new("RGB", (200, 100), colour).save(base / "input/example.png")
        job = Job(server, base, graph)
        takes.append(load_take(job.take))
    gain = job.manifest["stems"][0]["gain"]
    assert job.stems["dog"][0] / 2**23 == pytest.approx(
        gain * np.pad(sound, (4800, 28_800)), abs=1e-6
    )
    assert torch.equal(takes[0].formation[1][:, :8], takes[0].integration[1][:, :8])
    for stage in ("formation", "integration"):
        assert not torch.equal(*(getattr(take, stage)[0] for take in takes))
    assert len(read_video(job.video)[0]) == 25


def test_keyframes_in_both_stages_leave_no_frame_behind(server, base):
    Image.new("RGB", (200, 100), "red").save(base / "input/example.png")
    wavfile.write(base / "input/recording.wav", 48_000, tone(440, 0.3, 48_000))
    graph = rehearsal_graph(small_scene(method=TWO_STEPS), "dialogue_from_a_still")
    inputs_of(graph, "StemweaveEmptySceneLatent")["recording_names"] = "dog"

    def keys(class_type):
        return [key for key, node in graph.items() if node["class_type"] == class_type]

    stages = ("LTXVImgToVideoInplace", "StemweaveStemGuider", "SamplerCustomAdvanced")
    for guide, guider, sampler in zip(*map(keys, stages), strict=True):
        texts = {name: graph[guider]["inputs"][name] for name in ("positive", "negative")}
        kept = {
            name: graph[guide]["inputs"][name] for name in ("vae", "image", "latent", "strength")
        }
        (parts,) = (
            k
            for k in keys("LTXVSeparateAVLatent")
            if graph[k]["inputs"]["av_latent"] == [sampler, 0]
        )
        moved = {(guide, 0): [guide, 2], (parts, 0): [f"crop{guide}", 2]}
        for inputs in (node["inputs"] for node in graph.values()):
            inputs |= {
                k: moved[tuple(v)]
                for k, v in inputs.items()
                if isinstance(v, list) and tuple(v) in moved
            }
        guided = {"positive": [guide, 0], "negative": [guide, 1]}
        graph[guide] = {"class_type": "LTXVAddGuide", "inputs": texts | kept | {"frame_idx": 16}}
        graph[f"crop{guide}"] = {
            "class_type": "LTXVCropGuides",
            "inputs": guided | {"latent": [parts, 0]},
        }
        graph[guider]["inputs"] |= guided
    job = Job(server, base, graph)
    take = load_take(job.take)
    assert len(read_video(job.video)[0]) == 25
    assert take.formation[0].shape[2] == take.integration[0].shape[2] == 4
    assert torch.equal(take.formation[1][:, :8], take.integration[1][:, :8])


def test_foley_delivers_the_users_own_picture_and_can_be_edited(server, base):
    (base / "input/clip.mp4").write_bytes(clip_file((1280, 48), 12, Fraction(16)))
    scene = small_scene(
        method=TWO_STEPS, sources=[{"name": "steps", "prompt": "steps", "windows": "0-0.25"}]
    )
    job = Job(server, base, rehearsal_graph(scene, "foley"))
    moved = Job(server, base, edit_graph(job.take, "stems: {steps: {retime: [0.5]}}"))
    for each in (job, moved):
        frames, rate, sound = read_video(each.video)
        assert (frames.shape, rate, each.stems["steps"].shape) == (
            (12, 48, 1280, 3),
            16,
            (2, 36_000),
        )
        assert np.abs(frames.mean(axis=(1, 2, 3)) - 20 * np.arange(12)).max() < 2
        assert sound.any()


@pytest.mark.parametrize(
    "command", ["stemweave.tests.rehearsal", "stemweave.cli render --model starter"]
)
def test_a_scenes_recording_is_found_beside_it(tmp_path, command):
    wavfile.write(tmp_path / "line 1.wav", 48_000, tone(440, 0.3, 48_000))
    voice = {"name": "voice", "prompt": "speaks", "recording": "line 1.wav", "windows": "0.5-0.8"}
    scene = small_scene(method=TWO_STEPS, sources=[voice, {"name": "rain", "prompt": "rain"}])
    (tmp_path / "scene.json").write_text(json.dumps(scene.resolved()))
    arguments = [
        sys.executable,
        "-P",
        "-m",
        *command.split(),
        tmp_path / "scene.json",
        "--out",
        tmp_path,
    ]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    voice = read_render(tmp_path / result.stdout.splitlines()[-1])[1]["voice"]
    assert np.flatnonzero(voice[0])[[0, -1]].tolist() == [24_001, 38_399]
