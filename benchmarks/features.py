"""Seconds for each feature, by node, HTTP and command line, at the usual size and ten times it.

The models are stand-ins or take one step, so that the pack's own work is what shows.
"""

import json
import re
import subprocess
import sys
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import folder_paths
import nodes as host_nodes
import torch

from ..cli.orders import with_scene
from ..cli.workflows import Graph, inputs_of, shipped
from ..core.scene.reading import scene_from_data
from ..core.scene.scene import Scene
from ..core.sonicweave.training.batches import Problems
from ..core.sonicweave.training.settings import PRESETS
from ..nodes.encoding import EncodeScene
from ..nodes.host import folders
from ..nodes.mechanisms import EntityRouter
from ..nodes.mixer import StemMixer
from ..nodes.scene import SceneNode
from ..nodes.stems import CheckStems, DecodeStems, SaveStems
from ..nodes.takes import LoadTake, MakeTake, SaveTake
from ..tests.graph import empty_latent, full_size_latent, load_model
from ..tests.rehearsal import stand_ins
from ..tests.rehearsal.packs.stand_in_nodes import TextEncoder
from ..tests.rehearsal.stage import stand_in_server
from .sound_parts import prepared_noise
from .timing import best_of

SIZES = {"usual": (4, 10), "40 stems": (40, 10), "100 s": (4, 100)}  # stems and seconds
Works = Iterator[tuple[str, Callable[[], object]]]
_seeds = count()


def _scene(stems: int, seconds: int) -> Scene:
    """A window every 5 s in each stem."""
    sources = [
        {
            "name": f"bell {n}",
            "prompt": f"a bell rings {n}",
            "windows": [[at + n % 3, at + n % 3 + 1.5] for at in range(0, seconds, 5)],
            "box": [0.2, 0.2, 0.6, 0.6],
        }
        for n in range(stems)
    ]
    picture = {"prompt": "a yard", "width": 384, "height": 256}
    return scene_from_data({"seconds": seconds, "picture": picture, "sources": sources})


def _reseeded(scene: Scene) -> Scene:
    """Or a cache would answer."""
    return scene.model_copy(update={"seed": next(_seeds)})


def _by_node(scene: Scene) -> Works:
    clip = scene.clip.padded()
    yield "scene", partial(SceneNode.execute, json.dumps(scene.resolved()))
    yield "encoding", lambda: EncodeScene.execute(TextEncoder(), scene)

    frames = torch.linspace(0, 1, clip.frames)[:, None, None, None].add(
        torch.rand(clip.height, clip.width, 3) / 8
    )
    masks = {f"mask{n}": frames[..., 0] for n in range(len(scene.sources))}
    model = load_model(stand_ins.DEV)
    yield "mask pooling", partial(EntityRouter.execute, model, scene, masks, "\n".join(scene.names))

    latent, vae = full_size_latent(scene), host_nodes.VAELoader().load_vae(stand_ins.AUDIO_VAE)[0]
    yield "decoding", (decode := partial(DecodeStems.execute, latent, vae, scene, frames))
    stems = decode()[0]
    sound = replace(stems, frames=None)
    controls = {"pan": 0.3, "gate": True, "fade_in": 1, "fade_out": 1, "nudge_ms": 20}
    overrides = json.dumps(dict.fromkeys(scene.names, controls))
    yield "checks", partial(CheckStems.execute, sound)
    yield "mixing", partial(StemMixer.execute, sound, None, overrides, normalize=True, player=False)
    yield "mixing for the player", partial(StemMixer.execute, stems)
    yield "export of sound", partial(SaveStems.execute, sound, submixes=True)
    yield "export with MP4", partial(SaveStems.execute, stems)
    yield "export with ProRes", partial(SaveStems.execute, stems, prores=True)

    take = MakeTake.execute(scene, empty_latent(scene), latent)[0]
    yield "take save", lambda: SaveTake.execute(replace(take, scene=_reseeded(scene)))
    yield "take load", partial(LoadTake.execute, folders.take_files()[0])

    settings, clips = PRESETS["starter"], round(10 * len(scene.sources) * clip.seconds)
    problems = Problems(prepared_noise(folders.output(f"{clips}"), clips, settings), settings, 0, 1)
    yield (
        "an epoch's data loading",
        lambda: [problems[n] for n in range(clips // settings.batch_size)],
    )


def _starter_workflow() -> Graph:
    graph = shipped("layered_scene")
    inputs_of(graph, "StemweaveSoundSigmas")["steps"] = 1
    inputs_of(graph, "StemweaveStemMixer")["player"] = False
    return graph


def _by_http(scene: Scene, server: Any) -> Works:
    def check() -> None:
        text = json.dumps(scene.resolved()).encode()
        with urllib.request.urlopen(f"{server.url}/stemweave/scene", text) as answer:
            answer.read()

    def run(graph: Graph) -> None:
        assert server.wait(server.submit(graph))["status"]["completed"]

    def deliver() -> None:
        take = MakeTake.execute(_reseeded(scene), empty_latent(scene), full_size_latent(scene))[0]
        nodes: dict[str, dict[str, Any]] = {
            "StemweaveLoadTake": {"file": SaveTake.execute(take).ui["take"][0]},
            "VAELoader": {"vae_name": stand_ins.AUDIO_VAE},
            "StemweaveDecodeStems": {"samples": ["0", 2], "scene": ["0", 1], "audio_vae": ["1", 0]},
            "StemweaveCheckStems": {"stems": ["2", 0], "max_spill": 0.05},
            "StemweaveSaveStems": {"stems": ["3", 0], "folder": ""},
        }
        run({str(n): {"class_type": k, "inputs": v} for n, (k, v) in enumerate(nodes.items())})

    yield "check", check
    yield "take to checked stems", deliver
    yield "starter render", lambda: run(with_scene(_starter_workflow(), _reseeded(scene)))


def _by_command(scene: Scene, server: Any) -> Works:
    file, workflow = (Path(folder_paths.base_path, name) for name in ("scene.json", "api.json"))
    workflow.write_text(json.dumps(_starter_workflow()))

    def command(*arguments: object) -> None:
        file.write_text(json.dumps(_reseeded(scene).resolved()))
        words = [sys.executable, "-P", "-m", "stemweave.cli", *map(str, arguments), str(file)]
        subprocess.run(words, check=True, capture_output=True)

    yield "check", partial(command, "check")
    place = ("--server", server.url, "--out", file.with_name("delivered"))
    yield "starter render", partial(command, "render", "--workflow", workflow, *place)


def measure() -> dict[str, Any]:
    base = Path(folder_paths.base_path)
    folders.register()
    stand_ins.write_all(base / "models")
    figures: dict[str, Any] = defaultdict(dict)
    with stand_in_server(base, folders.output()) as server:
        log = (base / "server.log").read_text("utf-8")
        figures["added to ComfyUI's start"] = float(
            re.findall(r"([\d.]+) seconds: .*pack.stemweave", log)[0]
        )
        for size, shape in SIZES.items():
            scene = _scene(*shape)
            ways = {
                "node": _by_node(scene),
                "HTTP": _by_http(scene, server),
                "command": _by_command(scene, server),
            }
            for way, works in ways.items():
                for name, work in works:
                    seconds = best_of(2 if size == "usual" else 1, work)  # the first warms up
                    figures[f"{name}, by {way}"][size] = round(seconds, 3)
                    print(f"{size}: {name}, by {way}: {seconds:.3f}", file=sys.stderr)
    return figures
