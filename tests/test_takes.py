"""Takes on disk, and edits of them."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch

from stemweave.core.errors import StemweaveError
from stemweave.core.soundwich.plan import split_lanes
from stemweave.core.soundwich.stages import FORMATION, INTEGRATION
from stemweave.core.soundwich.takes import load_take, save_take
from stemweave.core.stems.material import Material
from stemweave.nodes.edits import EditTake, FinishEdit, JoinRetakes
from stemweave.nodes.host.values import pair
from stemweave.nodes.material import LockStems
from stemweave.nodes.mechanisms import EntityRouter
from stemweave.nodes.takes import MakeTake
from stemweave.nodes.tracking import TrackEntities
from stemweave.tests.graph import (
    SIGMAS,
    distance,
    empty_latent,
    full_size_latent,
    guider_of,
    sample,
    small_scene,
)


@pytest.fixture
def take():
    sources = [
        {"name": "a/b", "prompt": "barks", "windows": [[0.08, 0.28]], "box": [0, 0, 0.5, 1]},
        {"name": "bell", "prompt": "rings", "windows": [[0.4, 0.52], [0.72, 0.8]]},
        {"name": "rain", "prompt": "rain"},
    ]
    scene = small_scene(sources=sources)
    tracks = TrackEntities.execute(torch.zeros(25, 64, 128, 3), scene=scene)[0]
    return MakeTake.execute(scene, empty_latent(scene), full_size_latent(scene), tracks)[0]


def edited(take, stems, retakes=None):
    revision = EditTake.execute(take, json.dumps({"stems": stems}))[0]
    return FinishEdit.execute(JoinRetakes.execute([revision], retakes)[0])[0]


def test_a_take_opens_whole_and_is_never_written_over(take, tmp_path):
    take = replace(take, material=Material({"a/b": torch.rand(2, 48_000)}, b"a clip"))
    path = save_take(take, tmp_path)
    back = load_take(path)
    assert (back.scene.resolved(), back.seeds) == (
        take.scene.resolved(),
        {"formation": 42, "integration": 42},
    )
    assert back.material.footage == b"a clip"
    for name in ("formation", "integration", "masks"):
        torch.testing.assert_close(getattr(back, name), getattr(take, name), rtol=0, atol=0)
    assert torch.equal(back.material.recordings["a/b"], take.material.recordings["a/b"])
    assert save_take(back, tmp_path) == path
    assert save_take(replace(take, integration=None), tmp_path).name.startswith("yard_002_formed")

    whole = path.read_bytes()
    for content, message in [(whole[:-9], "cannot be read"), (whole[:-1] + b"?", "damaged")]:
        path.write_bytes(content)
        with pytest.raises(StemweaveError, match=f"{path.name}: .*{message}"):
            load_take(path)


def test_a_take_from_a_killed_process_is_whole_or_absent(take, tmp_path):
    first = save_take(replace(take, material=Material(footage=bytes(30_000_000))), tmp_path)
    code = (
        "import sys, dataclasses, pathlib\n"
        "from stemweave.core.soundwich.takes import load_take, save_take\n"
        "path = pathlib.Path(sys.argv[1]); take = load_take(path)\n"
        "for n in range(30):\n"
        "    save_take(dataclasses.replace(take, seeds={'n': n}), path.parent)"
    )
    with subprocess.Popen([sys.executable, "-c", code, first]) as process:
        while len(list(tmp_path.glob("*.safetensors"))) < 2 or not list(
            tmp_path.glob(".partial-*/*")
        ):
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    assert {len(load_take(file).material.footage) for file in tmp_path.glob("*.safetensors")} == {
        30_000_000
    }


def test_a_retime_moves_its_stem_alone_and_its_inverse_restores_the_latent(take):
    moved = edited(take, {"a/b": {"retime": [0.6]}})
    before, after = (split_lanes(each.result[1])[:3] for each in (take, moved))
    assert moved.scene.source("a/b").windows == ((0.6, 0.8),)
    assert torch.equal(after[0, :, 15:20], before[0, :, 2:7])
    assert torch.equal(after[1:], before[1:])
    assert moved.result[0] is take.result[0]
    assert torch.equal(split_lanes(edited(moved, {"a/b": {"retime": [0.08]}}).result[1]), before)


def test_edits_accumulate_and_a_recording_moves_with_its_window(take):
    track = torch.zeros(2, 48_000)
    track[:, 3840:13_440] = torch.rand(2, 9600)
    take = replace(take, material=Material({"a/b": track}))
    twice = edited(edited(take, {"a/b": {"retime": [0.6]}}), {"bell": {"retime": [0.08]}})
    assert [source.windows[0][0] for source in twice.scene.sources[:2]] == [0.6, 0.08]
    assert torch.equal(twice.material.recordings["a/b"], track.roll(24_960, dims=1))


@pytest.mark.parametrize(
    ("start", "message"), [(0.64, r"not 0\.64 s"), (0.88, r"window 2 would start at 0\.6 s")]
)
def test_a_move_that_would_land_elsewhere_or_shift_another_window_is_refused(take, start, message):
    with pytest.raises(StemweaveError, match=f"source 'bell', retime: .*{message}"):
        edited(take, {"bell": {"retime": [start]}})


def test_a_retake_that_keeps_the_picture_listens_to_it_in_two_passes(take, model):
    edit = {"bell": {"replace": {"positive": "a gong", "seed": 9}}}
    _, (scene,), (latent,), seeds, _ = EditTake.execute(take, json.dumps({"stems": edit})).args
    assert (seeds, scene.sources[0].exclude) == ([9], "barks; rain")
    passes = []
    model.set_model_patch_replace(
        lambda x, extra: passes.append(len(x["img"][0])) or extra["original_block"](x),
        "dit",
        "double_block",
        0,
    )
    video, audio = sample(guider_of(model, scene), latent, SIGMAS)
    assert set(passes) == {2}
    assert torch.equal(video, take.result[0])
    other = latent | {"samples": pair(-video, torch.zeros_like(audio))}
    assert distance(sample(guider_of(model, scene), other, SIGMAS)[1:], [audio]) > 1e-5

    after = edited(take, edit, [{"samples": pair(video, audio)}])
    lanes, old = split_lanes(after.result[1]), split_lanes(take.result[1])
    assert torch.equal(lanes[1], audio[0]) and torch.equal(lanes[::2], old[::2])
    assert (after.scene.source("bell").prompt, after.seeds["stem bell"]) == ("a gong", 9)
    with pytest.raises(StemweaveError, match="Connect its Stem Formation"):
        edited(take, edit)


@pytest.mark.parametrize("stage", [FORMATION, INTEGRATION])
def test_a_locked_stem_is_left_alone_and_reaches_the_picture(model, scene, stage):
    model = EntityRouter.execute(model, scene)[0] if stage == INTEGRATION else model
    video, audio = full_size_latent(scene)["samples"].unbind()

    def render(sign):
        sound = torch.cat([sign * audio[:, :8], audio[:, 8:]], dim=1)
        locked = LockStems.execute({"samples": pair(video, sound)}, scene, "dog\n")[0]
        result = sample(guider_of(model, scene, stage), locked, SIGMAS)
        assert torch.equal(result[1][:, :8], sound[:, :8])
        assert not torch.equal(result[1][:, 8:16], sound[:, 8:16])
        return result[:1]

    assert distance(render(1), render(-1)) > 1e-4
