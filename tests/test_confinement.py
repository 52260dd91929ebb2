"""Whatever a workflow or a request names, the pack stays inside ComfyUI's own folders."""

import json
import shutil
import urllib.request
from dataclasses import replace

import pytest
from scipy.io import wavfile

from stemweave.cli.orders import with_scene
from stemweave.cli.workflows import inputs_of, shipped
from stemweave.core.errors import StemweaveError
from stemweave.core.soundwich.carrier_files import load_carriers
from stemweave.core.soundwich.takes import load_take
from stemweave.nodes.carriers import LoadCarriers, SaveCarriers
from stemweave.nodes.encoding import LoadEncodedScene, SaveEncodedScene
from stemweave.nodes.host import folders
from stemweave.nodes.sound import CPEMoEDiTLoader
from stemweave.nodes.takes import LoadTake, SaveTake
from stemweave.nodes.tracking import TrackEntities
from stemweave.nodes.training import PrepareTrainingData
from stemweave.tests.graph import encode, small_scene
from stemweave.tests.rehearsal.stage import stand_in_server
from stemweave.tests.sonicweave.parts import tone
from stemweave.tests.stored import STORED


@pytest.fixture
def outside(tmp_path):
    """Good files of every kind, which no node may read, in a folder that no node may change."""
    folder = shutil.copytree(STORED, tmp_path / "outside")
    wavfile.write(folder / "line.wav", 8000, tone(440, 0.5, 8000))
    (folder / "line.txt").write_text("A bell rings.")
    before = sorted(folder.rglob("*"))
    yield folder
    assert sorted(folder.rglob("*")) == before


def ways_to(path):
    climbing = "../" * 30 + path.relative_to(path.anchor).as_posix()
    return [str(path), climbing, f"a/{climbing}", climbing.replace("/", "\\")]


@pytest.mark.parametrize(
    ("read", "file"),
    [
        (LoadTake.execute, "take.safetensors"),
        (LoadCarriers.execute, "carriers.safetensors"),
        (CPEMoEDiTLoader.execute, "checkpoint.safetensors"),
        (lambda name: PrepareTrainingData.execute(None, None, name), "."),
        (lambda name: TrackEntities.execute(None, scene=small_scene(), sam2=name), "."),
    ],
)
def test_no_node_reads_a_file_outside(outside, read, file):
    for name in ways_to(outside / file):
        with pytest.raises(
            (StemweaveError, FileNotFoundError), match=r"outside Comfy|no take|not found|is unknown"
        ):
            read(name)


def test_a_training_manifest_cannot_name_audio_outside(outside):
    manifest = folders.in_input("stranger.jsonl")
    manifest.parent.mkdir(exist_ok=True)
    for name in ways_to(outside / "line.wav"):
        manifest.write_text(json.dumps({"audio": name, "caption": "Rain."}))
        with pytest.raises(StemweaveError, match="outside ComfyUI's input folder"):
            PrepareTrainingData.execute(None, None, manifest.name)


def test_saved_files_stay_inside_whatever_they_are_called(outside):
    carriers, take = (
        load_carriers(STORED / "carriers.safetensors"),
        load_take(STORED / "take.safetensors"),
    )
    encoded = encode(small_scene())[0]
    for name in ways_to(outside / "new"):
        (said,) = SaveCarriers.execute(carriers, name).ui["text"]
        assert (folders.output(folders.CARRIERS) / said.removeprefix("Saved ")).is_file()
        named = replace(take, scene=take.scene.model_copy(update={"name": name}))
        assert SaveTake.execute(named).ui["take"][0] in folders.take_files()
        SaveEncodedScene.execute(encoded, name)
        assert LoadEncodedScene.execute(name)[0].prompts.keys() == encoded.prompts.keys()


def test_over_http_recordings_and_renders_stay_inside(outside, tmp_path):
    base = tmp_path / "server"
    with stand_in_server(base, base / "output") as server:
        for name in ways_to(outside / "line.wav"):
            address = f"{server.url}/stemweave/recording"
            with urllib.request.urlopen(address, name.encode()) as answer:
                assert "outside ComfyUI's input folder" in json.load(answer)["fault"]
            scene = small_scene(sources=[{"name": "a", "prompt": "a", "recording": name}])
            with pytest.raises(StemweaveError, match="outside ComfyUI's input folder"):
                server.wait(server.submit(with_scene(shipped("layered_scene"), scene)))

            place = name.removesuffix(".wav")[-190:]
            scene = small_scene(name=place, sources=[{"name": place, "prompt": "rain"}])
            graph = with_scene(shipped("layered_scene"), scene)
            inputs_of(graph, "StemweaveSaveStems")["folder"] = name
            server.wait(server.submit(graph))
    assert len(list((base / "output").rglob("manifest.json"))) == 4
