"""An OpenTimelineIO timeline of a render: its picture, a track per stem, a marker per window.

The format is plain JSON, so writing it needs no library.
"""

from collections.abc import Sequence
from typing import Any

from .stems import Stems
from .timecode import Timecode

Item = dict[str, Any]


def timeline(stems: Stems, files: Sequence[str], picture: str | None, start: Timecode) -> Item:
    """Every file starts at the timecode, so times in a file are times on the timeline."""
    fps = float(start.fps)

    def time(frames: float) -> Item:
        return _item("RationalTime.1", rate=fps, value=float(round(frames, 3)))

    def span(first: float, last: float) -> Item:
        begins, lasts = time(start.frame + first * fps), time((last - first) * fps)
        return _item("TimeRange.1", start_time=begins, duration=lasts)

    whole = span(0, stems.scene.clip.seconds if stems.scene else stems.seconds)

    def track(kind: str, name: str, file: str, markers: Sequence[Item] = ()) -> Item:
        media = _item("ExternalReference.1", name=file, target_url=file, available_range=whole)
        clip = _item(
            "Clip.1", name=name, source_range=whole, media_reference=media, markers=list(markers)
        )
        return _item("Track.1", name=name, kind=kind, children=[clip])

    tracks = [track("Video", "picture", picture)] if picture else []
    for stem, file in zip(stems.stems, files, strict=True):
        markers = [
            _item("Marker.2", name=f"{stem.name} {n}", color="GREEN", marked_range=span(*window))
            for n, window in enumerate(stems.windows(stem), start=1)
        ]
        tracks.append(track("Audio", stem.name, file, markers))
    stack = _item("Stack.1", name="tracks", children=tracks)
    return _item("Timeline.1", name=stems.title, global_start_time=time(start.frame), tracks=stack)


def _item(schema: str, **fields: Any) -> Item:
    return {"OTIO_SCHEMA": schema, **fields}
