"""What the editors and the command line ask of the server. Nothing here writes a file."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web

from ...core.drawing import peaks
from ...core.errors import StemweaveError
from ...core.scene.views import Context, overrides_view, scene_view
from ...core.soundwich.tracking import parse_corrections
from ...core.stems.audio import read_audio
from ...core.stems.audition import PEAKS
from ...core.stems.mixer_settings import parse_channels
from ...starter.limits import FAULTS
from . import folders

_DRAWING_RATE = 8000
_LONGEST_DRAWN = 600  # seconds, which is the longest scene at 25 fps


def _scene_view(text: str, model: str = "", clip: str = "") -> dict[str, Any]:
    return scene_view(text, Context(folders.in_input, clip, FAULTS.get(model, lambda _: ())))


def _recording_view(name: str) -> dict[str, Any]:
    try:
        sound = read_audio(folders.in_input(name), _DRAWING_RATE, _LONGEST_DRAWN).numpy()
    except StemweaveError as error:
        return {"fault": str(error)}
    return {"seconds": sound.shape[1] / _DRAWING_RATE, "peaks": peaks(sound, PEAKS).tolist()}


def _files_view(text: str) -> dict[str, Any]:
    return {"files": folders.loaded_files(text.splitlines())}


_VIEWS: dict[str, Callable[..., dict[str, Any]]] = {
    "scene": _scene_view,
    "mixer": partial(overrides_view, parse=parse_channels),
    "tracker": partial(overrides_view, parse=parse_corrections),
    "recording": _recording_view,
    "files": _files_view,
}


async def _answer(view: Callable[..., dict[str, Any]], request: web.Request) -> web.Response:
    text = (await request.read()).decode(errors="replace")
    context = {key: request.query.get(key, "") for key in ("model", "clip") if view is _scene_view}
    return web.json_response(await asyncio.to_thread(view, text, **context))


def register() -> None:
    from server import PromptServer

    if server := getattr(PromptServer, "instance", None):  # there is none in a script or a test
        for name, view in _VIEWS.items():
            server.routes.post(f"/stemweave/{name}")(partial(_answer, view))
