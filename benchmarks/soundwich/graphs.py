"""The shipped workflows, changed as a user would change them for each row."""

from copy import deepcopy
from typing import Any

from ...cli.orders import with_scene
from ...cli.workflows import Graph, inputs_of, keys_of, nodes_of, relink, shipped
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
_STARTER = "StemweaveVideoStarterLoader"


def on_video_starter(workflow: str) -> Graph:
    """Any LTX-2.5 workflow, with the one loader in place of the others, and no tracker."""
    graph = shipped(workflow)
    outputs = {"UNETLoader": 0, "CLIPLoader": 1, "VAELoader": 2, "LatentUpscaleModelLoader": 4}
    for key in [key for key, node in graph.items() if node["class_type"] in outputs]:
        loader = graph.pop(key)
        is_audio_vae = "audio" in loader["inputs"].get("vae_name", "")
        relink(graph, [key, 0], ["starter", 3 if is_audio_vae else outputs[loader["class_type"]]])
    graph["starter"] = {"class_type": _STARTER, "inputs": {"weights": "float"}}
    for tracker in nodes_of(graph, "StemweaveTrackEntities"):
        tracker["inputs"]["sam2"] = "none"
    return graph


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
    inputs_of(graph, _STARTER)["weights"] = "int8 convrot"
    return graph


def foley_graph(scene: Scene, clip: str) -> Graph:
    graph = with_scene(on_video_starter("foley"), scene)
    inputs_of(graph, "LoadVideo")["file"] = clip
    return graph


def still_graph(scene: Scene, image: str) -> Graph:
    """`dialogue_from_a_still`, without its recorded line."""
    graph = with_scene(on_video_starter("dialogue_from_a_still"), scene)
    inputs_of(graph, "LoadImage")["image"] = image
    del graph[keys_of(graph, "LoadAudio")[0]]
    latent = inputs_of(graph, "StemweaveEmptySceneLatent")
    del latent["recordings.recording0"]
    latent["recording_names"] = ""
    return graph


def edit_graph(take: str, edit: str, picture: str) -> Graph:
    graph = on_video_starter("edit_a_take")
    inputs_of(graph, "StemweaveLoadTake")["file"] = take
    inputs_of(graph, "StemweaveEditTake").update(edit=edit, picture=picture)
    return graph
