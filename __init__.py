"""Stemweave: sound in layers for ComfyUI."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from comfy_api.latest import ComfyExtension

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> "ComfyExtension":
    # Imported here so that `core` and `cli` load without ComfyUI.
    from .nodes import Stemweave

    return Stemweave()
