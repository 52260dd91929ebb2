"""The kinds of value in a scene, in the ways that people type them."""

import re
import unicodedata
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
)

MAX_FPS = 240
MAX_FRAMES = 15_000
MAX_SEED = 2**64 - 1

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]\d(?!\d)))?(\d+\.?\d*|\.\d+)\s*s?")
_BROADCAST_RATES = {
    Fraction(typed): Fraction(whole * 1000, 1001)
    for typed, whole in [
        ("23.976", 24),
        ("23.98", 24),
        ("29.97", 30),
        ("47.952", 48),
        ("59.94", 60),
        ("119.88", 120),
    ]
}


def _frame_rate(value: Any) -> Fraction:
    """A decimal such as 29.97 means its broadcast rate. A written fraction means itself."""
    text = str(value).replace(" ", "")
    if not re.fullmatch(r"\d+(\.\d*|/0*[1-9]\d*)?", text):
        raise ValueError(f'{value!r} is not a frame rate. Write it like 25, 29.97 or "24000/1001".')
    rate = Fraction(text)
    if "." in text:
        rate = _BROADCAST_RATES.get(round(rate, 3), rate.limit_denominator(1000))
    if not 1 <= rate <= MAX_FPS:
        raise ValueError(f"should be from 1 to {MAX_FPS}, got {value}")
    return rate


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and (clock := _CLOCK.fullmatch(value.strip())):
        return 60 * int(clock[1] or 0) + float(clock[2])
    return value


def _window(value: Any) -> Any:
    if isinstance(value, Mapping) and set(value) == {"start", "end"}:
        return value["start"], value["end"]
    ends = re.split(r"[-–—]|\bto\b", value) if isinstance(value, str) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError(f"{value!r} is not a start and an end. Write it like [0.5, 3] or 0.5-3.")
    return ends


def _forwards(window: tuple[float, float]) -> tuple[float, float]:
    if window[0] >= window[1]:
        raise ValueError(f"starts at {window[0]:g} s, so it must end later than {window[1]:g} s")
    return window


def _windows(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in re.split(r"[,;\n]", value) if part.strip()]
    return value


def _box(value: Any) -> Any:
    return re.split(r"[,\s]+", value.strip("[]() ")) if isinstance(value, str) else value


def _upright(box: tuple[float, ...]) -> tuple[float, ...]:
    if len(box) != 4 or box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError(
            f"expected left, top, right, bottom, with right past left and bottom past top, "
            f"got {list(box)}"
        )
    return box


def fold(value: Any) -> Any:
    """A name such as "Female speech" as female_speech."""
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("this is empty. Write something here.")
    return text


def _composed(name: str) -> str:
    """macOS stores é as two characters. The name must match the one that is typed in an edit."""
    return unicodedata.normalize("NFC", name)


Text = Annotated[str, AfterValidator(_not_blank)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=200),
    AfterValidator(_not_blank),
    AfterValidator(_composed),
]
Folded = BeforeValidator(fold)
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Unit = Annotated[float, Field(ge=0, le=1)]
Strength = Annotated[float, Field(ge=0, le=10)]
Gain = Annotated[float, Field(ge=0, le=100)]
GuidanceScale = Annotated[float, Field(ge=0, le=100)]
Steps = Annotated[int, Field(ge=1, le=1000)]
Frames = Annotated[int, Field(ge=1, le=MAX_FRAMES)]
Pixels = Annotated[int, Field(ge=32, le=8192, multiple_of=2)]  # H.264 needs even sides
Seconds = Annotated[float, Field(ge=0), BeforeValidator(_seconds)]
Window = Annotated[tuple[Seconds, Seconds], BeforeValidator(_window), AfterValidator(_forwards)]
Windows = Annotated[tuple[Window, ...], Field(max_length=1000), BeforeValidator(_windows)]
Box = Annotated[tuple[Unit, ...], BeforeValidator(_box), AfterValidator(_upright)]
FrameRate = Annotated[
    Fraction,
    PlainValidator(_frame_rate),
    PlainSerializer(lambda rate: int(rate) if rate.denominator == 1 else str(rate)),
]
