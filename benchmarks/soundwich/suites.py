"""The rows of the benchmark for each model: what is rendered, and what is measured on it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...cli.orders import with_scene
from ...cli.workflows import Graph, shipped
from ...core.documents import parse_document, read_text
from ...core.scene.reading import scene_from_data
from ...core.scene.scene import Scene
from . import graphs, measures
from .graphs import MECHANISMS, METHOD_ROWS
from .lanterns import LanternScene, lantern_scene, with_first_moved
from .measures import Measures, Render

_ROUTER = MECHANISMS["no_entity_router"]


@dataclass(frozen=True)
class Trial:
    graph: Graph
    measure: Callable[[Render], Measures]
    uploads: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)  # what writes each


class Suite(Protocol):
    rows: tuple[str, ...]
    edits: Mapping[str, str]  # for each row that edits a take, the row that makes the take
    scenes: int
    needs_server: bool

    def trial(self, row: str, number: int, take: str) -> Trial: ...


def _timing_of_one_track(render: Render, scene: Scene) -> Measures:
    """Against all the windows together. Under a steady sound there is nothing to measure."""
    if not all(source.windows for source in scene.sources):
        return {}
    windows = [window for source in scene.sources for window in source.windows]
    track = graphs.changed(scene, sources=[{"name": "track", "prompt": "all", "windows": windows}])
    found = measures.timing(render, track, track.sources)
    return {name: value for name, value in found.items() if name != "order_accuracy"}


class VideoStarter:
    edits: Mapping[str, str] = {"retime": "full", "retake": "foley"}
    rows = (*METHOD_ROWS, "int8", "recording", "still", "foley", "foley_unrouted", *edits)
    scenes = 100
    needs_server = False

    def trial(self, row: str, number: int, take: str) -> Trial:
        world = lantern_scene(number)
        if row in (*METHOD_ROWS, "int8"):
            return _method(row, world)
        if row == "retime":
            return _retime(world, take)
        if row in ("recording", "still"):
            return _recording(world) if row == "recording" else _still(world)
        if row == "retake":
            return _retake(world, take)
        trial = _foley(world)
        if row == "foley_unrouted":
            return Trial(graphs.bypassed(trial.graph, _ROUTER), trial.measure, trial.uploads)
        return trial


def _generated(render: Render, world: LanternScene) -> Measures:
    scene = world.scene
    return (
        measures.timing(render, scene, scene.sources)
        | measures.identity(render, scene.sources)
        | measures.lanterns_follow(render, scene, len(world.shot.lanterns))
        | measures.still_kept(render, scene, world.frames()[0])  # chance, unless it was given
    )


def _method(row: str, world: LanternScene) -> Trial:
    scene, workflow = world.scene, shipped("video_starter")
    joint_prompt = ", ".join([scene.picture.prompt, *(source.prompt for source in scene.sources)])
    if row == "int8":
        row, workflow = "full", graphs.in_int8(workflow)
    graph = graphs.method_graph(row, workflow, scene, joint_prompt)
    if row == "stock":
        return Trial(graph, lambda render: _timing_of_one_track(render, scene))
    return Trial(graph, lambda render: _generated(render, world))


def _recording(world: LanternScene) -> Trial:
    """The first lantern has no window: only its recording says when it sounds."""
    file = f"{world.scene.name}.wav"
    first, *others = world.scene.resolved()["sources"]
    scene = graphs.changed(
        world.scene, sources=[first | {"windows": [], "recording": file}, *others]
    )
    return Trial(
        with_scene(shipped("video_starter"), scene),
        lambda render: measures.lanterns_follow(render, scene, 1),
        {file: world.write_recording},
    )


def _still(world: LanternScene) -> Trial:
    file = f"{world.scene.name}.png"
    graph = graphs.still_graph(world.scene, file)
    return Trial(graph, lambda render: _generated(render, world), {file: world.write_still})


def _heard_in_picture(render: Render, world: LanternScene, count: int) -> Measures:
    """The windows, which the model was not told, are when the lanterns glow."""
    scene, sources = world.scene, world.scene.sources[:count]
    return (
        measures.timing(render, scene, sources)
        | measures.identity(render, sources)
        | measures.stems_follow(render, scene, count)
    )


def _foley(world: LanternScene) -> Trial:
    file, lanterns = f"{world.scene.name}.mp4", len(world.shot.lanterns)
    untimed = [source | {"windows": []} for source in world.scene.resolved()["sources"]]
    graph = graphs.foley_graph(graphs.changed(world.scene, sources=untimed), file)
    return Trial(
        graph, lambda render: _heard_in_picture(render, world, lanterns), {file: world.write_clip}
    )


def _retake(world: LanternScene, take: str) -> Trial:
    """Foley's first stem again, with another seed."""
    edit = json.dumps({"stems": {world.scene.names[0]: {"replace": {"seed": 1}}}})
    graph = graphs.edit_graph(take, edit, "keep")
    return Trial(graph, lambda render: _heard_in_picture(render, world, 1))


def _retime(world: LanternScene, take: str) -> Trial:
    scene = with_first_moved(world).scene
    moved = scene.sources[0]
    edit = json.dumps({"stems": {moved.name: {"retime": [moved.windows[0][0]]}}})

    def measure(render: Render) -> Measures:
        return measures.timing(render, scene, [moved]) | measures.lanterns_follow(render, scene, 1)

    return Trial(graphs.edit_graph(take, edit, "refit"), measure)


class LTX:
    """A scene past the last is an earlier one again, with another seed."""

    rows: tuple[str, ...] = METHOD_ROWS
    edits: Mapping[str, str] = {}
    needs_server = True

    def __init__(self) -> None:
        self.written = parse_document(read_text(Path(__file__).with_name("scenes.yaml")))
        self.scenes = len(self.written)

    def trial(self, row: str, number: int, take: str) -> Trial:
        scene = scene_from_data(self.written[number % self.scenes] | {"seed": 1000 + number})
        graph = graphs.method_graph(row, shipped("video_with_stems"), scene, _joint_prompt(scene))
        if row == "stock":
            return Trial(graph, lambda render: _timing_of_one_track(render, scene))
        return Trial(graph, lambda render: measures.timing(render, scene, scene.sources))


def _joint_prompt(scene: Scene) -> str:
    """The stock model's only way to learn the windows is to read them."""
    sounds = [
        f"From {start:g} to {end:g} seconds, {source.prompt}."
        for source in scene.sources
        for start, end in source.windows
    ]
    steady = [f"Throughout, {source.prompt}." for source in scene.sources if not source.windows]
    return " ".join([scene.picture.prompt, *sounds, *steady])


SUITES: dict[str, Callable[[], Suite]] = {"video-starter": VideoStarter, "ltx-2.5": LTX}
