"""Scenes from text and files, in our format or the authors'."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..documents import faults_in, parse_document, read_text, validate
from ..errors import StemweaveError
from .authors import import_scene, is_authors_scene
from .scene import Scene, Source


def scene_from_data(data: Any, more_sources: Sequence[Source] = ()) -> Scene:
    if not isinstance(data, Mapping):
        raise StemweaveError('this is not a scene. One starts like {"picture": …, "sources": […]}')
    if is_authors_scene(data):
        data = import_scene(data)
    listed = data.get("sources") or []
    if more_sources and isinstance(listed, list):
        data = {**data, "sources": [*listed, *(source.model_dump() for source in more_sources)]}
    return validate(Scene, data)


def parse_scene(text: str, more_sources: Sequence[Source] = ()) -> Scene:
    return scene_from_data(parse_document(text), more_sources)


def read_scene(path: Path) -> Scene:
    with faults_in(path):
        return parse_scene(read_text(path))
