"""A text as the browser's editors need it: plain data to edit, and each fault with its place.

A scene with faults is still laid out, so that they can be mended where they are.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..documents import Record, parse_document, validate
from ..errors import Fault, Faults, StemweaveError
from .authors import import_scene, is_authors_scene
from .hints import crowded_windows
from .reading import scene_from_data
from .recipes import PRESETS
from .scene import MAX_SOURCES, Scene, Source

View = dict[str, Any]

_EXACT_IN_JAVASCRIPT = 2**53
_ANY_SOURCE = {"name": "source", "prompt": "sound"}


def scene_view(text: str) -> View:
    data = None
    try:
        parsed = parse_document(text)
        parsed = {"sources": []} if parsed is None else parsed
        is_authors = isinstance(parsed, Mapping) and is_authors_scene(parsed)
        data = import_scene(parsed) if is_authors else parsed
        scene_from_data(data)
        faults = []
    except StemweaveError as error:
        faults = _faults(error)
    if not _has_a_scenes_shape(data):
        return {"document": None, "faults": faults}
    assert data is not None
    sources = [_tidied(source) for source in data.get("sources") or []]
    return {
        "document": _portable({**data, "sources": [source for source, _ in sources]}),
        "faults": faults,
        "hints": [hints for _, hints in sources],
        "kinds": list(dict.fromkeys([*(data.get("carriers") or ()), *PRESETS])),
        **_timing(data),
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


def _tidied(source: Mapping[str, Any]) -> tuple[dict[str, Any], dict[int, str]]:
    """In the plainest form, or failing that with its windows so. Also its hints."""
    with suppress(StemweaveError):
        whole = validate(Source, source)
        return whole.model_dump(mode="json", exclude_unset=True), crowded_windows(whole)
    with suppress(StemweaveError):
        timing = {key: source[key] for key in ("windows", "window_texts") if source.get(key)}
        plain = validate(Source, _ANY_SOURCE | timing).model_dump(mode="json", include=set(timing))
        return {**source, **plain}, {}
    return dict(source), {}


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
