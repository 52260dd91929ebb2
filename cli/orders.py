"""From scene files to orders: checked scenes, each with its graph and its own files."""

import glob
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..core.documents import faults_in
from ..core.errors import StemweaveError
from ..core.files import portable_name
from ..core.scene.lines import check_lines
from ..core.scene.reading import parse_scene, read_scene
from ..core.scene.scene import Scene
from ..core.soundwich.texts import scene_texts
from ..core.wiring import check_wiring
from ..starter.limits import check_for
from .uploads import Uploads
from .workflows import Graph, inputs_of, keys_of, starter_in

Fitting = Callable[[Graph, Scene], Graph]

_SCENE_SUFFIXES = {".json", ".yaml", ".yml"}
_ONE_NAME = re.compile(r"[^{\n].{0,500}")  # and not a scene, or a list


@dataclass(frozen=True, eq=False)
class Order:
    label: str  # what messages call it
    name: str
    graph: Graph
    uploads: Mapping[str, Path] = field(default_factory=dict)  # by their paths on a server
    on_server: Sequence[str] = ()  # the scene's files that are not uploaded
    loaded: Sequence[tuple[str, str]] = ()  # those of `texts` that are files, with their identities

    @cached_property
    def texts(self) -> set[str]:
        """All that may name a file on a server."""
        texts = set(self.on_server)
        for node in self.graph.values():
            typed = (value for value in node["inputs"].values() if isinstance(value, str))
            texts |= {node["class_type"], *(text for text in typed if _ONE_NAME.fullmatch(text))}
        return texts - self.uploads.keys()

    @cached_property
    def digest(self) -> str:
        """Changes with the scene, the workflow, the files of either, or the options."""
        asked = {key: (node["class_type"], node["inputs"]) for key, node in self.graph.items()}
        described = json.dumps([asked, sorted(self.loaded)], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:32]


def with_scene(workflow: Graph, scene: Scene) -> Graph:
    graph = deepcopy(workflow)
    inputs_of(graph, "StemweaveScene")["text"] = json.dumps(scene.resolved())
    if scene.picture.clip and keys_of(graph, "StemweaveFootage"):
        loader = graph[inputs_of(graph, "StemweaveFootage")["video"][0]]
        loader |= {"class_type": "LoadVideo", "inputs": {"file": scene.picture.clip}}
    return graph


def scene_files(arguments: Sequence[Path]) -> Iterator[Path]:
    """A folder stands for the scenes in it. Patterns are expanded, since Windows leaves them."""
    for path in arguments:
        if path.is_dir():
            files = (f for f in path.glob("[!.]*") if f.suffix.lower() in _SCENE_SUFFIXES)
        else:
            files = (Path(f) for f in ([] if path.exists() else glob.glob(str(path))))  # noqa: PTH207
        yield from sorted(files) or [path]


def file_order(
    path: Path, workflow_for: Callable[[Scene], Graph], fit: Fitting, allows_outside: bool
) -> Order:
    scene, uploads = read_scene(path), Uploads(path.parent, allows_outside)
    if "name" not in scene.model_fields_set:
        scene = scene.model_copy(update={"name": portable_name(path.stem)})
    with faults_in(path):
        scene = uploads.of(scene)
        return Order(str(path), scene.name, _graph(scene, workflow_for(scene), fit), uploads.files)


def own_order(workflow: Graph, fit: Fitting) -> Order:
    """Of the scene that the workflow holds. Its files are on the server already."""
    if not isinstance(text := inputs_of(workflow, "StemweaveScene").get("text"), str):
        raise StemweaveError("The workflow holds no scene of its own. Name a scene file.")
    scene = parse_scene(text)
    graph = workflow if scene.picture.file else _graph(scene, workflow, fit)
    return Order(scene.name, scene.name, graph, on_server=scene.files)


def _graph(scene: Scene, workflow: Graph, fit: Fitting) -> Graph:
    """Checked as far as it can be without a server."""
    check_lines(scene)
    footage = keys_of(workflow, "StemweaveFootage")
    if keys_of(workflow, "StemweaveEncodeScene"):
        scene_texts(scene)
    if scene.picture.clip or not footage:  # or else only the server knows the length and the rate
        check_for(starter_in(workflow), scene)
        check_wiring(workflow, (footage or keys_of(workflow, "StemweaveScene"))[0], scene)
    return fit(workflow, scene)
