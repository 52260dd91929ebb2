"""Settings further down a workflow that do not fit its scene, found before anything samples.

A workflow is in the form that ComfyUI's API takes.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .documents import faults_in, parse_document, validate
from .errors import StemweaveError
from .scene.scene import Scene
from .scene.values import Name
from .stems.timecode import parse_timecode

Workflow = Mapping[str, Mapping[str, Any]]

_GIVES_A_SCENE = {
    "StemweaveScene",
    "StemweaveFootage",
    "StemweaveLoadTake",
    "StemweaveLoadEncodedScene",
}
_NAMES_SOURCES = {  # by node: its title, and its inputs that do
    "StemweaveStemMixer": ("Stem Mixer", ["overrides", "stem"]),
    "StemweaveTrackEntities": ("Track Entities", ["overrides", "mask_names"]),
    "StemweaveEntityRouter": ("Entity Router", ["mask_names"]),
    "StemweaveEmptySceneLatent": ("Empty Scene Latent", ["recording_names"]),
    "StemweaveLockStems": ("Lock Stems", ["names"]),
}
_HOLDS_THE_STILL = {
    "StemweaveEmptySceneLatent": "Empty Scene Latent's vae",
    "StemweaveLockStems": "Lock Stems' vae",
}
CLIP_NEEDS_FOLEY = (
    "The scene has a picture.clip, which this workflow would not use. Export the scene, and import "
    "it into the foley template."
)
_AUDIO_STEM = re.compile(r"audio\d+(_\d+)*")  # what the mixer calls an AUDIO input


def check_wiring(workflow: Workflow, key: str, scene: Scene) -> None:
    """Of the nodes that work on the scene that the node `key` gives, and on no other."""
    for other, node in workflow.items():
        kind, inputs = node["class_type"], node["inputs"]
        if not kind.startswith("Stemweave") or _scene_givers(workflow, other) != {key}:
            continue
        title, naming = _NAMES_SOURCES.get(kind, ("", []))
        if kind in _HOLDS_THE_STILL and scene.picture.image and "vae" not in inputs:
            raise StemweaveError(
                f"The scene has a picture.image. Connect {_HOLDS_THE_STILL[kind]}."
            )
        if kind == "StemweaveEmptySceneLatent" and scene.picture.clip and "picture" not in inputs:
            raise StemweaveError(CLIP_NEEDS_FOLEY)
        for name in (name for name in naming if isinstance(inputs.get(name), str)):
            with faults_in(f"{title}, {name}"):
                for source in _names_in(name, inputs[name]):
                    if not (kind == "StemweaveStemMixer" and _AUDIO_STEM.fullmatch(source)):
                        scene.source(source)
        if kind == "StemweaveSaveStems" and isinstance(inputs.get("timecode"), str):
            parse_timecode(inputs["timecode"], scene.clip.fps)


def _names_in(input_name: str, text: str) -> list[str]:
    if input_name == "overrides":
        return list(validate(dict[Name, Any], parse_document(text) or {}))
    return names_in(text)


def names_in(text: str) -> list[str]:
    """One on each line."""
    return validate(list[Name], [line for line in text.splitlines() if line.strip()])


def _scene_givers(workflow: Workflow, key: str) -> set[str]:
    """The nearest on each path to this node. Footage's scene is the Scene node's, made to fit."""
    seen, pending = set(), list(_linked(workflow[key]))
    while pending:
        if (other := pending.pop()) not in seen and other in workflow:
            seen.add(other)
            if workflow[other]["class_type"] not in _GIVES_A_SCENE:
                pending += _linked(workflow[other])
    givers = {other for other in seen if workflow[other]["class_type"] in _GIVES_A_SCENE}
    return givers - {earlier for other in givers for earlier in _linked(workflow[other])}


def _linked(node: Mapping[str, Any]) -> Iterator[str]:
    return (value[0] for value in node["inputs"].values() if isinstance(value, list) and value)
