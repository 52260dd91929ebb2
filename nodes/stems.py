"""Nodes that decode, check and save stems."""

from dataclasses import replace
from typing import Any

import torch
from comfy_api.latest import io, ui
from torch import Tensor

from ..core.errors import StemweaveError
from ..core.scene.scene import Scene
from ..core.soundwich.plan import split_lanes
from ..core.stems.checks import MAX_SPILL, check
from ..core.stems.export import Delivery, export
from ..core.stems.manifest import MANIFEST, missing_note
from ..core.stems.stems import Stems, trim_frames
from ..core.stems.timecode import timecode_fields
from .host import folders
from .host.material import material_of
from .host.notices import Progress, notices
from .host.values import Latent, audio_rate, decode_lane, scene_audio
from .sockets import SaveNode, StemsType, scene_input, schema, verdict


class DecodeStems(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Decode Stems",
            "stems",
            "Decodes each source's lane, and trims sound and picture to what the scene asks.",
            inputs=[
                io.Latent.Input("samples", tooltip="The sampled latent, or its audio half."),
                io.Vae.Input("audio_vae", tooltip="The LTX-2.5 audio VAE."),
                scene_input(),
                io.Image.Input(
                    "frames",
                    optional=True,
                    lazy=True,
                    tooltip="The decoded picture. Without it, no video is saved.",
                ),
            ],
            outputs=[
                StemsType.Output(display_name="stems"),
                io.Image.Output(display_name="frames", tooltip="The picture without its padding."),
            ],
        )

    @classmethod
    def check_lazy_status(cls, samples: Latent, **inputs: object) -> list[str]:
        """The user's own clip is delivered as it is, so its latent is not decoded."""
        return ["frames"] if "frames" in inputs and not material_of(samples).footage else []

    @classmethod
    def execute(
        cls, samples: Latent, audio_vae: Any, scene: Scene, frames: Tensor | None = None
    ) -> io.NodeOutput:
        lanes = split_lanes(scene_audio(samples["samples"], scene, len(scene.sources)))
        rate, progress = audio_rate(audio_vae), Progress(len(scene.sources))
        own = material_of(samples)
        frames = None if frames is None or own.footage else trim_frames(frames, scene.clip)
        stems = Stems((), scene, frames, own.warnings, own.footage)
        for source, lane in zip(scene.sources, lanes, strict=False):  # never the scene lane
            if source.name in own.recordings:
                stems = stems.add_recording(source.name, own.recordings[source.name], source.gain)
            elif source.recording:
                raise StemweaveError(
                    f"source {source.name!r}: the latent has lost its recording. Start from Empty "
                    "Scene Latent, and pass it only through nodes that keep a latent's other parts."
                )
            else:
                stage = "decoding" if lane.isfinite().all() else "sampling"
                waveform = decode_lane(audio_vae, lane, scene.clip)
                stems = stems.add(source.name, waveform, rate, source.gain, stage)
            progress.advance()
        return io.NodeOutput(stems, stems.frames, ui=notices(stems.warnings))


class CheckStems(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Check Stems",
            "stems",
            "Measures how well each stem keeps to its windows, and flags those that need a listen.",
            inputs=[
                StemsType.Input(
                    "stems", tooltip="Before the mixer, to check what the model made; or after it."
                ),
                io.Float.Input(
                    "max_spill",
                    default=MAX_SPILL,
                    min=0.0,
                    max=1.0,
                    step=0.01,
                    tooltip="A stem with more of its sound outside its windows is flagged.",
                ),
            ],
            outputs=[
                StemsType.Output(display_name="stems", tooltip="With their checks."),
                io.Image.Output(display_name="picture", tooltip="Each waveform over its windows."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, stems: Stems, max_spill: float = MAX_SPILL) -> io.NodeOutput:
        checks = check(stems, max_spill)
        picture = torch.from_numpy(checks.picture)[None] / 255
        return io.NodeOutput(replace(stems, checks=checks), picture, ui=ui.PreviewImage(picture))


class SaveStems(SaveNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        def switch(name: str, tooltip: str) -> io.Input:
            default = getattr(Delivery, name)
            return io.Boolean.Input(name, default=default, optional=True, tooltip=tooltip)

        return schema(
            "Save Stems",
            "stems",
            "Writes a new folder named after the scene: a Broadcast WAV per stem, the mix, an MP4, "
            "files for editors, and a manifest.",
            inputs=[
                StemsType.Input("stems", tooltip="From the Stem Mixer."),
                io.String.Input(
                    "folder", default="stemweave", tooltip="Where, inside ComfyUI's output folder."
                ),
                io.String.Input(
                    "timecode",
                    default=Delivery.timecode,
                    optional=True,
                    tooltip="Where every file starts. A last ; means drop-frame.",
                ),
                switch("timeline", "An OpenTimelineIO file with the picture and every stem."),
                switch("prores", "A ProRes 422 HQ MOV with a named track for each stem."),
                switch("submixes", "Dialogue, music, effects, and music with effects."),
            ],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, timecode: str | None = None) -> bool | str:
        return timecode is None or verdict(lambda: timecode_fields(timecode))

    @classmethod
    def execute(cls, stems: Stems, folder: str = "stemweave", **delivery: Any) -> io.NodeOutput:
        place, manifest = export(stems, folders.output(folder), Delivery(**delivery))

        def saved(file: str) -> ui.SavedResult:
            path = (place / file).relative_to(folders.output())
            return ui.SavedResult(path.name, path.parent.as_posix(), io.FolderType.output)

        shown = ui.PreviewVideo([saved(manifest["video"])]).as_dict() if manifest["video"] else {}
        sounds = [manifest["mix"], *(stem["file"] for stem in manifest["stems"])]
        files = {"audio": [saved(file) for file in sounds], "manifest": [saved(MANIFEST)]}
        notes = [missing_note(*each) for each in manifest["missing"].items()]
        notes.append(f"Saved in output/{place.relative_to(folders.output()).as_posix()}")
        return io.NodeOutput(ui=shown | files | (notices(notes) or {}))
