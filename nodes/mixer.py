"""The node that mixes stems."""

from comfy_api.latest import io

from ..core.documents import faults_in
from ..core.errors import StemweaveError
from ..core.scene.scene import MAX_SOURCES
from ..core.stems.mixer_settings import Target, parse_channels
from ..core.stems.mixing import mix
from ..core.stems.stems import Stems
from .host.notices import notices
from .host.values import Audio, to_audio
from .sockets import StemsType, in_order, schema, verdict, widgets


class StemMixer(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        audio = io.Audio.Input("audio", tooltip="Becomes a stem called after this socket.")
        return schema(
            "Stem Mixer",
            "stems",
            "Each stem's level, place and timing, and the mix's loudness. It samples nothing.",
            inputs=[
                StemsType.Input("stems", optional=True, tooltip="From Decode Stems."),
                io.Autogrow.Input(
                    "audio",
                    template=io.Autogrow.TemplatePrefix(
                        audio, prefix="audio", min=0, max=MAX_SOURCES
                    ),
                    optional=True,
                    tooltip="Ordinary audio to mix in, from the start of the clip.",
                ),
                io.String.Input(
                    "overrides",
                    default="{}",
                    multiline=True,
                    dynamic_prompts=False,
                    tooltip='By stem, like {"rain": {"gain": 0.5, "pan": -0.3}, "dog": {"mute": '
                    "true}}. Also solo, fade_in, fade_out, nudge_ms, gate and bus.",
                ),
                io.Boolean.Input(
                    "level",
                    default=True,
                    tooltip="First bring each stem to the same peak, by 4× at most, as the "
                    "paper does.",
                ),
                io.String.Input(
                    "stem",
                    default="",
                    tooltip="Which stem the last output gives. Empty gives the first.",
                ),
                io.Boolean.Input(
                    "normalize",
                    default=False,
                    optional=True,
                    tooltip="Bring the mix to `lufs`, with one gain shared by all the stems.",
                ),
                *widgets(Target, optional=True),
            ],
            outputs=[
                StemsType.Output(display_name="stems", tooltip="With their gains applied."),
                io.Audio.Output(display_name="mix"),
                io.Audio.Output(
                    display_name="stem", tooltip="The named stem, as it is in the mix."
                ),
            ],
        )

    @classmethod
    def validate_inputs(cls, overrides: str | None, audio: object = None) -> bool | str:
        # ComfyUI passes the growing input here whether it is asked for or not.
        return verdict(lambda: parse_channels(overrides or ""))

    @classmethod
    def execute(
        cls,
        stems: Stems | None = None,
        audio: dict[str, Audio] | None = None,
        overrides: str = "",
        level: bool = True,
        stem: str = "",
        normalize: bool = False,
        **target: float,
    ) -> io.NodeOutput:
        stems = stems or Stems()
        for name, value in in_order(audio).items():
            with faults_in(name):
                for waveform in value["waveform"]:
                    stems = stems.add(name, waveform, value["sample_rate"])
        if not stems.stems:
            raise StemweaveError("There is nothing to mix. Connect stems or audio.")
        mixed = mix(
            stems, parse_channels(overrides), level, Target(**target) if normalize else None
        )
        with faults_in("stem"):
            chosen = mixed.named(stem.strip()) if stem.strip() else mixed.stems[0]
        outputs = mixed, to_audio(mixed.mix), to_audio(chosen.waveform)
        return io.NodeOutput(*outputs, ui=notices(mixed.warnings))
