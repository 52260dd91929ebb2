"""Advice on a valid source, for the editor. None of it stops a render."""

import re

from .lines import has_own_lines, window_lines
from .quotations import quoted
from .scene import Source

_BRISK_WORD, _BRISK_CHARACTER = 0.3, 0.18  # seconds
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def _seconds_to_say(line: str) -> float:
    spaced, characters = _UNSPACED.subn(" ", line)
    return characters * _BRISK_CHARACTER + len(re.findall(r"\w[\w'’]*", spaced)) * _BRISK_WORD


def crowded_windows(source: Source) -> dict[int, str]:
    """By window. Unless each has a line of its own, the lines share all the windows."""
    lengths = [] if source.recording else [end - start for start, end in source.windows]
    lines = window_lines(source) if has_own_lines(source) else quoted(source.prompt).lines
    if lengths and len(lines) != len(lengths):
        lines, lengths = (" ".join(lines),), [sum(lengths)]
    return {
        index: f"The line takes about {needed:.1f} s to say briskly, and has {length:.1f} s."
        for index, (line, length) in enumerate(zip(lines, lengths, strict=False))
        if (needed := _seconds_to_say(line)) > length + 0.05
    }
