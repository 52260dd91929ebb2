"""Scene and Source: the one document that the editor, the API and the command line share."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from ..documents import Record
from ..errors import Fault, Faults, StemweaveError, suggest
from .clip import Clip
from .method import Method
from .recipes import PRESETS, Recipe
from .values import (
    MAX_FRAMES,
    Box,
    Folded,
    FrameRate,
    Frames,
    Gain,
    Name,
    Pixels,
    Seconds,
    Seed,
    Strength,
    Text,
    Unit,
    Windows,
)

VERSION = 1
DEFAULT_SECONDS = 10
MAX_SOURCES = 64
_TYPED_PRECISION = 1e-3  # seconds by which a window's end may be rounded up


class Point(Record):
    """A click on the source, or with `positive` false on something that is not it."""

    x: Unit
    y: Unit
    frame: int = Field(default=0, ge=0)
    positive: bool = True


class Source(Record):
    name: Name
    prompt: Text
    kind: Annotated[str, Folded] = ""
    windows: Windows = ()
    window_texts: tuple[str, ...] = ()  # what each window says, for edits; none or one each
    description: str = ""  # how the other sources exclude this one
    exclude: str = ""
    visible: str = ""
    points: tuple[Point, ...] = Field(default=(), max_length=1000)
    box: Box | None = None
    gain: Gain = 1.0
    in_scene: bool = True
    recording: str | None = None
    activation_strength: Strength | None = None
    activation_peak_strength: Strength | None = None
    activation_peak_fraction: Unit | None = None

    @model_validator(mode="after")
    def _windows_in_order(self) -> "Source":
        if self.window_texts and len(self.window_texts) != len(self.windows):
            raise ValueError("window_texts needs one entry for each of the windows")
        order = sorted(range(len(self.windows)), key=self.windows.__getitem__)
        for field in ("windows", "window_texts"):
            if values := getattr(self, field):  # the record is frozen, but still being built
                object.__setattr__(self, field, tuple(values[index] for index in order))
        return self

    @property
    def is_visible(self) -> bool:
        return bool(self.visible.strip() or self.points or self.box)

    @property
    def is_activated(self) -> bool:
        """Whether a carrier has to make it sound. A recording sounds by itself."""
        return bool(self.windows) and not self.recording

    @property
    def carrier_name(self) -> str:
        """What this source's activation carrier is filed under."""
        return self.kind or f"source {self.name}"


class Picture(Record):
    prompt: str = ""
    negative: str = ""
    entities: tuple[str, ...] = ()
    width: Pixels = 768
    height: Pixels = 448
    fps: FrameRate = Fraction(25)
    frames: Frames | None = None
    image: Text | None = None  # a still that the shot starts from
    clip: Text | None = None  # a clip to make foley for

    @model_validator(mode="after")
    def _one_file(self) -> "Picture":
        if self.image and self.clip:
            raise ValueError("it has both an image and a clip. Keep one.")
        return self

    @property
    def file(self) -> str | None:
        return self.image or self.clip


class Sound(Record):
    prompt: str = ""
    negative: str = ""


class Scene(Record):
    version: int = VERSION
    name: Name = "scene"
    seed: Seed = 42
    seconds: Seconds | None = None
    picture: Picture = Picture()
    sound: Sound = Sound()
    sources: tuple[Source, ...] = Field(max_length=MAX_SOURCES)
    carriers: dict[Annotated[str, Folded], Recipe] = Field(default_factory=dict)
    method: Method = Method()

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, data: Any) -> Any:
        version = data.get("version") if isinstance(data, Mapping) else None
        if version not in (None, VERSION, str(VERSION)):
            raise ValueError(
                f"version: this Stemweave reads version {VERSION} scenes, not {version!r}. "
                "Update Stemweave."
            )
        return data

    @field_validator("carriers", mode="wrap")
    @classmethod
    def _distinct_kinds(cls, given: Any, convert: Any) -> Any:
        recipes = convert(given)
        if len(recipes) != len(given):
            raise ValueError("two kinds differ only in letter case or spacing. Rename one.")
        return recipes

    @model_validator(mode="after")
    def _consistent(self) -> "Scene":
        if faults := list(self._length_faults()) or list(self._source_faults()):
            raise Faults(faults)
        return self

    def _length_faults(self) -> Iterator[Fault]:
        clip = self.clip
        if not 1 <= clip.frames <= MAX_FRAMES:
            yield Fault(
                ("seconds",), f"should give from 1 to {MAX_FRAMES:,} frames, got {self.seconds}"
            )
        elif self.seconds is not None and abs(self.seconds * clip.fps - clip.frames) > 1:
            yield Fault(
                (),
                f"seconds is {self.seconds:g}, but picture.frames gives {clip.seconds:g} s. "
                "Keep one of the two.",
            )

    def _source_faults(self) -> Iterator[Fault]:
        if not self.sources:
            yield Fault(("sources",), "the list is empty. Add a source with a name and a prompt.")
        for index, source in enumerate(self.sources):
            for field, message in self._misfits(source, self.names[:index]):
                yield Fault(("sources", index, field), message)

    def _misfits(self, source: Source, taken: Sequence[str]) -> Iterator[tuple[str, str]]:
        clip, kinds = self.clip, [*self.carriers, *PRESETS]
        latest = max(clip.seconds, self.seconds or 0) + _TYPED_PRECISION
        if source.name in taken:
            yield "name", "another source has it too. Rename one."
        if source.kind and source.kind not in kinds:
            advice = f"{suggest(source.kind, kinds)} Without a kind, the prompt is used."
            yield "kind", f"{source.kind!r} is unknown. {advice}"
        if self.picture.clip and not self.picture.frames:  # its length is not known yet
            return
        for start, end in (window for window in source.windows if window[1] > latest):
            advice = "Shorten the window or lengthen the scene."
            yield "windows", f"{start:g}-{end:g} ends after the clip's {clip.seconds:g} s. {advice}"
        for point in (point for point in source.points if point.frame >= clip.frames):
            yield "points", f"frame {point.frame} is past the last, {clip.frames - 1}"

    @property
    def clip(self) -> Clip:
        picture = self.picture
        seconds = DEFAULT_SECONDS if self.seconds is None else self.seconds
        frames = picture.frames or round(Fraction(str(seconds)) * picture.fps)
        return Clip(picture.width, picture.height, frames, picture.fps)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(source.name for source in self.sources)

    @property
    def files(self) -> list[str]:
        """The user's own, as the scene names them."""
        named = [self.picture.file, *(source.recording for source in self.sources)]
        return [name for name in named if name]

    @property
    def has_scene_lane(self) -> bool:
        """Whether an extra lane, never mixed in, carries the sound of the whole scene."""
        shared = len(self.sources) > 1 and any(source.in_scene for source in self.sources)
        return shared and self.method.scene_lane != "off"

    @property
    def lanes(self) -> int:
        return len(self.sources) + self.has_scene_lane

    def source(self, name: str) -> Source:
        if name not in self.names:
            raise StemweaveError(f"no source is called {name!r}. {suggest(name, self.names)}")
        return self.sources[self.names.index(name)]

    def with_gains(self, gains: Mapping[str, float]) -> "Scene":
        sources = (s.model_copy(update={"gain": gains.get(s.name, s.gain)}) for s in self.sources)
        return self.model_copy(update={"sources": tuple(sources)})

    def resolved(self) -> dict[str, Any]:
        """The scene as JSON data, with its defaults and both forms of its length filled in."""
        data = self.model_dump(mode="json")
        data["seconds"] = self.seconds or self.clip.seconds
        data["picture"]["frames"] = self.clip.frames
        return data
