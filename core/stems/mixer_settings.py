"""What the mixer can be asked for. The command line reads it without torch."""

from typing import Annotated

from pydantic import Field

from ..documents import Record, faults_in, parse_document, validate
from ..scene.values import Folded, Gain, Name, Seconds
from .buses import Bus


class Channel(Record):
    """One stem's controls. `gain` takes the place of the scene's."""

    gain: Gain | None = None
    mute: bool = False
    solo: bool = False
    pan: Annotated[float, Field(ge=-1, le=1)] = 0.0
    fade_in: Seconds = 0.0
    fade_out: Seconds = 0.0
    nudge_ms: Annotated[float, Field(ge=-1e7, le=1e7)] = 0.0
    gate: bool = False
    bus: Annotated[Bus, Folded] | None = None


class Target(Record):
    """The defaults are EBU R 128's."""

    lufs: float = Field(
        default=-23.0,
        ge=-60,
        le=0,
        description="The loudness to reach: −23 for broadcast, −16 or −14 for streaming.",
    )
    true_peak: float = Field(
        default=-1.0,
        ge=-20,
        le=0,
        description="In dBTP. The gain stops short of `lufs` rather than pass this.",
    )


def parse_channels(text: str) -> dict[str, Channel]:
    with faults_in("overrides"):
        return validate(dict[Name, Channel], parse_document(text) or {})
