"""The node that mixes stems."""

from comfy_api.latest import io

from ..core.documents import faults_in
from ..core.errors import StemweaveError
from ..core.scene.scene import MAX_SOURCES
from ..core.stems.audition import write_audition
from ..core.stems.mixer_settings import Target, parse_channels
from ..core.stems.mixing import mix
from ..core.stems.stems import Stems
from .host.notices import notices
from .host.panels import for_panel
from .host.values import Audio, to_audio, waveforms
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
                    tooltip="Ordinary audio to mix in, from the clip's start, at its own level.",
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
                    tooltip="First bring each generated stem to the same peak, by 4× at most: "
                    "the loudest recording's, or else full scale. It acts once.",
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
                io.Boolean.Input(
                    "player",
                    default=True,
                    optional=True,
                    tooltip="Write the player's copy of the stems. Headless runs do without it.",
                ),
            ],
            has_intermediate_output=True,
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
        player: bool = True,
        **target: float,
    ) -> io.NodeOutput:
        stems = stems or Stems()
        for name, value in in_order(audio).items():
            with faults_in(name):
                for waveform in waveforms(value):
                    stems = stems.add(name, waveform, value["sample_rate"], balanced=True)
        if not stems.stems:
            raise StemweaveError("There is nothing to mix. Connect stems or audio.")
        channels = parse_channels(overrides)
        mixed = mix(stems, channels, level, Target(**target) if normalize else None)
        with faults_in("stem"):
            chosen = mixed.named(stem.strip()) if stem.strip() else mixed.stems[0]
        outputs = mixed, to_audio(mixed.mix), to_audio(chosen.waveform)
        shown = notices(mixed.warnings) or {}
        if player:
            shared = {"shared_gain": mixed.shared_gain}
            shown |= for_panel(
                lambda folder: write_audition(stems, channels, level, folder) | shared
            )
        return io.NodeOutput(*outputs, ui=shown)
