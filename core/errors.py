"""The one error that users are meant to read."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class StemweaveError(ValueError):
    """Bad input or wiring. The message names the cause and says what to do."""


class Fault(NamedTuple):
    path: tuple[str | int, ...]  # of the field, in its document
    message: str


class Faults(StemweaveError):
    """All that is wrong with a document. The editor shows each fault beside its field."""

    def __init__(self, faults: Sequence[Fault], text: str = "") -> None:
        super().__init__(text)
        self.faults = faults


def printable(text: str) -> str:
    """For a terminal, which would obey control codes and changes of direction in a user's text."""
    return re.sub(
        "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda m: ascii(m[0])[1:-1], text
    )


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a wrong word, or else all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word[:200].casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "There are none."
