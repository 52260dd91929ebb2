"""Nodes that record, save and load carriers."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..core.errors import StemweaveError
from ..core.files import free_path
from ..core.scene.method import Capture
from ..core.soundwich import carrier_files
from ..core.soundwich.carriers import Carriers
from ..core.soundwich.recordings import recordings
from ..core.soundwich.stages import FORMATION, INTEGRATION
from .host import folders
from .host.model import Model, capture_within_reach
from .host.notices import notices
from .host.recording import capture, check_fit
from .host.sound.model import is_sound_model
from .sockets import CarriersType, EncodedScene, SaveNode, encoded_input, schema, settle, widgets


class CarrierCapture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Carrier Capture",
            "carriers",
            "Records what each kind of sound, and silence, look like inside the model. "
            "Recordings are cached on disk, so each is made once.",
            inputs=[
                io.Model.Input(
                    "model",
                    tooltip="The stage's transformer, or a SonicWeave model, with its LoRAs "
                    "and before any mechanism.",
                ),
                io.Sigmas.Input(
                    "sigmas",
                    tooltip="Standard for Stem Formation, distilled for Scene Integration.",
                ),
                encoded_input(),
                CarriersType.Input(
                    "carriers",
                    optional=True,
                    tooltip="Loaded carriers. Only those missing are recorded.",
                ),
                io.Model.Input(
                    "distilled_model",
                    optional=True,
                    tooltip="Only for a scene's own recipes that ask for it.",
                ),
                io.Combo.Input(
                    "stage",
                    options=[FORMATION, INTEGRATION],
                    tooltip="Scene Integration needs only a quiet carrier.",
                ),
                *widgets(Capture),
            ],
            outputs=[CarriersType.Output(display_name="carriers")],
        )

    @classmethod
    def execute(
        cls,
        model: Model,
        sigmas: Tensor,
        encoded_scene: EncodedScene,
        stage: str,
        carriers: Carriers | None = None,
        distilled_model: Model | None = None,
        **values: Any,
    ) -> io.NodeOutput:
        scene, given = encoded_scene.scene, carriers or Carriers()
        settings, notes = settle(scene.method.capture, values)
        check_fit(given, model)
        encoded_scene.check_for(is_sound_model(model))
        if encoded_scene.sound_only and stage != FORMATION:
            raise StemweaveError(f"stage: a SonicWeave model has one stage. Choose {FORMATION}.")
        for title, carrier in given.titled().items():
            carrier.check_steps(title, len(sigmas) - 1)
        wanted = recordings(scene, capture_within_reach(model, settings), stage == FORMATION)
        wanted = {name: each for name, each in wanted.items() if name not in given.by_name}
        made, more = capture(wanted, encoded_scene.prompts, sigmas, model, distilled_model)
        return io.NodeOutput(given | made, ui=notices(notes + more))


class SaveCarriers(SaveNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Save Carriers",
            "carriers",
            f"Saves a stage's carriers as one new file in output/{folders.CARRIERS}.",
            inputs=[
                CarriersType.Input("carriers", tooltip="From Carrier Capture or Load Carriers."),
                io.String.Input("name", default="carriers", tooltip="The file's name."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, carriers: Carriers, name: str) -> io.NodeOutput:
        path = free_path(folders.output(folders.CARRIERS), name, ".safetensors")
        carrier_files.save_carriers(carriers, path)
        return io.NodeOutput(ui=notices([f"Saved {path.name}"]))


class LoadCarriers(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Load Carriers",
            "carriers",
            "Loads a file from Save Carriers, or a carrier folder of the Soundwich authors'.",
            inputs=[
                CarriersType.Input("carriers", optional=True, tooltip="Carriers to add these to."),
                io.Combo.Input(
                    "file",
                    options=folders.carrier_files(),
                    tooltip=f"From models/{folders.CARRIERS} or output/{folders.CARRIERS}.",
                ),
                io.String.Input(
                    "kind",
                    default="",
                    tooltip="Use a single activation carrier for this kind. Empty keeps its own.",
                ),
            ],
            outputs=[CarriersType.Output(display_name="carriers")],
        )

    @classmethod
    def fingerprint_inputs(cls, file: str, **_: Any) -> str:
        return folders.stamp(folders.carrier_file(file))

    @classmethod
    def execute(cls, file: str, kind: str = "", carriers: Carriers | None = None) -> io.NodeOutput:
        path = folders.carrier_file(file)
        if path.name == carrier_files.AUTHORS_INDEX:
            loaded = carrier_files.load_authors_carrier(path.parent)
        else:
            loaded = carrier_files.load_carriers(path)
        if kind.strip():
            loaded = loaded.as_kind(kind)
        notes = [
            f"The {title} from {carrier.file} does not say which weights recorded it, so they "
            "cannot be checked. Use it only with the model that it came from."
            for title, carrier in loaded.titled().items()
            if carrier.weights is None
        ]
        return io.NodeOutput((carriers or Carriers()) | loaded, ui=notices(notes))
