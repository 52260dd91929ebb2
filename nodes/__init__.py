"""The nodes. Each declares its sockets, calls `core` or `host`, and wraps the result."""

import logging
from importlib import import_module

from comfy_api.latest import ComfyExtension, io

from .host import folders, routes

_MODULES = (
    *("scene", "encoding", "video_starter", "sampling", "carriers", "mechanisms", "tracking"),
    *("material", "takes", "edits", "stems", "mixer"),
    *("captions", "sound", "sound_latents", "sound_scene", "training"),
)


class Stemweave(ComfyExtension):
    async def on_load(self) -> None:
        folders.register()
        routes.register()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [node for name in _MODULES for node in _nodes_in(name)]


def _nodes_in(name: str) -> list[type[io.ComfyNode]]:
    """A part that this ComfyUI lacks costs only the nodes that need it."""
    try:
        module = import_module(f".{name}", __name__)
    except ImportError as error:
        logging.getLogger("stemweave").error("Stemweave's %s nodes are left out: %s", name, error)
        return []
    classes = (value for value in vars(module).values() if isinstance(value, type))
    own = (each for each in classes if each.__module__ == module.__name__)
    return [each for each in own if issubclass(each, io.ComfyNode)]
