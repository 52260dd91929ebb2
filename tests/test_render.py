"""`stemweave render`, as a process, against real servers on loopback."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import wavfile

from stemweave.benchmarks import batch
from stemweave.cli import server as servers
from stemweave.cli.workflows import inputs_of, shipped
from stemweave.core.soundwich.takes import load_take
from stemweave.tests.graph import small_scene
from stemweave.tests.host import ROOT, posix_only
from stemweave.tests.media import FAULTS, clip_file, read_render, read_video
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.stage import rehearsal_graph, stand_in_server
from stemweave.tests.sonicweave.parts import tone

RENDER = [sys.executable, "-P", "-m", "stemweave.cli", "render"]
STARTER = [*RENDER, "--model", "starter"]
REHEARSE = [sys.executable, ROOT / "run.py", "rehearse"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("render")
    stand_ins.write_all(base / "models")
    return base


@pytest.fixture(scope="module")
def server(base):
    with stand_in_server(base, base / "out") as server:
        yield server


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "scenes").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def write(tmp_path):
    def write(name, data):
        (tmp_path / f"scenes/{name}.json").write_text(json.dumps(data))

    return write


def sound(seed=1, **source):
    return {"seed": seed, "seconds": 1, "sources": [{"name": "a", "prompt": "rain falls"} | source]}


def video(name, **changes):
    method = {"sigmas": {"steps": 2}}
    return small_scene(**{"name": name, "method": method} | changes).resolved()


def run(*command):
    return subprocess.run([*command, "scenes", "--out", "out"], timeout=600, **PIPES)


@contextmanager
def running(*command):
    with subprocess.Popen([*command, "scenes", "--out", "out"], **PIPES) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def delivered(tmp_path):
    return sorted(path.parent.name for path in tmp_path.glob("out/*/manifest.json"))


def test_rehearse_goes_past_an_invalid_scene_and_then_renders_nothing_new(write, tmp_path):
    write("a", video("a"))
    write("b", {"sources": [{"name": "dog", "prompt": "barks", "windows": [[2, 1]]}]})
    write("c", video("c", seed=3))
    first = run(*REHEARSE)
    assert first.returncode == 2, first.stderr
    assert first.stderr.index("b.json: source 'dog'") < first.stderr.index("Starting ComfyUI")
    assert "1 invalid, 2 rendered." in first.stderr
    assert delivered(tmp_path) == ["a", "c"]
    files = {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/**/*")}

    second = run(*REHEARSE)
    assert (second.returncode, second.stdout) == (2, first.stdout)
    assert "Starting ComfyUI" not in second.stderr
    assert {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/**/*")} == files


def test_phases_use_one_large_model_at_a_time_and_give_the_whole_workflows_result(
    server, write, tmp_path
):
    wavfile.write(tmp_path / "scenes/line.wav", 48_000, tone(440, 0.9, 48_000))
    line = {"name": "line", "prompt": "speaks", "recording": "line.wav", "windows": "0.5-0.8"}
    write("a", video("a"))
    write("b", video("b", sources=[line, {"name": "cat", "prompt": "mews", "visible": "a cat"}]))
    server.request("/history", {"clear": True})
    assert (result := run(*REHEARSE, "--server", server.url)).returncode == 0, result.stderr

    def models(job):
        nodes = job["prompt"][2].values()
        encoder = ["text"] if any(n["class_type"] == "StandInTextEncoder" for n in nodes) else []
        return encoder + [n["inputs"]["unet_name"] for n in nodes if "unet_name" in n["inputs"]]

    used = [models(job) for job in server.request("/history").values()]
    assert used == [[m] for m in ("text", stand_ins.DEV, stand_ins.DISTILLED) for _ in "ab"]

    (tmp_path / "out").rename(tmp_path / "phased")
    assert run(*REHEARSE, "--server", server.url, "--group", "1").returncode == 0
    for name in "ab":
        phased, whole = (tmp_path / out / name for out in ("phased", "out"))
        assert read_render(phased / "manifest.json")[0] == read_render(whole / "manifest.json")[0]
        assert (phased / "mix.wav").read_bytes() == (whole / "mix.wav").read_bytes()
        assert np.array_equal(*(read_video(f / "video.mp4")[0] for f in (phased, whole)))
        takes = [load_take(folder / "take.safetensors") for folder in (phased, whole)]
        assert torch.equal(takes[0].integration[0], takes[1].integration[0])
    assert "cut off" in read_render(phased / "manifest.json")[0]["warnings"][0]


def test_a_killed_servers_work_goes_to_the_other_and_all_is_delivered_once(server, write, tmp_path):
    names = [f"shot{n}" for n in range(6)]
    for seed, name in enumerate(names):
        write(name, video(name, seed=seed))
    stand_ins.write_all(tmp_path / "doomed/models")
    with (
        stand_in_server(tmp_path / "doomed", tmp_path / "doomed/out") as doomed,
        running(
            sys.executable,
            "-P",
            "-m",
            "stemweave.tests.rehearsal",
            "--server",
            server.url,
            "--server",
            doomed.url,
        ) as process,
    ):
        until(lambda: list(tmp_path.glob("doomed/out/*/manifest.json"))[1:])
        doomed.process.kill()
        paths, said = process.communicate(timeout=600)
    assert process.returncode == 0, said
    assert f"Leaving {doomed.url} out" in said
    assert sorted(entry.name for entry in (tmp_path / "out").iterdir()) == names
    assert sorted(read_render(tmp_path / p)[0]["scene"]["name"] for p in paths.split()) == names


def test_only_what_is_changed_or_incomplete_is_rendered_again(server, write, tmp_path):
    (tmp_path / "scenes/takes").mkdir()
    wavfile.write(tmp_path / "scenes/takes/line 1.wav", 48_000, tone(440, 0.3, 48_000))
    scenes = {name: sound() for name in ("same", "changed", "damaged", "emptied")}
    scenes["recorded"] = sound(recording="takes\\line 1.wav")
    for name, scene in scenes.items():
        write(name, scene)
    assert run(*STARTER, "--server", server.url).returncode == 0
    write("changed", sound(seed=2))
    (tmp_path / "out/damaged/stems/a.wav").unlink()
    (tmp_path / "out/emptied/mix.wav").write_bytes(b"")
    wavfile.write(tmp_path / "scenes/takes/line 1.wav", 48_000, tone(880, 0.3, 48_000))
    assert "1 unchanged, 4 rendered." in run(*STARTER, "--server", server.url).stderr
    assert delivered(tmp_path) == sorted([*scenes, *(f"{n}_2" for n in scenes if n != "same")])


def test_every_fault_is_reported_and_a_failed_scene_stops_no_other(server, write, tmp_path):
    (tmp_path / "scenes/noise.wav").write_text("not audio")
    write("a", sound(recording="noise.wav"))
    write("b", sound(recording="missing.wav"))
    write("c", sound(recording="a.json"))
    write("d", sound(windows="0.2-0.4", prompt="a bell rings"))
    options = ["--lufs", "-30", "--submixes", "--timecode", "10:00:00:00"]
    result = run(*STARTER, "--server", server.url, *options)
    assert result.returncode == 1
    for expected in ("cannot be read as audio", "missing.wav: No such", "not an audio or video"):
        assert expected in result.stderr
    assert "2 invalid, 1 failed, 1 rendered." in result.stderr
    manifest = read_render(tmp_path / result.stdout.strip())[0]
    assert (manifest["loudness"]["integrated_lufs"], manifest["timecode"]) == (-30, "10:00:00:00")
    assert all((tmp_path / "out/d" / file).is_file() for file in manifest["submixes"].values())


def test_a_server_without_the_models_is_named_before_any_job(server, write):
    write("a", video("a"))
    result = run(*RENDER, "--server", server.url.replace("://", "://user:secret@"))
    assert result.returncode == 1
    assert f"Leaving {server.url} out: it lacks gemma4-12b" in result.stderr
    assert "secret" not in result.stderr


def test_a_users_own_workflow_runs_whole(server, write, tmp_path):
    workflow = shipped("layered_scene")
    inputs_of(workflow, "StemweaveStemMixer")["overrides"] = '{"a": {"mute": true}}'
    (tmp_path / "own.json").write_text(json.dumps(workflow), "utf-8-sig")
    write("a", sound())
    result = run(*RENDER, "--server", server.url, "--workflow", "own.json")
    assert not read_render(tmp_path / result.stdout.strip())[2].any()

    result = run(*RENDER, "--server", server.url, "--workflow", ROOT / "workflows/foley.json")
    assert (result.returncode, "Export (API)" in result.stderr) == (2, True)


def test_a_batch_of_stills_and_clips_needs_no_workflow_and_notices_a_replaced_file(
    server, write, tmp_path
):
    shutil.copy(FAULTS / "with_sound_and_gps.mp4", tmp_path / "scenes/street.mp4")
    (tmp_path / "scenes/strip.mp4").write_bytes(clip_file((640, 32), 12, Fraction(16)))
    Image.new("RGB", (300, 600), "red").save(tmp_path / "scenes/door.png")
    plain = {"sources": [{"name": "a", "prompt": "steps"}], "method": {"sigmas": {"steps": 1}}}
    write("street", plain | {"picture": {"prompt": "x", "clip": "street.mp4"}})
    write("strip", plain | {"picture": {"prompt": "x", "clip": "strip.mp4"}})
    write("door", plain | {"seconds": 0.4, "picture": {"prompt": "x", "image": "door.png"}})
    server.request("/history", {"clear": True})
    assert (result := run(*REHEARSE, "--server", server.url)).returncode == 0, result.stderr
    jobs = [job["prompt"][2].values() for job in server.request("/history").values()]
    encodes = [any(n["class_type"] == "StandInTextEncoder" for n in job) for job in jobs]
    assert encodes == [True] * 3 + [False] * 4
    shapes = {
        name: read_video(tmp_path / f"out/{name}/video.mp4")[0].shape
        for name in delivered(tmp_path)
    }
    assert shapes == {
        "street": (50, 90, 160, 3),
        "strip": (12, 32, 640, 3),
        "door": (10, 192, 96, 3),
    }
    for file in filter(lambda path: path.is_file(), tmp_path.glob("out/street/**/*")):
        assert b"48.8584" not in file.read_bytes() and b"loci" not in file.read_bytes()

    Image.new("RGB", (300, 600), "blue").save(tmp_path / "scenes/door.png")
    assert "2 unchanged, 1 rendered." in run(*REHEARSE, "--server", server.url).stderr
    takes = [load_take(tmp_path / f"out/{name}/take.safetensors") for name in ("door", "door_2")]
    assert not torch.equal(*(take.integration[0][:, :, 0] for take in takes))


def test_a_file_that_the_workflow_loads_is_noticed_when_it_is_replaced(
    server, base, write, tmp_path
):
    workflow = shipped("layered_scene")
    workflow["bed"] = {"class_type": "LoadAudio", "inputs": {"audio": "bed.wav"}}
    inputs_of(workflow, "StemweaveStemMixer")["audio.audio0"] = ["bed", 0]
    (tmp_path / "own.json").write_text(json.dumps(workflow))
    write("a", sound())
    for hertz, outcome in [(440, "1 rendered."), (440, "1 unchanged."), (880, "1 rendered.")]:
        wavfile.write(base / "input/bed.wav", 48_000, tone(hertz, 0.5, 48_000))
        assert outcome in run(*RENDER, "--server", server.url, "--workflow", "own.json").stderr


def test_a_file_outside_the_scenes_folder_is_sent_only_with_consent(server, write, tmp_path):
    wavfile.write(tmp_path / "private.wav", 48_000, tone(440, 0.3, 48_000))
    write("a", sound(recording=str(tmp_path / "private.wav")))
    write("b", sound(recording="../private.wav", name="\x1b[2Jb"))
    refused = run(*STARTER, "--server", server.url)
    assert (refused.returncode, delivered(tmp_path)) == (2, [])
    assert refused.stderr.count("outside the scene's folder") == 4  # each again in the summary
    allowed = run(*STARTER, "--server", server.url, "--allow-outside-files")
    assert (allowed.returncode, delivered(tmp_path)) == (0, ["a", "b"])
    assert "\x1b" not in refused.stderr + allowed.stderr


def test_the_take_of_a_job_that_fails_after_sampling_is_kept(server, write, tmp_path):
    workflow = shipped("video_with_stems")
    workflow["bed"] = {
        "class_type": "EmptyAudio",
        "inputs": {"duration": 0, "sample_rate": 8000, "channels": 1},
    }
    inputs_of(workflow, "StemweaveStemMixer")["audio.audio0"] = ["bed", 0]
    (tmp_path / "own.json").write_text(json.dumps(workflow))
    write("a", video("a"))
    result = run(*REHEARSE, "--server", server.url, "--workflow", "own.json")
    (take,) = tmp_path.glob("out/*.safetensors")
    assert (result.returncode, f"Its take is kept as out/{take.name}" in result.stderr) == (1, True)
    assert load_take(take).integration


def test_a_server_that_restarts_is_waited_for(write, tmp_path):
    for seed in range(4):
        write(f"shot{seed}", sound(seed) | {"seconds": 8})
    with (
        stand_in_server(tmp_path / "base", tmp_path / "base/out") as first,
        running(*STARTER, "--server", first.url) as process,
    ):
        until(lambda: delivered(tmp_path))
        first.process.kill()
        first.process.wait()
        with subprocess.Popen(first.process.args, stderr=subprocess.DEVNULL) as second:
            try:
                _, said = process.communicate(timeout=300)
            finally:
                second.kill()
    assert (process.returncode, f"Waiting for {first.url}" in said) == (0, True), said
    assert delivered(tmp_path) == [f"shot{seed}" for seed in range(4)]


def test_a_later_host_is_started_with_its_own_name_for_offline(tmp_path):
    (tmp_path / "comfy").mkdir()
    (tmp_path / "comfy/cli_args.py").write_text('parser.add_argument("--offline")')
    command = servers.command(tmp_path, tmp_path / "base", {})
    assert ("--offline" in command, "--disable-api-nodes" in command) == (True, False)


@pytest.mark.parametrize("ours_runs", [True, False])
@posix_only
def test_ctrl_c_cancels_only_its_own_jobs(server, write, ours_runs):
    def queue():
        return [job[1] for jobs in server.request("/queue").values() for job in jobs]

    until(lambda: not queue())  # a cancelled job takes a moment to leave
    endless = {"sigmas": {"steps": 1000}}
    other = rehearsal_graph(small_scene(method=endless))
    write("a", sound() | {"seconds": 600})
    theirs = None if ours_runs else server.submit(other)
    with running(*STARTER, "--server", server.url) as process:
        until(lambda: set(queue()) - {theirs})
        theirs = theirs or server.submit(other)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=60)
    assert (process.returncode, "1 left to do." in said) == (130, True)
    until(lambda: queue() == [theirs])
    time.sleep(1)
    assert queue() == [theirs]
    server.request(f"/api/jobs/{theirs}/cancel", {})


@pytest.mark.slow
def test_a_batch_with_an_invalid_and_a_cancelled_scene_ends_level_and_resumes(tmp_path_factory):
    figures = batch.measure(30, tmp_path_factory.mktemp("batch"))
    assert re.findall(r"\d+ \w+", figures["runs"][0])[:3] == [
        "1 invalid",
        "28 rendered",
        "1 failed",
    ]
    assert re.findall(r"\d+ \w+", figures["runs"][1])[:3] == [
        "1 invalid",
        "28 unchanged",
        "1 rendered",
    ]
    assert figures["server_mib_after"][28] < 1.15 * figures["server_mib_after"][12]
