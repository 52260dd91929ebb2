"""What the browser's editors ask of the server. They write nothing, and read only input files."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web

from ...core.drawing import peaks
from ...core.errors import StemweaveError
from ...core.scene.views import overrides_view, scene_view
from ...core.soundwich.tracking import parse_corrections
from ...core.stems.audio import read_audio
from ...core.stems.audition import PEAKS
from ...core.stems.mixer_settings import parse_channels
from . import folders

_DRAWING_RATE = 8000


def _recording_view(name: str) -> dict[str, Any]:
    try:
        sound = read_audio(folders.in_input(name), _DRAWING_RATE).numpy()
    except StemweaveError as error:
        return {"fault": str(error)}
    return {"seconds": sound.shape[1] / _DRAWING_RATE, "peaks": peaks(sound, PEAKS).tolist()}


_VIEWS: dict[str, Callable[[str], dict[str, Any]]] = {
    "scene": scene_view,
    "mixer": partial(overrides_view, parse=parse_channels),
    "tracker": partial(overrides_view, parse=parse_corrections),
    "recording": _recording_view,
}


async def _answer(view: Callable[[str], dict[str, Any]], request: web.Request) -> web.Response:
    text = (await request.read()).decode(errors="replace")
    return web.json_response(await asyncio.to_thread(view, text))


def register() -> None:
    from server import PromptServer

    if server := getattr(PromptServer, "instance", None):  # there is none in a script or a test
        for name, view in _VIEWS.items():
            server.routes.post(f"/stemweave/{name}")(partial(_answer, view))
