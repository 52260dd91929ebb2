"""Quoted words in prose, in the marks that English and Chinese keyboards give."""

import re
from dataclasses import dataclass

from ..errors import StemweaveError

MARK = "\x00"  # stands where a line was

# No quotation holds its own opening mark, so one that is not closed costs no search to the end.
_QUOTED = re.compile(
    r'(?<!\d)["“”„]([^"“”„]*)["”“]|「([^「」]*)」|『([^『』]*)』|«([^«»]*)»|＂([^＂]*)＂'
    # An apostrophe has a letter on both sides, so it neither opens nor closes.
    r"|(?<![A-Za-z\d])['‘](?![\d\s])((?:[^'‘’]|(?<=[A-Za-z])['’](?=[A-Za-z]))+)['’](?![A-Za-z])"
)
_NAMING = re.compile(
    r"(\b(?:titled|named|labell?ed|marked|(?:song|tune|piece) called)|名为|叫做)\s*$"
)
_STRAY = re.compile(r'(?<!\d)["“”「」『』«»]')


@dataclass(frozen=True)
class Quoted:
    frame: str  # the prose, with a mark in place of each line
    lines: tuple[str, ...]


def on_one_line(text: str) -> str:
    """Only line breaks change: the words and the spaces between them stay as typed."""
    return " ".join(filter(None, (line.strip() for line in text.splitlines())))


def quoted(prose: str) -> Quoted:
    """A quoted title is not a line, and stays in the frame."""
    prose = prose.replace(MARK, " ")
    lines = []

    def take(match: re.Match[str]) -> str:
        line = on_one_line(match[match.lastindex or 0])
        if not line or _NAMING.search(prose[max(match.start() - 20, 0) : match.start()]):
            return match[0]
        lines.append(line)
        return MARK

    return Quoted(_QUOTED.sub(take, prose), tuple(lines))


def without_titles(frame: str) -> str:
    return _QUOTED.sub(" ", frame)


def check_closed(prose: str) -> None:
    if stray := _STRAY.search(rest := _QUOTED.sub(" ", prose)):
        near = rest[stray.start() : stray.start() + 30].strip()
        raise StemweaveError(f"a quotation mark has no partner, at {near!r}. Close the quotation.")
