"""Structured captions: a summary, then a tagged line for each part of the sound."""

import difflib
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from ..documents import Record, validate
from ..errors import StemweaveError
from ..scene.lines import TURN
from ..scene.prompts import squeeze
from ..scene.quotations import on_one_line
from ..scene.values import Folded

MAX_CHARACTERS = 20_000

Type = Literal["speech", "singing", "music", "sfx", "mixed"]
Language = Literal["en", "zh", "zh,en"]
TYPES: tuple[Type, ...] = get_args(Type)


def _languages(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return ",".join(sorted(set(re.findall(r"[^\s,，]+", value.lower())), reverse=True))


Line = Annotated[str, Field(max_length=MAX_CHARACTERS), AfterValidator(squeeze)]
Words = Annotated[str, Field(max_length=MAX_CHARACTERS), AfterValidator(on_one_line)]


class Caption(Record):
    """The fields are in the order in which they are written."""

    summary: Line = Field(default="", description="One short sentence about the whole clip.")
    type: Annotated[Literal["", Type], Folded] = Field(
        default="", description="Mixed is two or more of the others. Empty takes it from the tags."
    )
    lang: Annotated[Literal["", Language], BeforeValidator(_languages)] = Field(
        default="", description="The language of the words. Empty takes it from their script."
    )
    speech: Words = Field(default="", description="The exact words, with / between turns.")
    lyrics: Words = Field(default="", description="The exact words that are sung.")
    speaker_count: int = Field(
        default=0, ge=0, le=99, description="How many people speak. 0 leaves it unsaid."
    )
    relation: Line = Field(default="", description="Who addresses whom.")
    vocal: Line = Field(default="", description="The voice and its delivery.")
    music: Line = Field(default="", description="Genre, instruments and mood.")
    sfx: Line = Field(default="", description="Events that must be heard.")
    ambience: Line = Field(default="", description="The continuing environment.")
    texture: Line = Field(default="", description="Balance, masking and recording character.")

    def __str__(self) -> str:
        tags = [
            f"<{tag}>{_escape(str(value))}</{tag}>" for tag, value in self if value and tag in TAGS
        ]
        return "\n".join([_escape(self.summary), *tags] if self.summary else tags)

    @property
    def words(self) -> str:
        """All that is spoken or sung."""
        return TURN.join(part for part in (self.speech, self.lyrics) if part)

    @property
    def is_voice_alone(self) -> bool:
        return self.completed().type == "speech" and not (self.music or self.sfx)

    def completed(self) -> "Caption":
        """With the type and the language that its tags imply, where it gives none."""
        return self.model_copy(
            update={"type": self.type or self._type(), "lang": self.lang or language(self.words)}
        )

    def _type(self) -> str:
        # As in the authors' examples, ambience makes no mixture, nor does a song's accompaniment.
        heard = {
            "speech": self.speech,
            "singing": self.lyrics,
            "music": self.music and not self.lyrics,
            "sfx": self.sfx,
        }
        kinds = [kind for kind, present in heard.items() if present]
        if len(kinds) > 1:
            return "mixed"
        return kinds[0] if kinds else "sfx" if self.ambience else ""


TAGS = tuple(Caption.model_fields)[1:]
HAN = "\u3400-\u9fff"


def language(words: str) -> str:
    scripts = {"zh": f"[{HAN}]", "en": "[A-Za-z]"}
    return ",".join(code for code, letters in scripts.items() if re.search(letters, words))


_TAG_LIKE = r"\s*/?\s*\w+\s*>"
_NAMES = "|".join(TAGS)
# A quotation is matched only so that a tag inside it is passed over.
_PART = re.compile(
    rf'"[^"\n]*"(?!\s*</)|“[^“”\n]*”|<\s*(?P<tag>{_NAMES})\s*>(?P<value>(?:(?!<\s*(?P=tag)\s*>).)*?)<\s*/\s*(?P=tag)\s*>',
    re.IGNORECASE | re.DOTALL,
)


def _escape(text: str) -> str:
    return re.sub(f"<(?={_TAG_LIKE})", "&lt;", re.sub("&(?=lt;|amp;)", "&amp;", text))


def _unescape(text: str) -> str:
    return re.sub("&(lt|amp);", lambda entity: "<" if entity[1] == "lt" else "&", text)


def parse_caption(text: str) -> Caption | None:
    """Tagged text, in any order, as a caption. None if the text has no tags, and so is prose."""
    if len(text) > MAX_CHARACTERS:
        raise StemweaveError(f"the text is longer than {MAX_CHARACTERS:,} characters")
    fields: dict[str, str] = {}

    def take(part: re.Match[str]) -> str:
        if not part["tag"]:
            return part[0]
        tag = part["tag"].lower()
        if tag in fields:
            raise StemweaveError(f"<{tag}> is given twice. Keep one.")
        fields[tag] = _unescape(part["value"]).strip()
        return "\n"

    summary = _PART.sub(take, text.removeprefix("\ufeff"))
    for name in re.findall(r"^[^\S\n]*<\s*(\w+)\s*>", summary, re.MULTILINE):
        if name.lower() in TAGS:
            raise StemweaveError(f"<{name}> is not closed. End it with </{name}>.")
        if nearest := difflib.get_close_matches(name.lower(), TAGS, n=1, cutoff=0.75):
            raise StemweaveError(f"<{name}> is not a tag. Did you mean <{nearest[0]}>?")
    if not fields:
        return None
    given = {tag: value for tag, value in fields.items() if value}
    return validate(Caption, {"summary": _unescape(summary), **given})
