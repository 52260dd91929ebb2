"""The pack as users get it: in custom_nodes, from the Registry, or as a package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomllib

from stemweave.cli import server
from stemweave.cli.workflows import shipped
from stemweave.tests.graph import small_scene
from stemweave.tests.host import HOST, ROOT
from stemweave.tests.media import read_render
from stemweave.tests.rehearsal.stage import Server

# Libraries that ComfyUI does not need, and helpers of its own that we call.
WITHOUT_EXTRAS = """
import asyncio, sys
from dataclasses import replace
from stemweave.tests.host import import_host
import_host(sys.argv[1])
import comfy.model_prefetch, comfy.samplers, server
sys.modules |= dict.fromkeys(["accelerate", "opentimelineio", "torchcodec", "torchaudio"])
del comfy.utils.reshape_mask, comfy.utils.unpack_latents, comfy.samplers.calc_cond_batch
del comfy.patcher_extension.add_wrapper_with_key, comfy.model_prefetch.cleanup_prefetch_queues

import stemweave, torch
pack = asyncio.run(stemweave.comfy_entrypoint())
asyncio.run(pack.on_load())
print(len([node.GET_SCHEMA() for node in asyncio.run(pack.get_node_list())]))

from stemweave.core.stems.audio import read_audio
from stemweave.core.stems.footage import read_footage
from stemweave.core.scene.reading import parse_scene
from stemweave.tests.stems import mixed, pitch, save, stems_of, tone
scene = parse_scene("seconds: 1\\nsources: [{name: a, prompt: a}]")
stems = replace(stems_of(scene, a=tone()), frames=torch.rand(25, 32, 32, 3))
folder = save(mixed(stems)[0]).parent
print(pitch(read_audio(folder / "mix.wav", 48_000)[0]))
print(read_footage((folder / "video.mp4").read_bytes()).clip.frames)

from stemweave.nodes.sound import CPEMoEDiTLoader
print(CPEMoEDiTLoader.execute("starter")[2].decode(torch.zeros(1, 64, 2)).numel())
"""


def without_this_checkout():
    """The environment, with the host's own packages but no `stemweave` on the path."""
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    kept = [path for path in paths if not Path(path, "stemweave").exists()]
    return os.environ | {"PYTHONPATH": os.pathsep.join(kept)}


def copy_of_the_pack(folder, *left_out):
    ignored = (ROOT / ".gitignore").read_text().split()
    patterns = [pattern.strip("/") for pattern in (".git", *ignored, *left_out)]
    return shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(*patterns))


def test_the_registrys_archive_runs_in_custom_nodes_under_any_name(tmp_path, monkeypatch):
    name = "ComfyUI-Stemweave 0.1 (é)"
    pack = copy_of_the_pack(
        tmp_path / "custom_nodes" / name, *(ROOT / ".comfyignore").read_text().split()
    )
    assert not any((pack / part).exists() for part in ("tests", "benchmarks", "run.py"))
    monkeypatch.setenv("PYTHONPATH", without_this_checkout()["PYTHONPATH"])
    command = [sys.executable, str(HOST / "main.py"), "--cpu", "--base-directory", str(tmp_path)]
    command += ["--disable-api-nodes", "--database-url", "sqlite:///:memory:"]
    with server.started(command, tmp_path / "log") as running:
        comfyui = Server(*running)
        comfyui.wait(comfyui.submit(shipped("layered_scene")))
        assert any(path.endswith("/stemweave.js") for path in comfyui.request("/extensions"))
    (manifest,) = tmp_path.glob("output/stemweave/*/manifest.json")
    assert all(stem.any() for stem in read_render(manifest)[1].values())


BELL = {"name": "bell", "prompt": "a bell rings", "windows": "0.2-0.8"}


@pytest.mark.slow
def test_the_package_renders_from_outside_the_checkout(tmp_path):
    source, installed = copy_of_the_pack(tmp_path / "source"), tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", installed, source]
    subprocess.run(pip, check=True, capture_output=True)
    shutil.rmtree(source)
    variables = without_this_checkout() | {"STEMWEAVE_CACHE": str(tmp_path / "cache")}
    variables["PYTHONPATH"] += os.pathsep + str(installed)
    (tmp_path / "yard.json").write_text(json.dumps(small_scene(sources=[BELL]).resolved()))
    command = [shutil.which("stemweave", path=installed / "bin"), "render", "yard.json"]
    command += ["--model", "starter", "--comfyui", HOST, "--out", "out"]
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert list(read_render(tmp_path / "out/yard/manifest.json")[1]) == ["bell"]
    assert (installed / "stemweave/starter/video_starter.safetensors").is_file()
    assert (installed / "stemweave/web/timeline/editor.js").is_file()


def test_every_node_registers_and_files_work_without_extras_ffmpeg_or_a_hosts_helpers(
    tmp_path, nodes
):
    command = [sys.executable, "-P", "-c", WITHOUT_EXTRAS, tmp_path]
    result = subprocess.run(command, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert result.stdout.split()[-4:] == [str(len(nodes)), "440.0", "25", "2048"], result.stderr


def test_pyproject_meets_the_registrys_rules():
    file = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project = file["project"]
    assert re.fullmatch(r"[a-z]([-_.]?[a-z0-9]){0,48}", project["name"])
    assert re.fullmatch(r"\d+\.\d+\.\d+", project["version"])
    assert (ROOT / project["license"]["file"]).is_file()
    assert project["description"]
    assert file["tool"]["comfy"]["DisplayName"]
