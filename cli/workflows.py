"""Workflows in the form that ComfyUI's API takes: the shipped ones, and a user's own."""

import json
from pathlib import Path
from typing import Any

from ..core.documents import faults_in, parse_document, read_text
from ..core.errors import StemweaveError
from ..starter import NAME, VIDEO_NAME

Graph = dict[str, dict[str, Any]]

LTX = "ltx-2.5"
BY_MODEL = {LTX: "video_with_stems", VIDEO_NAME: "video_starter", NAME: "layered_scene"}
VIDEO_STARTER_LOADER = "StemweaveVideoStarterLoader"
_FOLDER = Path(__file__).parents[1] / "workflows/api"


def shipped(name: str) -> Graph:
    return json.loads((_FOLDER / f"{name}.json").read_text("utf-8"))


def shipped_for(model: str, has_clip: bool) -> Graph:
    if not has_clip or model == NAME:
        return shipped(BY_MODEL[model])
    return shipped("foley") if model == LTX else on_video_starter("foley")


def on_video_starter(workflow: str) -> Graph:
    """Any LTX-2.5 workflow, with the one loader in place of the others, and no tracker."""
    graph = shipped(workflow)
    outputs = {"UNETLoader": 0, "CLIPLoader": 1, "VAELoader": 2, "LatentUpscaleModelLoader": 4}
    for key in [key for key, node in graph.items() if node["class_type"] in outputs]:
        loader = graph.pop(key)
        is_audio_vae = "audio" in loader["inputs"].get("vae_name", "")
        relink(graph, [key, 0], ["starter", 3 if is_audio_vae else outputs[loader["class_type"]]])
    graph["starter"] = {"class_type": VIDEO_STARTER_LOADER, "inputs": {"weights": "float"}}
    for tracker in nodes_of(graph, "StemweaveTrackEntities"):
        tracker["inputs"]["sam2"] = "none"
    return graph


def starter_in(graph: Graph) -> str:
    """The name of the starter that the workflow loads, or ""."""
    if keys_of(graph, VIDEO_STARTER_LOADER):
        return VIDEO_NAME
    loaders = nodes_of(graph, "StemweaveCPEMoEDiTLoader")
    return NAME if any(NAME in loader["inputs"].values() for loader in loaders) else ""


def read_workflow(path: Path) -> Graph:
    with faults_in(path):
        graph = parse_document(read_text(path))
        if not isinstance(graph, dict) or not all(map(_is_node, graph.values())):
            raise StemweaveError("this is not an API workflow. Save one with File, Export (API).")
        inputs_of(graph, "StemweaveScene")
        inputs_of(graph, "StemweaveSaveStems")
    return graph


def _is_node(node: object) -> bool:
    return isinstance(node, dict) and "class_type" in node and isinstance(node.get("inputs"), dict)


def keys_of(graph: Graph, class_type: str) -> list[str]:
    return [key for key, node in graph.items() if node["class_type"] == class_type]


def nodes_of(graph: Graph, class_type: str) -> list[dict[str, Any]]:
    return [graph[key] for key in keys_of(graph, class_type)]


def inputs_of(graph: Graph, class_type: str) -> dict[str, Any]:
    if len(nodes := nodes_of(graph, class_type)) != 1:
        raise StemweaveError(f"the workflow needs one {class_type} node, and has {len(nodes)}")
    return nodes[0]["inputs"]


def relink(graph: Graph, old: list[Any], new: list[Any]) -> None:
    """Every input that reads the output `old` reads `new` instead."""
    for inputs in (node["inputs"] for node in graph.values()):
        inputs |= {name: new for name, value in inputs.items() if value == old}


def drop_players(graph: Graph) -> None:
    """Nobody listens to a headless run."""
    for mixer in nodes_of(graph, "StemweaveStemMixer"):
        mixer["inputs"]["player"] = False
