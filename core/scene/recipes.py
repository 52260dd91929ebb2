"""Recipes for carriers: the reference generations that say what sound and silence look like."""

from typing import Annotated, Literal

from pydantic import Field

from ..documents import Record
from .quotations import MARK, quoted
from .values import Folded, FrameRate, Frames, GuidanceScale, Pixels, Seed, Text, Unit


class Recipe(Record):
    """One reference generation. Size, length and rate default to those of Carrier Capture."""

    prompt: Text
    negative: str = ""
    seed: Seed = 42
    quantile: Annotated[float, Field(ge=0, lt=1)] = 0.7
    video_cfg: GuidanceScale = 3.0
    audio_cfg: GuidanceScale = 7.0
    video_rescale: Unit = 0.0
    audio_rescale: Unit = 0.0
    width: Pixels | None = None
    height: Pixels | None = None
    frames: Frames | None = None
    fps: FrameRate | None = None
    schedule: Annotated[Literal["standard", "distilled"], Folded] = "standard"
    model: Annotated[Literal["dev", "distilled"], Folded] = "dev"
    a2v: bool = True
    v2a: bool = True


_PASSAGE = (
    '"We set out before dawn and followed the river past the mill, over the bridge and up '
    'through the orchards, and we did not stop talking until we reached the top of the hill"'
)
_GAPS = "silence, pauses, faint or distant sound"
_SPEECH_RESCALE = 0.7


def _speech(speaker: str, others: str) -> Recipe:
    return Recipe(
        prompt=f"Close view of {speaker} who talks clearly and loudly from the first frame to the "
        f"last, without a pause, saying {_PASSAGE}",
        negative=f"{others}, music, background noise, {_GAPS}",
        audio_rescale=_SPEECH_RESCALE,
    )


def _sound(event: str, others: str = "speech, music") -> Recipe:
    return Recipe(
        prompt=f"{event}. The sound is loud and close, and lasts from the first frame to the last",
        negative=f"{others}, {_GAPS}" if others else _GAPS,
    )


PRESETS: dict[str, Recipe] = {
    "female_speech": _speech("a woman", "a man's voice"),
    "male_speech": _speech("a man", "a woman's voice"),
    "child_speech": _speech("a child", "an adult's voice"),
    "singing": _sound("A singer holds one long unaccompanied melody", "talking, instruments"),
    "laughter": _sound("A person laughs heartily, over and over", "words, music"),
    "crowd": _sound("A packed hall of people chatters and cheers", "music"),
    "applause": _sound("An audience claps hard"),
    "music": _sound("A small band plays a lively instrumental tune", "speech, singing"),
    "dog": _sound("A dog barks again and again"),
    "cat": _sound("A cat meows again and again"),
    "birds": _sound("Songbirds chirp and trill on a branch"),
    "footsteps": _sound("Hard shoes walk briskly across a wooden floor"),
    "impact": _sound("A fist knocks hard and fast on a wooden door"),
    "bell": _sound("A brass bell is struck again and again"),
    "alarm": _sound("An electronic alarm beeps insistently"),
    "engine": _sound("A motor runs and revs"),
    "machine": _sound("A workshop machine whirs and clatters"),
    "rain": _sound("Heavy rain beats on a roof"),
    "water": _sound("Water rushes and splashes over rocks"),
    "wind": _sound("A strong wind howls through trees"),
    "fire": _sound("A log fire roars and crackles"),
}

_STILL_AND_SILENT = "A plain black picture in which nothing moves. There is no sound of any kind"
_ANY_SOUND = "voices, speech, singing, music, sound effects, ambience, hum, hiss, clicks, noise"
QUIET_FORMATION = Recipe(prompt=_STILL_AND_SILENT, negative=_ANY_SOUND, seed=101, audio_rescale=0.7)
QUIET_INTEGRATION = Recipe(prompt=_STILL_AND_SILENT, negative=_ANY_SOUND)


def derived_recipe(prompt: str) -> Recipe:
    """The recipe of a source without a kind.

    Its quoted line gives way to a passage that fills the clip, so a new line records nothing new.
    """
    source = quoted(" ".join(prompt.split()).rstrip("."))
    recipe = _sound(source.frame.replace(MARK, _PASSAGE), others="")
    return recipe.model_copy(update={"audio_rescale": _SPEECH_RESCALE}) if source.lines else recipe
