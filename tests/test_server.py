"""The shipped workflow in a real ComfyUI server."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from stemweave.cli.server import model_places
from stemweave.cli.workflows import inputs_of, nodes_of, shipped
from stemweave.core.errors import StemweaveError
from stemweave.nodes.host import folders
from stemweave.tests.graph import small_scene
from stemweave.tests.host import ROOT, host_runs_ltx_25
from stemweave.tests.media import read_render, read_video
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.stage import (
    WORKFLOW,
    rehearsal_graph,
    shrunk,
    stand_in_server,
)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("server")
    stand_ins.write_all(base / "models")
    stand_ins.transformer(base / "models/diffusion_models/new.safetensors", 0, ltx_25=True)
    stand_ins.transformer(
        base / "models/diffusion_models/old.safetensors", 0, cross_attention_adaln=False
    )
    return base


@pytest.fixture(scope="module")
def server(base):
    with stand_in_server(base, base / "out", "--preview-method", "latent2rgb") as server:
        yield server


def graph_of(**changes):
    return rehearsal_graph(shrunk(small_scene(**changes)))


def render(server, base, graph):
    """The manifest's path, and the classes of the nodes that ran."""
    history = server.wait(server.submit(graph))
    cached = dict(history["status"]["messages"])["execution_cached"]["nodes"]
    (file,) = (f for output in history["outputs"].values() for f in output.get("manifest", []))
    ran = {node["class_type"] for key, node in graph.items() if key not in cached}
    return base / "out" / file["subfolder"] / file["filename"], ran


def test_rehearse_renders_the_authors_scene_and_a_restart_records_no_carrier(tmp_path):
    def rehearse(out):
        scene = ROOT / "tests/scenes/harbour_office.yaml"
        command = [
            sys.executable,
            "-m",
            "stemweave.tests.rehearsal",
            scene,
            "--out",
            tmp_path / out,
        ]
        variables = os.environ | {"STEMWEAVE_CACHE": str(tmp_path)}
        result = subprocess.run(command, capture_output=True, text=True, env=variables)
        assert result.returncode == 0, result.stderr
        assert "the output is noise" in result.stderr
        entries = {entry: entry.stat().st_mtime_ns for entry in tmp_path.rglob("*_carrier_cache/*")}
        return tmp_path / result.stdout.strip(), entries

    path, entries = rehearse("first")
    manifest, stems, mix = read_render(path)
    assert list(stems) == ["clerk_line", "barks", "skipper_line", "rain"]
    assert mix.shape == (2, 478_080)
    assert np.array_equal(sum(stems.values()), mix)
    assert all(stem.any() for stem in stems.values())
    assert manifest["warnings"] == []
    assert manifest["scene"]["sources"][1]["windows"] == [[3.3, 4.2], [8.4, 9.4]]
    frames, rate, _ = read_video(path.with_name(manifest["video"]))
    assert (frames.shape, rate) == ((249, 112, 192, 3), 25)
    assert len(entries) == 5  # three timed kinds, and a quiet carrier for each stage

    again, entries_after = rehearse("second")
    assert entries_after == entries
    assert np.array_equal(read_render(again)[2], mix)


def test_serving_reads_the_hosts_models_but_caches_carriers_elsewhere(tmp_path):
    host, base = tmp_path / "host", tmp_path / "base"
    stand_ins.write_all(host / "models")
    (host / "models" / folders.CARRIER_CACHE).mkdir()
    with stand_in_server(base, base / "out", places=model_places(host, base / "models")) as server:
        server.wait(server.submit(graph_of()))
    assert list((host / "models" / folders.CARRIER_CACHE).iterdir()) == []
    assert len(list((base / "models" / folders.CARRIER_CACHE).iterdir())) == 4


def test_changing_a_gain_samples_nothing(server, base):
    graph = graph_of()
    before = read_render(render(server, base, graph)[0])[1]
    inputs_of(graph, "StemweaveStemMixer")["overrides"] = '{"dog": {"gain": 0.25}}'
    path, ran = render(server, base, graph)
    assert ran == {"StemweaveStemMixer", "StemweaveSaveStems", "StemweaveSaveTake"}
    after = read_render(path)[1]
    balance = [stems["dog"].max() / stems["bell"].max() for stems in (before, after)]
    assert balance[1] == pytest.approx(balance[0] / 4, rel=1e-3)


def test_the_same_job_again_lists_files_that_exist(server, base):
    shutil.rmtree(render(server, base, graph_of())[0].parent)
    assert render(server, base, graph_of())[0].exists()


def test_source_nodes_and_saved_carriers_work_over_the_api(server, base):
    graph = graph_of()
    fields = {"name": "cat", "prompt": "meows", "kind": "cat", "windows": "0.2-0.6", "visible": ""}
    fields |= {"box": "", "gain": 1.0, "in_scene": True, "exclude": ""}
    graph["cat"] = {"class_type": "StemweaveSource", "inputs": fields}
    inputs_of(graph, "StemweaveScene")["sources"] = ["cat", 0]
    replay = nodes_of(graph, "StemweaveCarrierReplay")[0]["inputs"]
    saving = {"carriers": replay["carriers"], "name": "kept"}
    graph["keep"] = {"class_type": "StemweaveSaveCarriers", "inputs": saving}
    _, stems, mix = read_render(render(server, base, graph)[0])
    assert list(stems) == ["dog", "bell", "rain", "cat"]

    graph["keep"] = {
        "class_type": "StemweaveLoadCarriers",
        "inputs": {"file": "kept.safetensors", "kind": ""},
    }
    replay["carriers"] = ["keep", 0]
    assert np.array_equal(read_render(render(server, base, graph)[0])[2], mix)


def test_a_bad_scene_is_refused_as_it_is_queued(server):
    graph = graph_of()
    bad = {"sources": [{"name": "dog", "prompt": "barks", "windows": [[2, 1]]}]}
    inputs_of(graph, "StemweaveScene")["text"] = json.dumps(bad)
    with pytest.raises(StemweaveError, match="source 'dog', windows item 1"):
        server.submit(graph)


def assert_stops_before_sampling(server, graph, message):
    job = server.submit(graph)
    with pytest.raises(StemweaveError, match=message):
        server.wait(job)
    events = dict(server.request(f"/history/{job}")[job]["status"]["messages"])
    ran = {graph[key]["class_type"] for key in events["execution_error"]["executed"]}
    assert not ran & {"SamplerCustomAdvanced", "StemweaveCarrierCapture"}


@pytest.mark.parametrize("stage", [0, 1])
def test_the_wrong_model_in_either_stage_stops_before_sampling(server, stage):
    faults = {"old.safetensors": "is an LTX-2.0 model"}
    if not host_runs_ltx_25():
        faults["new.safetensors"] = r"is an LTX-2.5 file.*0\.32 or later"
    for seed, (file, message) in enumerate(faults.items(), start=100):
        graph = graph_of(seed=seed)
        nodes_of(graph, "UNETLoader")[stage]["inputs"]["unet_name"] = file
        assert_stops_before_sampling(server, graph, f"{file} {message}")


def test_a_visible_source_without_a_mask_stops_before_sampling(server):
    graph = graph_of(sources=[{"name": "dog", "prompt": "barks", "visible": "a dog"}])
    del inputs_of(graph, "StemweaveTrackEntities")["masks.mask0"]
    assert_stops_before_sampling(server, graph, "source 'dog' is visible, but cannot be found")


def test_a_cancelled_job_stops_and_the_next_one_runs(server, base):
    graph = rehearsal_graph(small_scene(method={"sigmas": {"steps": 1000}}))
    job = server.submit(graph)
    while (
        "Recording carrier 1 of 3: dog"
        not in (base / "server.log").read_text().rsplit("got prompt")[-1]
    ):
        assert not server.request(f"/history/{job}")
        time.sleep(0.05)
    server.request("/interrupt", {"prompt_id": job})
    with pytest.raises(StemweaveError, match="cancelled"):
        server.wait(job)
    assert render(server, base, graph_of(seed=5))[0].exists()


def test_the_workflows_widgets_are_the_defaults_and_every_input_has_a_tooltip(server):
    schemas = {k: v for k, v in server.request("/object_info").items() if k.startswith("Stemweave")}
    for name, schema in schemas.items():
        inputs = schema["input"]["required"] | schema["input"].get("optional", {})
        assert all(options.get("tooltip") for _, options in inputs.values()), name
        for node in nodes_of(shipped(WORKFLOW), name):
            for key, value in node["inputs"].items():
                if key in inputs and key != "text":
                    assert inputs[key][1].get("default", value) == value, (name, key)
