"""Scenes from text and files, in our format or the authors'."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..documents import faults_in, parse_document, read_text, validate
from ..errors import StemweaveError
from .authors import import_scene, is_authors_scene
from .scene import Scene, Source


def in_our_format(data: Any) -> Mapping[str, Any]:
    """Not yet validated. The other files that lie beside scenes are told apart."""
    if not isinstance(data, Mapping):
        raise StemweaveError('this is not a scene. One starts like {"picture": …, "sources": […]}')
    is_api_workflow = any(isinstance(v, Mapping) and "class_type" in v for v in data.values())
    if is_api_workflow or {"nodes", "links"} <= data.keys():
        raise StemweaveError(
            "this is a workflow, not a scene. Export the scene from its Scene node, or give the "
            "workflow to --workflow."
        )
    if {"sample_rate", "stems"} <= data.keys():
        raise StemweaveError(
            "this is a render's manifest, not a scene. Copy its `scene` to a file."
        )
    if isinstance(data.get("stems"), Mapping) and not {"visual", "sound_entities"} & data.keys():
        raise StemweaveError("this is an edit, not a scene. Put it in the Edit Take node.")
    return import_scene(data) if is_authors_scene(data) else data


def scene_from_data(data: Any, more_sources: Sequence[Source] = ()) -> Scene:
    data = in_our_format(data)
    listed = data.get("sources") or []
    if more_sources and isinstance(listed, list):
        data = {**data, "sources": [*listed, *(source.model_dump() for source in more_sources)]}
    return validate(Scene, data)


def parse_scene(text: str, more_sources: Sequence[Source] = ()) -> Scene:
    return scene_from_data(parse_document(text), more_sources)


def read_scene(path: Path) -> Scene:
    with faults_in(path):
        return parse_scene(read_text(path))
