"""JSON and YAML that people write, read into validated records with errors they can act on."""

import json
import mimetypes
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from .errors import Fault, Faults, StemweaveError, suggest

MAX_CHARACTERS = 2_000_000
MAX_YAML_VALUES = 200_000  # counted with aliases expanded
MAX_DEPTH = 32
_FAULTS_SHOWN = 20
_FAULT_LENGTH = 600
_QUOTE_IT = "Put the whole text in single quotes, and write an apostrophe in it twice."
_COMMENT = re.compile(r"[ \t]+#(.?)")
_NOT_TEXT = re.compile(r"[-+.:,\d ]+s?|true|false|null", re.IGNORECASE)
_UNFINISHED = re.compile(
    r"""(?:^| )(?:an?|the)$|^[^"]*"[^"]*(?:"[^"]*"[^"]*)*$|“[^“”]*$| '[^']*$"""
)

T = TypeVar("T")


class Record(BaseModel):
    """An immutable part of a document. A null counts as absent; an unknown field is refused."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        for key in data:
            if key not in cls.model_fields and not (
                isinstance(key, str) and cls.ignores(key, data)
            ):
                raise ValueError(f"unknown field {key!r}. {suggest(str(key), cls.model_fields)}")
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def ignores(cls, key: str, data: Mapping[str, Any]) -> bool:
        return False

    def given(self) -> dict[str, Any]:
        """The fields that were set, as opposed to defaulted."""
        return {name: value for name, value in self if name in self.model_fields_set}


def validate(kind: type[T], data: Any) -> T:
    """`data` as a `kind`, or an error with a line for each fault."""
    try:
        return TypeAdapter(kind).validate_python(data)
    except ValidationError as error:
        faults = [fault for each in error.errors() for fault in _described(each)]
    lines = [
        ": ".join(filter(None, [_place(path, data), message]))[:_FAULT_LENGTH]
        for path, message in faults[:_FAULTS_SHOWN]
    ]
    if len(faults) > len(lines):
        lines.append(f"… and {len(faults) - len(lines):,} more faults")
    raise Faults(faults, "\n".join(lines))


def _described(fault: Mapping[str, Any]) -> list[Fault]:
    match fault["type"]:
        case "value_error" if isinstance(error := fault["ctx"]["error"], Faults):
            return [Fault((*fault["loc"], *path), message) for path, message in error.faults]
        case "value_error":
            problem = str(fault["ctx"]["error"])
        case "missing":
            problem = "this field is required. Add it."
        case "model_type" | "dict_type":
            problem = f"expected named fields, got {reprlib.repr(fault['input'])}"
        case _:
            problem = fault["msg"].replace("Input should", "should")
            problem = problem.replace("a valid tuple", "a list").replace("Tuple", "the list")
            problem += f", got {reprlib.repr(fault['input'])}"
    return [Fault(tuple(fault["loc"]), problem)]


def _place(path: Iterable[str | int], data: Any) -> str:
    """("sources", 2, "gain") as "source 'rain', gain". Unnamed items count from 1."""
    place, separator = "", ""
    for key in path:
        if isinstance(key, str):
            data = data.get(key) if isinstance(data, Mapping) else None
            place, separator = f"{place}{separator}{key}", "."
            continue
        data = data[key] if isinstance(data, list | tuple) and key < len(data) else None
        name = data.get("name", data.get("id")) if isinstance(data, Mapping) else None
        if name and isinstance(name, str):
            place = f"{place.removesuffix('s')} {name!r}"
        else:
            place += f", value {key + 1}" if separator == ", " else f" item {key + 1}"
        separator = ", "
    return place


def _unique(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    fields: dict[Any, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise StemweaveError(f"{key!r} is given twice in one block. Keep one.")
        fields[key] = value
    return fields


def _check_expansion(values: int, characters: int) -> None:
    if values > MAX_YAML_VALUES or characters > MAX_CHARACTERS:
        raise StemweaveError(
            f"the YAML expands to more than {MAX_YAML_VALUES:,} values or "
            f"{MAX_CHARACTERS:,} characters"
        )


def _check_not_cut(node: Any) -> None:
    """YAML ends unquoted text at " #". That is a comment only where it plainly looks like one."""
    comment = _COMMENT.match(node.end_mark.buffer, node.end_mark.pointer)
    if not comment or _NOT_TEXT.fullmatch(node.value):
        return
    if comment[1].strip("# \t\r\n\0") or _UNFINISHED.search(node.value):
        raise StemweaveError(
            f"line {node.end_mark.line + 1}: YAML would cut the text at #, after "
            f"{node.value[-30:]!r}. {_QUOTE_IT} A comment needs a space after its #."
        )


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the records to convert, so `no` and `007` stay as typed."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    _composed = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._composed += 1  # so that a long file is not read to its end
        _check_expansion(self._composed, 0)
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.ScalarNode) and not node.style:
            _check_not_cut(node)
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        pending, seen, characters = [node], 0, 0
        while pending:
            current = pending.pop()
            if isinstance(current, yaml.MappingNode):
                _unique((key.value, None) for key, _ in current.value if isinstance(key.value, str))
                children = [part for pair in current.value for part in pair]
            else:
                children = current.value if isinstance(current, yaml.SequenceNode) else []
            pending += children
            seen += len(children)
            characters += len(current.value) if isinstance(current, yaml.ScalarNode) else 0
            _check_expansion(seen, characters)
        return super().construct_document(node)


def _shallow(value: T, depth: int = 1) -> T:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise RecursionError
        for part in value.values() if isinstance(value, dict) else value:
            _shallow(part, depth + 1)
    return value


def parse_document(text: str) -> Any:
    """JSON if the text opens with a brace, else YAML."""
    if len(text) > MAX_CHARACTERS:
        raise StemweaveError(f"the text is longer than {MAX_CHARACTERS:,} characters")
    text = text.removeprefix("\ufeff")
    try:
        if text.lstrip().startswith("{"):
            return _shallow(json.loads(text, object_pairs_hook=_unique, strict=False))
        return _shallow(yaml.load(text, _TextLoader))
    except json.JSONDecodeError as error:
        raise StemweaveError(
            f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. Look for "
            'a missing or extra comma, or a quote inside text that should be written \\".'
        ) from None
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise StemweaveError(
            f"not valid YAML{line}: {error.problem}. Is there a colon inside a text, or a quote or "
            f"a bracket at its start? {_QUOTE_IT} Or look for a tab, a no-break space, or text "
            "around the scene, such as a code fence. JSON must start with its brace."
        ) from None
    except RecursionError:
        raise StemweaveError(f"the text is nested too deeply, past {MAX_DEPTH} levels") from None
    except StemweaveError:
        raise
    except (ValueError, yaml.YAMLError) as error:
        raise StemweaveError(f"the text cannot be read: {error}") from None


def read_text(path: Path) -> str:
    medium = (mimetypes.guess_type(path.name)[0] or "").partition("/")[0]
    if medium in ("video", "audio", "image"):
        raise StemweaveError(
            f"this is {medium}, not text. A scene names such a file in picture.clip, picture.image "
            "or a source's recording."
        )
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise StemweaveError("the file is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise StemweaveError(f"cannot be read: {error.strerror}") from None


@contextmanager
def faults_in(subject: object) -> Iterator[None]:
    """Put `subject`, such as a file's name, in front of the errors raised inside."""
    try:
        yield
    except StemweaveError as error:
        raise StemweaveError(f"{subject}: {error}") from None
