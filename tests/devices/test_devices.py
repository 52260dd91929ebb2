"""Every shipped workflow leaves no tensor on the wrong device."""

import re
from fractions import Fraction
from pathlib import Path

import pytest
from PIL import Image
from scipy.io import wavfile

from stemweave.cli.client import listed
from stemweave.cli.orders import with_scene
from stemweave.cli.workflows import inputs_of, keys_of, nodes_of, shipped
from stemweave.core.errors import StemweaveError
from stemweave.tests.graph import small_scene
from stemweave.tests.host import ROOT
from stemweave.tests.media import clip_file
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.stage import PACKS, rehearsal_graph, stand_in_server, with_stand_ins
from stemweave.tests.sonicweave.parts import tone

NAMES = sorted(file.stem for file in ROOT.glob("workflows/api/*.json"))
METHOD = {"sigmas": {"steps": 1}, "capture": {"width": 32, "height": 32, "frames": 9}}
BELL = {"name": "dog", "prompt": "a bell", "windows": "0.1-0.4", "box": [0, 0, 0.5, 1]}
SOURCES = [BELL, {"name": "rain", "prompt": "rain", "recording": "recording.wav"}]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("devices")
    stand_ins.write_all(base / "models")
    (base / "input").mkdir()
    Image.new("RGB", (200, 100), "red").save(base / "input/example.png")
    wavfile.write(base / "input/recording.wav", 48_000, tone(440, 2.5, 48_000))
    (base / "input/clip.mp4").write_bytes(clip_file((1280, 48), 12, Fraction(16)))
    return base


@pytest.fixture(scope="module")
def run(base):
    packs = {"custom_nodes": [*PACKS, Path(__file__).with_name("packs")]}
    with stand_in_server(base, base / "out", "--cpu", places=packs) as server:
        yield lambda graph: server.wait(server.submit(graph))


def prepared(name, run):
    picture = {"prompt": "a red lantern", "width": 128, "height": 64, "frames": 25}
    scene = small_scene(sources=SOURCES, method=METHOD, picture=picture)
    graph = shipped(name)
    if name == "edit_a_take":
        graph = with_stand_ins(graph)
        inputs_of(graph, "StemweaveLoadTake")["file"] = max(
            listed(run(rehearsal_graph(scene)), "take")
        )
        edit = "stems: {dog: {replace: {seed: 1}}}"
        inputs_of(graph, "StemweaveEditTake").update(edit=edit, picture="refit")
    elif name == "video_starter":
        picture |= {"width": 256, "height": 128, "frames": 41}
        graph = with_scene(graph, small_scene(sources=SOURCES, method=METHOD, picture=picture))
    elif name == "video_with_stems":
        picture |= {"image": "example.png"}
        graph = rehearsal_graph(small_scene(sources=SOURCES, method=METHOD, picture=picture))
    elif keys_of(graph, "UNETLoader"):
        graph = rehearsal_graph(scene, name)
    elif keys_of(graph, "StemweaveScene"):
        graph = with_scene(graph, scene)
    if name == "dialogue_from_a_still":
        inputs_of(graph, "StemweaveEmptySceneLatent")["recording_names"] = "rain"
    for sigmas in nodes_of(graph, "StemweaveSoundSigmas"):
        sigmas["inputs"]["steps"] = 2
    return graph


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_on_a_pretend_gpu_that_refuses_a_stray_tensor(base, run, name):
    def calls():
        with pytest.raises(StemweaveError, match="its tensors are on two devices"):
            run({"1": {"class_type": "LeftOnTheWrongDevice", "inputs": {}}})
        return int(
            re.findall(
                r"Calls on the pretend GPU: (\d+)", (base / "server.log").read_text("utf-8")
            )[-1]
        )

    graph, before = prepared(name, run), calls()
    assert listed(run(graph), "audio")
    assert calls() > before + 100
