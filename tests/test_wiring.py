"""What can be known when a job starts does not wait for its sampling."""

import json
import signal
import subprocess
import sys

import pytest

from stemweave.cli.orders import with_scene
from stemweave.cli.workflows import inputs_of, keys_of, shipped
from stemweave.core.errors import StemweaveError
from stemweave.core.files import replacing
from stemweave.core.wiring import check_wiring
from stemweave.nodes.host import folders
from stemweave.nodes.tracking import TrackEntities
from stemweave.tests.graph import small_scene
from stemweave.tests.host import posix_only
from stemweave.tests.rehearsal.stage import stand_in_server


def checked(name, kind, giver="StemweaveScene", scene=None, **inputs):
    graph = shipped(name)
    inputs_of(graph, f"Stemweave{kind}").update(inputs)
    check_wiring(graph, keys_of(graph, giver)[0], scene or small_scene())


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        ("StemMixer", {"overrides": '{"cat": {"mute": true}}'}),
        ("StemMixer", {"stem": "cat"}),
        ("TrackEntities", {"overrides": "cat: {visible: a cat}"}),
        ("TrackEntities", {"mask_names": "dog\ncat"}),
        ("EmptySceneLatent", {"recording_names": "cat"}),
        ("LockStems", {"names": "cat"}),
    ],
)
def test_a_setting_for_a_source_that_is_gone_is_refused(kind, inputs):
    with pytest.raises(StemweaveError, match=f"{next(iter(inputs))}: no source is called 'cat'"):
        checked("video_with_stems", kind, **inputs)


def test_the_mixers_own_inputs_and_another_scenes_nodes_are_left_alone():
    checked("video_with_stems", "StemMixer", overrides="audio0: {gain: 2}\ndog: {}")
    checked("foley", "SaveStems", timecode="01:00:00:59")  # the clip's rate is what counts
    with pytest.raises(StemweaveError, match="past a second's last frame"):
        checked("foley", "SaveStems", "StemweaveFootage", timecode="01:00:00:59")


def test_a_picture_that_the_workflow_would_not_use_is_refused():
    with pytest.raises(StemweaveError, match="foley template"):
        checked("video_with_stems", "Scene", scene=small_scene(picture={"clip": "a.mp4"}))
    with pytest.raises(StemweaveError, match="Connect Empty Scene Latent's vae"):
        checked("dialogue_from_a_still", "Scene", scene=small_scene(picture={"image": "a.png"}))


def test_a_server_stops_at_the_scene(tmp_path):
    graph = with_scene(
        shipped("layered_scene"), small_scene(sources=[{"name": "a", "prompt": "rain"}])
    )
    inputs_of(graph, "StemweaveStemMixer")["overrides"] = json.dumps({"b": {"mute": True}})
    with (
        stand_in_server(tmp_path, tmp_path / "out") as server,
        pytest.raises(StemweaveError, match="StemweaveScene: Stem Mixer, overrides: no source"),
    ):
        server.wait(server.submit(graph))


def test_a_tracker_that_cannot_be_loaded_is_found_before_its_frames_are_made(models):
    (models / "sam2/broken").mkdir(parents=True)
    (config := models / "sam2/broken/config.json").write_text('{"model_type": "sam2_video"}')
    assert "broken" in folders.sam2_models()
    with pytest.raises(StemweaveError, match="cannot be loaded"):
        TrackEntities.check_lazy_status(None, scene=small_scene(), sam2="broken")
    config.unlink()


KILLED = """
import os, signal, sys
from pathlib import Path
from stemweave.core.files import replacing
with replacing(Path(sys.argv[1], "take")) as file:
    file.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
QUICK = """
import pathlib, sys, stemweave.core.files as files
files.write_atomically(pathlib.Path(sys.argv[1], "quick"), b"")
"""


@posix_only
def test_the_next_save_clears_what_a_killed_one_left_and_not_what_a_live_one_holds(tmp_path):
    assert (
        subprocess.run([sys.executable, "-P", "-c", KILLED, tmp_path]).returncode == -signal.SIGKILL
    )
    assert list(tmp_path.rglob("file"))
    with replacing(tmp_path / "slow") as slow:
        slow.write_text("whole")
        subprocess.run([sys.executable, "-P", "-c", QUICK, tmp_path], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["quick", "slow"]
    assert (tmp_path / "slow").read_text() == "whole"
