"""From scene files to orders: checked scenes, each with its graph and its recordings."""

import glob
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..core.documents import faults_in
from ..core.errors import StemweaveError
from ..core.files import AUDIO_SUFFIXES, portable_name
from ..core.miniature.limits import check_scene
from ..core.scene.reading import parse_scene, read_scene
from ..core.scene.scene import Scene
from ..core.soundwich.texts import scene_texts
from ..core.stems.timecode import parse_timecode
from .workflows import Graph, inputs_of, keys_of

Fitting = Callable[[Graph, Scene], Graph]

_SCENE_SUFFIXES = {".json", ".yaml", ".yml"}
_WITH_SOUND = AUDIO_SUFFIXES | {".mp4", ".mov", ".mkv", ".webm"}


@dataclass(frozen=True, eq=False)
class Order:
    label: str  # what messages call it
    name: str
    graph: Graph
    uploads: Mapping[str, Path]  # by their paths on a server, which name their content

    @cached_property
    def digest(self) -> str:
        """Changes with the scene, its recordings, the workflow or the options."""
        asked = {key: (node["class_type"], node["inputs"]) for key, node in self.graph.items()}
        return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:32]


def with_scene(workflow: Graph, scene: Scene) -> Graph:
    graph = deepcopy(workflow)
    inputs_of(graph, "StemweaveScene")["text"] = json.dumps(scene.resolved())
    return graph


def scene_files(arguments: Sequence[Path]) -> Iterator[Path]:
    """A folder stands for the scenes in it. Patterns are expanded, since Windows leaves them."""
    for path in arguments:
        if path.is_dir():
            files = (f for f in path.glob("[!.]*") if f.suffix.lower() in _SCENE_SUFFIXES)
        else:
            files = (Path(f) for f in ([] if path.exists() else glob.glob(str(path))))  # noqa: PTH207
        yield from sorted(files) or [path]


def file_order(path: Path, workflow: Graph, fit: Fitting) -> Order:
    scene = read_scene(path)
    if "name" not in scene.model_fields_set:
        scene = scene.model_copy(update={"name": portable_name(path.stem)})
    with faults_in(path):
        scene, uploads = _with_uploads(scene, path.parent)
        return _order(str(path), scene, workflow, fit, uploads)


def own_order(workflow: Graph, fit: Fitting) -> Order:
    """Of the scene that the workflow holds. Any recordings of it are on the server already."""
    if not isinstance(text := inputs_of(workflow, "StemweaveScene").get("text"), str):
        raise StemweaveError("The workflow holds no scene of its own. Name a scene file.")
    scene = parse_scene(text)
    return _order(scene.name, scene, workflow, fit, {})


def _order(
    label: str, scene: Scene, workflow: Graph, fit: Fitting, uploads: Mapping[str, Path]
) -> Order:
    if keys_of(workflow, "StemweaveEncodeScene"):
        scene_texts(scene)
    has_footage = bool(keys_of(workflow, "StemweaveFootage"))  # which sets the size and the rate
    if keys_of(workflow, "StemweaveVideoStarterLoader") and not has_footage:
        check_scene(scene)
    timecode = inputs_of(workflow, "StemweaveSaveStems").get("timecode")
    if isinstance(timecode, str) and not has_footage:
        parse_timecode(timecode, scene.clip.fps)
    return Order(label, scene.name, fit(workflow, scene), uploads)


def _with_uploads(scene: Scene, beside: Path) -> tuple[Scene, dict[str, Path]]:
    sources, uploads, faults = [], {}, []
    for source in scene.sources:
        if source.recording:
            file = beside / source.recording.strip().replace("\\", "/")
            try:
                uploads[name := _upload_name(file)] = file
                source = source.model_copy(update={"recording": name})
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", error)
                faults.append(f"source {source.name!r}, recording: {file}: {reason}")
        sources.append(source)
    if faults:
        raise StemweaveError("\n".join(faults))
    return scene.model_copy(update={"sources": tuple(sources)}), uploads


def _upload_name(file: Path) -> str:
    if file.suffix.lower() not in _WITH_SOUND:  # a scene must not send other files to a server
        raise StemweaveError("this is not an audio or video file")
    digest = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    return f"stemweave/{portable_name(file.stem)}_{digest}{file.suffix.lower()}"
