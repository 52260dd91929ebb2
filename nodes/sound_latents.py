"""Nodes that say what a SonicWeave model is to make: a new clip, or parts of a recording."""

from typing import Any

import torch
import torch.nn.functional as F
from comfy_api.latest import io, ui
from torch import Tensor

from ..core.documents import Record, validate
from ..core.errors import StemweaveError
from ..core.files import free_path, replacing
from ..core.scene.values import Windows
from ..core.sonicweave.inpainting import Excerpt
from ..core.stems.audio import write_as_it_is
from ..core.stems.channels import to_stereo
from .host import folders
from .host.model import Model
from .host.notices import notices
from .host.sound.audio import encode_sound, framing_of
from .host.sound.model import sound_model
from .host.values import Audio, Latent, waveforms
from .sockets import SaveNode, schema

_LONGEST = 600.0  # seconds
_EXCERPT = "stemweave_excerpt"  # in a latent


class _Changes(Record):
    windows: Windows


def _stereo(audio: Audio, rate: int) -> list[Tensor]:
    return [to_stereo(each, audio["sample_rate"], rate) for each in waveforms(audio)]


class EmptySoundLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Empty Sound Latent",
            "sound",
            "Where a new clip starts, in the frames of this model's codec.",
            inputs=[
                io.Model.Input("model", tooltip="From the CPE-MoE DiT Loader."),
                io.Float.Input(
                    "seconds",
                    default=4.0,
                    min=0.1,
                    max=_LONGEST,
                    step=0.1,
                    tooltip="Rounded up to a whole frame, of about 46 ms.",
                ),
                io.Int.Input("batch_size", default=1, min=1, max=256, tooltip="How many clips."),
            ],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(cls, model: Model, seconds: float, batch_size: int = 1) -> io.NodeOutput:
        hosted = sound_model(model)
        samples = torch.zeros(batch_size, hosted.config.channels, hosted.framing.frames(seconds))
        return io.NodeOutput({"samples": samples, "type": "audio"})


class InpaintSoundLatent(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Inpaint Sound Latent",
            "sound",
            "Replaces parts of a recording, continues it, or both. The model hears the rest.",
            inputs=[
                io.Audio.Input("audio", tooltip="The recording."),
                io.Vae.Input("vae", tooltip="The model's codec or VAE."),
                io.String.Input(
                    "windows",
                    default="",
                    tooltip="What to replace, in seconds, like 0.5-3, 4-6.5.",
                ),
                io.Float.Input(
                    "extend",
                    default=0.0,
                    min=0.0,
                    max=_LONGEST,
                    step=0.1,
                    tooltip="Seconds to add at the end.",
                ),
                io.Float.Input(
                    "context",
                    default=4.0,
                    min=0.1,
                    max=_LONGEST,
                    step=0.1,
                    tooltip="Seconds that the model hears before the first change and after the "
                    "last. Splice Sound restores the rest.",
                ),
            ],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(
        cls, audio: Audio, vae: Any, windows: str = "", extend: float = 0.0, context: float = 4.0
    ) -> io.NodeOutput:
        framing, seconds = framing_of(vae), audio["waveform"].shape[-1] / audio["sample_rate"]
        spans = validate(_Changes, {"windows": windows}).windows
        excerpt = Excerpt.around(seconds, spans, extend, context, framing)
        heard = (excerpt.of(each, framing) for each in _stereo(audio, framing.rate))
        samples = torch.stack([encode_sound(vae, each).T for each in heard])
        latent = {"samples": samples, "noise_mask": excerpt.made[None, None], "type": "audio"}
        end, notes = excerpt.start + framing.seconds(len(excerpt.made)), []
        if excerpt.start or end < seconds:
            notes.append(
                f"The model hears {excerpt.start:.1f} s to {end:.1f} s. Caption that part."
            )
        return io.NodeOutput(latent | {_EXCERPT: excerpt}, ui=notices(notes))


class SpliceSound(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Splice Sound",
            "sound",
            "Puts the newly made parts into the original recording, so that the rest of it never "
            "goes through the codec.",
            inputs=[
                io.Audio.Input("original", tooltip="What Inpaint Sound Latent was given."),
                io.Audio.Input("generated", tooltip="The decoded result."),
                io.Latent.Input(
                    "latent", tooltip="From Inpaint Sound Latent, or from the sampler."
                ),
            ],
            outputs=[io.Audio.Output()],
        )

    @classmethod
    def execute(cls, original: Audio, generated: Audio, latent: Latent) -> io.NodeOutput:
        if _EXCERPT not in latent:
            raise StemweaveError("latent does not come from Inpaint Sound Latent.")
        rate, kept = original["sample_rate"], waveforms(original)
        made = torch.stack(_stereo(generated, rate))
        if kept.shape[1] == 1:
            made = made.mean(dim=1, keepdim=True)
        else:
            made = F.pad(made, (0, 0, 0, kept.shape[1] - 2))  # surround keeps its channels
        waveform = latent[_EXCERPT].spliced(kept, made, rate)
        return io.NodeOutput({"waveform": waveform, "sample_rate": rate})


class SaveSound(SaveNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            "Save Sound",
            "sound",
            "Saves audio as a new 24-bit WAV in output/stemweave, at its own rate and with all its "
            "channels. ComfyUI's own nodes save 16 bits.",
            inputs=[
                io.Audio.Input("audio", tooltip="Such as Splice Sound's."),
                io.String.Input("name", default="sound", tooltip="The file's name."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: Audio, name: str) -> io.NodeOutput:
        folder, saved = folders.output("stemweave"), []
        for waveform in waveforms(audio):
            path = free_path(folder, name, ".wav")
            with replacing(path) as temporary:
                write_as_it_is(temporary, waveform.float().cpu(), audio["sample_rate"])
            saved.append(ui.SavedResult(path.name, folder.name, io.FolderType.output))
        notes = [f"Saved output/{folder.name}/{file.filename}" for file in saved]
        return io.NodeOutput(ui={"audio": saved} | (notices(notes) or {}))
