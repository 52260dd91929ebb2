"""Workflows in the form that ComfyUI's API takes: the shipped ones, and a user's own."""

import json
from pathlib import Path
from typing import Any

from ..core.documents import faults_in, parse_document, read_text
from ..core.errors import StemweaveError

Graph = dict[str, dict[str, Any]]

BY_MODEL = {
    "ltx-2.5": "video_with_stems",
    "video-starter": "video_starter",
    "starter": "layered_scene",
}
_FOLDER = Path(__file__).parents[1] / "workflows/api"


def shipped(name: str) -> Graph:
    return json.loads((_FOLDER / f"{name}.json").read_text("utf-8"))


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
