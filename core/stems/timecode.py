"""SMPTE timecode: where a render starts on an editor's timeline."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ..errors import StemweaveError

DEFAULT_START = "01:00:00:00"
_FORM = re.compile(r"([01]?\d|2[0-3]):([0-5]\d):([0-5]\d)([:;])(\d{2,3})", re.ASCII)
_DROPPED = {Fraction(30_000, 1001): 2, Fraction(60_000, 1001): 4}  # labels skipped in a minute


@dataclass(frozen=True)
class Timecode:
    label: str
    frame: int  # since midnight
    fps: Fraction

    def samples(self, rate: int) -> int:
        return round(self.frame / self.fps * rate)


def timecode_fields(text: str) -> re.Match[str]:
    if not (fields := _FORM.fullmatch(text.strip())):
        raise StemweaveError(
            f"timecode: {text!r} is not hours, minutes, seconds and frames. Write it like "
            f"{DEFAULT_START}, or with a last ; for drop-frame."
        )
    return fields


def parse_timecode(text: str, fps: Fraction) -> Timecode:
    fields = timecode_fields(text)
    hours, minutes, seconds, frames = (int(fields[n]) for n in (1, 2, 3, 5))
    label = f"{hours:02}:{minutes:02}:{seconds:02}{fields[4]}{frames:02}"
    counted = int(fps + Fraction(1, 2))  # 23.976 fps counts 24 frames to its second
    if frames >= counted:
        raise StemweaveError(f"timecode: {label} is past a second's last frame, {counted - 1}")
    minutes += 60 * hours
    frame = (60 * minutes + seconds) * counted + frames
    if fields[4] == ";":
        if fps not in _DROPPED:
            raise StemweaveError(
                f"timecode: only 29.97 and 59.94 fps drop frames. Use : in {label}."
            )
        if minutes % 10 and not seconds and frames < _DROPPED[fps]:
            raise StemweaveError(f"timecode: {label} is one of the labels that drop-frame skips")
        frame -= _DROPPED[fps] * (minutes - minutes // 10)
    return Timecode(label, frame, fps)
