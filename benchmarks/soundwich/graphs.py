"""The shipped workflows, changed as a user would change them for each row."""

from copy import deepcopy
from typing import Any

from ...cli.orders import with_scene
from ...cli.workflows import (
    VIDEO_STARTER_LOADER,
    Graph,
    inputs_of,
    keys_of,
    nodes_of,
    on_video_starter,
    relink,
    shipped,
)
from ...core.scene.reading import scene_from_data
from ...core.scene.scene import Scene
from ...core.soundwich.stages import FORMATION

MECHANISMS = {  # the first two follow the full method, so that its Stem Formation is still cached
    "no_entity_router": "StemweaveEntityRouter",
    "no_scene_broadcast": "StemweaveSceneBroadcast",
    "no_scene_gather": "StemweaveSceneGather",
    "no_carrier_replay": "StemweaveCarrierReplay",
}
METHOD_ROWS = ("full", *MECHANISMS, "draft", "short_feather", "plain_lanes", "stock")
SHORT_FEATHER = 0.05  # seconds, in place of the paper's 0.2


def bypassed(graph: Graph, *class_types: str) -> Graph:
    graph = deepcopy(graph)
    for key in [key for class_type in class_types for key in keys_of(graph, class_type)]:
        relink(graph, [key, 0], graph.pop(key)["inputs"]["model"])
    return graph


def changed(scene: Scene, **fields: Any) -> Scene:
    return scene_from_data(scene.resolved() | fields)


def method_graph(row: str, workflow: Graph, scene: Scene, joint_prompt: str) -> Graph:
    """One of METHOD_ROWS. `joint_prompt` describes the picture and all its sounds."""
    method = scene.resolved()["method"]
    if row == "stock":
        return _stock(workflow, scene, joint_prompt)
    if row == "plain_lanes":  # the paper's naive batch expansion
        scene = changed(scene, method=method | {"auto_exclude": False, "scene_lane": "off"})
        return bypassed(with_scene(workflow, scene), *MECHANISMS.values())
    if row == "draft":
        scene = changed(scene, method=method | {"formation": {"draft": True}})
    if row == "short_feather":
        scene = changed(scene, method=method | {"replay": {"feather": SHORT_FEATHER}})
    graph = with_scene(workflow, scene)
    return bypassed(graph, MECHANISMS[row]) if row in MECHANISMS else graph


def _stock(workflow: Graph, scene: Scene, joint_prompt: str) -> Graph:
    """One track, sampled by ComfyUI's own guider and blocks, in the same two stages."""
    picture = scene.resolved()["picture"] | {"prompt": joint_prompt}
    track = {"name": "track", "prompt": joint_prompt}
    graph = with_scene(workflow, changed(scene, picture=picture, sources=[track]))
    graph = bypassed(graph, *MECHANISMS.values())
    for guider in nodes_of(graph, "StemweaveStemGuider"):
        ours = guider["inputs"]
        cfg = ours["stage.video_cfg"] if ours["stage"] == FORMATION else 1
        inputs = {name: ours[name] for name in ("model", "positive", "negative")}
        guider |= {"class_type": "CFGGuider", "inputs": inputs | {"cfg": cfg}}
    return graph


def in_int8(workflow: Graph) -> Graph:
    graph = deepcopy(workflow)
    inputs_of(graph, VIDEO_STARTER_LOADER)["weights"] = "int8 convrot"
    return graph


def foley_graph(scene: Scene, clip: str) -> Graph:
    picture = scene.resolved()["picture"] | {"clip": clip}
    return with_scene(on_video_starter("foley"), changed(scene, picture=picture))


def still_graph(scene: Scene, image: str) -> Graph:
    picture = scene.resolved()["picture"] | {"image": image}
    return with_scene(shipped("video_starter"), changed(scene, picture=picture))


def edit_graph(take: str, edit: str, picture: str) -> Graph:
    graph = on_video_starter("edit_a_take")
    inputs_of(graph, "StemweaveLoadTake")["file"] = take
    inputs_of(graph, "StemweaveEditTake").update(edit=edit, picture=picture)
    return graph
