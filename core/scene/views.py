"""A text as the browser's editors need it: plain data to edit, and each fault with its place.

A scene with faults is still laid out, so that they can be mended where they are.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..documents import Record, parse_document, validate
from ..errors import Fault, Faults, StemweaveError
from .clip import Clip
from .hints import crowded_windows
from .lines import line_faults, window_lines, without_lines
from .picture_files import clip_of, with_picture_file
from .quotations import quoted
from .reading import in_our_format
from .recipes import PRESETS
from .scene import MAX_SOURCES, Scene, Source

View = dict[str, Any]

_EXACT_IN_JAVASCRIPT = 2**53
_ANY_SOURCE = {"name": "source", "prompt": "sound"}


@dataclass(frozen=True)
class Context:
    """What the workflow around a scene adds to it."""

    locate: Callable[[str], Path] = Path  # finds a file that the scene names
    clip: str = ""  # the one that its Footage node is given
    model_faults: Callable[[Scene], Iterable[str]] = lambda _: ()


_NO_CONTEXT = Context()


def scene_view(text: str, context: Context = _NO_CONTEXT) -> View:
    try:
        parsed = parse_document(text)
        data = in_our_format({"sources": []} if parsed is None else parsed)
    except StemweaveError as error:
        return {"document": None, "faults": _faults(error)}
    if not _has_a_scenes_shape(data):
        return {"document": None, "faults": _faults_of(data)}
    clip, faults = _clip_of(data, context)
    picture = data.get("picture") or {}
    fitted = {**data, "seconds": None, "picture": {**picture, **vars(clip)}} if clip else data
    faults += _faults_of(fitted) or _late_faults(validate(Scene, fitted), context)
    faults += [fault for fault in _faults_of(_mended(fitted)) if fault not in faults]
    sources = [_tidied(source) for source in data.get("sources") or []]
    return {
        "document": _portable({**data, "sources": [source for source, _ in sources]}),
        "faults": faults,
        "sources": [_reading(source) for _, source in sources],
        "kinds": list(dict.fromkeys([*(data.get("carriers") or ()), *PRESETS])),
        "has_clip": bool(clip),
        **_timing(fitted),
    }


def _faults_of(data: Mapping[str, Any]) -> list[dict[str, Any]]:
    try:
        validate(Scene, data)
    except StemweaveError as error:
        return _faults(error)
    return []


def _mended(data: Mapping[str, Any]) -> Mapping[str, Any]:
    """Without its sources' unreadable fields, which would hide the faults between fields."""
    sources = [dict(source) for source in data.get("sources") or []]
    for number, source in enumerate(sources):
        stand_ins = _ANY_SOURCE | {"name": f"\0{number}"}
        try:
            validate(Source, source)
        except Faults as error:
            source |= {path[0]: stand_ins.get(str(path[0])) for path, _ in error.faults if path}
    return {**data, "sources": sources}


def _clip_of(data: Mapping[str, Any], context: Context) -> tuple[Clip | None, list[dict[str, Any]]]:
    """The scene's own clip, or else the workflow's, if it can be read."""
    own = (data.get("picture") or {}).get("clip")
    try:
        name = own if isinstance(own, str) else context.clip
        return clip_of(context.locate(name)) if name else None, []
    except StemweaveError as error:
        return None, [Fault(("picture", "clip"), str(error))._asdict()] if own else []


def _late_faults(scene: Scene, context: Context) -> list[dict[str, Any]]:
    """What a valid scene would be refused for once it runs."""
    try:
        if scene.picture.image:
            scene = with_picture_file(scene, context.locate(scene.picture.image))
    except StemweaveError as error:
        return _faults(error)
    faults = [*line_faults(scene), *(Fault((), text) for text in context.model_faults(scene))]
    return [fault._asdict() for fault in faults]


def _reading(source: Source | None) -> View:
    """Each window's line and hint. `bare` is the prompt without its lines."""
    if source is None:
        return {"lines": [], "hints": {}}
    return {
        "lines": window_lines(source),
        "hints": crowded_windows(source),
        "prompt": source.prompt,
        "bare": without_lines(source.prompt) or "a voice says",
        "repeats_lines": source.window_texts == quoted(source.prompt).lines,
    }


def overrides_view(text: str, parse: Callable[[str], Mapping[str, Record]]) -> View:
    """As pairs, since a name may be any text."""
    try:
        records = parse(text).items()
    except StemweaveError as error:
        return {"document": None, "faults": _faults(error)}
    pairs = [(name, each.model_dump(mode="json", exclude_unset=True)) for name, each in records]
    return {"document": pairs, "faults": []}


def _faults(error: StemweaveError) -> list[dict[str, Any]]:
    faults = error.faults if isinstance(error, Faults) else [Fault((), str(error))]
    return [fault._asdict() for fault in faults]


def _has_a_scenes_shape(data: Any) -> bool:
    if not isinstance(data, Mapping) or not isinstance(sources := data.get("sources") or [], list):
        return False
    blocks = [data.get("picture") or {}, data.get("carriers") or {}, *sources]
    return len(sources) <= 2 * MAX_SOURCES and all(isinstance(b, Mapping) for b in blocks)


def _tidied(source: Mapping[str, Any]) -> tuple[dict[str, Any], Source | None]:
    """In the plainest form, or failing that with its windows so. Also what could be read of it."""
    with suppress(StemweaveError):
        whole = validate(Source, source)
        return whole.model_dump(mode="json", exclude_unset=True), whole
    with suppress(StemweaveError):
        timing = {key: source[key] for key in ("windows", "window_texts") if source.get(key)}
        timed = validate(Source, _ANY_SOURCE | timing)
        return {**source, **timed.model_dump(mode="json", include=set(timing))}, None
    return dict(source), None


def _timing(data: Mapping[str, Any]) -> View:
    """The default stands in for a length or a rate that cannot be read."""
    picture = {key: (data.get("picture") or {}).get(key) for key in ("fps", "frames")}
    for given in ({"seconds": data.get("seconds"), "picture": picture}, {"picture": picture}, {}):
        with suppress(StemweaveError):
            clip = validate(Scene, {**given, "sources": [_ANY_SOURCE]}).clip
            break
    return {"frames": clip.frames, "fps": float(clip.fps)}


def _portable(value: Any) -> Any:
    """What JavaScript would round or cannot read, such as a large seed, goes as text."""
    match value:
        case Mapping():
            return {str(key): _portable(each) for key, each in value.items()}
        case list() | tuple():
            return [_portable(each) for each in value]
        case int() | float() if abs(value) < _EXACT_IN_JAVASCRIPT:
            return value
    return None if value is None else str(value)
