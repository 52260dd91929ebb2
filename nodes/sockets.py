"""The pack's own socket types, and widgets made from the method's settings."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from comfy_api.latest import io

from ..core.documents import Record, validate
from ..core.errors import StemweaveError
from ..core.scene.method import B
from ..core.scene.scene import MAX_SOURCES, Scene
from ..core.wiring import check_wiring
from .host.values import Conditioning

SourcesType = io.Custom("STEMWEAVE_SOURCES")
SceneType = io.Custom("STEMWEAVE_SCENE")
EncodedSceneType = io.Custom("STEMWEAVE_ENCODED_SCENE")
CarriersType = io.Custom("STEMWEAVE_CARRIERS")
TracksType = io.Custom("STEMWEAVE_TRACKS")
TakeType = io.Custom("STEMWEAVE_TAKE")
StemsType = io.Custom("STEMWEAVE_STEMS")
WORKFLOW = [io.Hidden.prompt, io.Hidden.unique_id]  # for `wired`


@dataclass(frozen=True, eq=False)
class EncodedScene:
    scene: Scene
    prompts: Mapping[str, Conditioning]  # by their text
    sound_only: bool = False
    warnings: tuple[str, ...] = ()

    def check_for(self, sound_only: bool) -> None:
        if self.sound_only != sound_only:
            node = "Encode Sound Scene" if sound_only else "Encode Scene"
            raise StemweaveError(f"encoded_scene is for the other family of model. Use {node}.")


class SaveNode(io.ComfyNode):
    """Runs every time it is queued. From the cache, it could list files since deleted."""

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> str:
        return uuid.uuid4().hex


def schema(name: str, family: str, description: str, **fields: Any) -> io.Schema:
    return io.Schema(
        node_id="Stemweave" + name.replace(" ", "").replace("-", ""),
        display_name=name,
        category=f"Stemweave/{family}",
        description=description,
        **fields,
    )


def scene_input() -> io.Input:
    return SceneType.Input("scene", tooltip="From the Scene node.")


def encoded_input() -> io.Input:
    return EncodedSceneType.Input(
        "encoded_scene", tooltip="From Encode Scene, or for a SonicWeave model, Encode Sound Scene."
    )


def by_source(socket: io.Input, group: str, tooltip: str, unnamed: str) -> list[io.Input]:
    """A growing input, and the text that says whose each of its sockets is."""
    template = io.Autogrow.TemplatePrefix(socket, prefix=socket.id, min=0, max=MAX_SOURCES)
    return [
        io.Autogrow.Input(group, template=template, optional=True, tooltip=tooltip),
        io.String.Input(
            f"{socket.id}_names",
            default="",
            multiline=True,
            dynamic_prompts=False,
            placeholder=f"whose {group} these are, one name per line",
            tooltip=f"Whose {group} these are, one name per line. {unnamed}",
        ),
    ]


def mask_inputs(replaced: str) -> list[io.Input]:
    return by_source(
        io.Mask.Input("mask", tooltip="Where a source is: one frame, or every frame."),
        "masks",
        f"A mask takes the place of {replaced}.",
        "Empty gives them, in order, to the visible sources that have no box.",
    )


def wired(node: type[io.ComfyNode], scene: Scene) -> Scene:
    """The scene that a node gives, once the settings further down are seen to fit it."""
    if node.hidden and node.hidden.prompt:  # there is no workflow outside a server
        check_wiring(node.hidden.prompt, node.hidden.unique_id, scene)
    return scene


def in_order(grown: Mapping[str, Any] | None) -> dict[str, Any]:
    """The connected sockets of a growing input, from top to bottom."""
    names = sorted(grown or {}, key=lambda name: (len(name), name))
    return {name: grown[name] for name in names if grown and grown[name] is not None}


def verdict(check: Callable[[], object]) -> bool | str:
    """What `validate_inputs` returns, to refuse bad input as it is queued."""
    try:
        check()
    except StemweaveError as error:
        return str(error)
    return True


def widgets(block: type[Record], *only: str, optional: bool = False) -> list[io.Input]:
    fields = block.model_json_schema()["properties"]
    return [_widget(name, fields[name], optional) for name in only or fields]


def _widget(name: str, field: Mapping[str, Any], optional: bool) -> io.Input:
    common = {"default": field["default"], "tooltip": field["description"], "optional": optional}
    limits = {"min": field.get("minimum"), "max": field.get("maximum")}
    if "enum" in field:
        return io.Combo.Input(name, options=field["enum"], **common)
    match field.get("type"):
        case "boolean":
            return io.Boolean.Input(name, **common)
        case "integer":
            return io.Int.Input(name, step=field.get("multipleOf", 1), **limits, **common)
        case "number":
            return io.Float.Input(name, step=0.01, round=1e-6, **limits, **common)
    return io.String.Input(name, **common | {"default": str(field["default"])})


def settle(in_scene: B, values: Mapping[str, Any]) -> tuple[B, list[str]]:
    """A node's settings, with the scene's over its widgets', and a notice for each it overrules."""
    on_node = validate(type(in_scene), values)
    notes = [
        f"The scene sets {name} to {value}, so this node's {getattr(on_node, name)} is not used."
        for name, value in in_scene.given().items()
        if name in values and value != getattr(on_node, name)
    ]
    return in_scene.over(on_node), notes
