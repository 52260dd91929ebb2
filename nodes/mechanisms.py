"""The four mechanisms. Each is a MODEL to MODEL node, so bypassing one is its ablation."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..core.errors import StemweaveError
from ..core.scene.method import Block, Broadcast, Gather, Replay, Router
from ..core.scene.scene import Scene
from ..core.soundwich.carriers import Carriers
from ..core.soundwich.masks import name_masks, scene_tokens
from ..core.soundwich.tracking import Tracks
from ..core.wiring import names_in
from .host.model import Model, with_mechanism
from .host.notices import notices
from .host.recording import check_fit
from .sockets import (
    CarriersType,
    TracksType,
    in_order,
    mask_inputs,
    scene_input,
    schema,
    settle,
    widgets,
)


def _schema(name: str, description: str, block: type[Block], *more: io.Input) -> io.Schema:
    model = io.Model.Input(
        "model",
        tooltip="The stage's LTX-2.5 transformer. Carrier Replay also takes a SonicWeave model.",
    )
    inputs = [model, scene_input(), *more, *widgets(block)]
    return schema(name, "mechanisms", description, inputs=inputs, outputs=[io.Model.Output()])


class CarrierReplay(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _schema(
            "Carrier Replay",
            "Keeps each source quiet outside its windows and, in Stem Formation, makes it sound "
            "inside them.",
            Replay,
            CarriersType.Input("carriers", tooltip="From Carrier Capture or Load Carriers."),
        )

    @classmethod
    def execute(
        cls, model: Model, scene: Scene, carriers: Carriers, **values: Any
    ) -> io.NodeOutput:
        settings, notes = settle(scene.method.replay, values)
        check_fit(carriers, model)
        return io.NodeOutput(with_mechanism(model, replay=(settings, carriers)), ui=notices(notes))


class SceneGather(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        about = "In Stem Formation, lets the scene lane listen to the sources."
        return _schema("Scene Gather", about, Gather)

    @classmethod
    def execute(cls, model: Model, scene: Scene, **values: Any) -> io.NodeOutput:
        settings, notes = settle(scene.method.gather, values)
        return io.NodeOutput(with_mechanism(model, gather=settings), ui=notices(notes))


class SceneBroadcast(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        about = "In Scene Integration, lets each source listen to the scene lane."
        return _schema("Scene Broadcast", about, Broadcast)

    @classmethod
    def execute(cls, model: Model, scene: Scene, **values: Any) -> io.NodeOutput:
        settings, notes = settle(scene.method.broadcast, values)
        return io.NodeOutput(with_mechanism(model, broadcast=settings), ui=notices(notes))


class EntityRouter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return _schema(
            "Entity Router",
            "Ties each stem to its source's part of the picture: in Scene Integration, or in Stem "
            "Formation when the picture is given.",
            Router,
            TracksType.Input("tracks", optional=True, tooltip="From Track Entities, or a take."),
            *mask_inputs("its source's track or box"),
        )

    @classmethod
    def execute(
        cls,
        model: Model,
        scene: Scene,
        masks: dict[str, Tensor] | None = None,
        mask_names: str = "",
        tracks: Tracks | None = None,
        **values: Any,
    ) -> io.NodeOutput:
        settings, notes = settle(scene.method.router, values)
        if tracks and tracks.scene.names != scene.names:
            raise StemweaveError("tracks is of another scene. Give both nodes the same one.")
        scene, router = tracks.scene if tracks else scene, None  # it has the corrections
        if settings.a2v or settings.v2a:
            named = name_masks(scene, list(in_order(masks).values()), names_in(mask_names))
            tracked = {**(tracks.tokens if tracks else {}), **Tracks.of(scene, named).tokens}
            tokens = scene_tokens(scene, tracked, settings.threshold)
            if tokens.any() or settings.force:
                router = (settings, tokens)
            else:
                notes.append(
                    "No source is visible, so both routes are off: the picture hears every stem."
                )
        return io.NodeOutput(with_mechanism(model, router=router), ui=notices(notes))
