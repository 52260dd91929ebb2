"""The shipped video workflows cut into jobs, each of which needs one large model.

The prompts pass between them as an encoded scene, and Stem Formation as a take.
"""

from copy import deepcopy
from typing import Any

from .workflows import Graph, keys_of, nodes_of, relink

_TAKE_LATENT, _TAKE_TRACKS = 2, 3  # among Load Take's outputs


def encoding(graph: Graph, slot: str) -> Graph:
    (encoder,) = keys_of(graph, "StemweaveEncodeScene")
    saving = _node("StemweaveSaveEncodedScene", encoded_scene=[encoder, 0], name=slot)
    return _needed_by(graph | {"save": saving}, "save")


def has_two_stages(graph: Graph) -> bool:
    return len(_takes(graph)) == 2


def forming(graph: Graph) -> Graph:
    """With the tracking, so that a source that cannot be found stops before anything samples."""
    graph = deepcopy(graph)
    (saver, formed), (_, final) = _takes(graph)
    formed["tracks"] = final["tracks"]
    return _needed_by(graph, saver)


def integrating(graph: Graph, take: str) -> Graph:
    graph = deepcopy(graph) | {"take": _node("StemweaveLoadTake", file=take)}
    _, (saver, final) = _takes(graph)
    for old, output in ((final["formation"], _TAKE_LATENT), (final["tracks"], _TAKE_TRACKS)):
        relink(graph, old, ["take", output])
    return _needed_by(graph, saver, *keys_of(graph, "StemweaveSaveStems"))


def _node(class_type: str, **inputs: Any) -> dict[str, Any]:
    return {"class_type": class_type, "inputs": inputs}


def already_encoded(graph: Graph, slot: str) -> Graph:
    graph = deepcopy(graph)
    (encoder,) = nodes_of(graph, "StemweaveEncodeScene")
    encoder |= _node("StemweaveLoadEncodedScene", name=slot)
    outputs = ("StemweaveSaveStems", "StemweaveSaveTake")
    return _needed_by(graph, *(key for kind in outputs for key in keys_of(graph, kind)))


def _takes(graph: Graph) -> list[tuple[str, dict[str, Any]]]:
    """Each stage's Save Take, with the inputs of its Make Take."""
    savers = keys_of(graph, "StemweaveSaveTake")
    pairs = [(key, graph[graph[key]["inputs"]["take"][0]]["inputs"]) for key in savers]
    return sorted(pairs, key=lambda pair: "integration" in pair[1])


def _needed_by(graph: Graph, *outputs: str) -> Graph:
    kept: Graph = {}
    pending = list(outputs)
    while pending:
        if (key := pending.pop()) not in kept:
            kept[key] = graph[key]
            pending += [link[0] for link in kept[key]["inputs"].values() if isinstance(link, list)]
    return kept
