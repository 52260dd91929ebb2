"""Telling the user things that are not errors: on the running node, and in the log."""

import logging
from collections.abc import Sequence
from typing import Any

import comfy.utils

from ...core.errors import printable

_log = logging.getLogger("stemweave")
_shown: dict[tuple[str, str], list[str]] = {}  # on the one node that is running, by job and node


def show(text: str, passing: bool = False) -> None:
    """Beneath what the running node has shown already. A `passing` text gives way to the next."""
    from comfy_execution.utils import get_executing_context

    _log.info("Stemweave: %s", printable(text))
    if context := get_executing_context():  # there is none outside a server
        from server import PromptServer

        key = context.prompt_id, context.node_id
        earlier = _shown.pop(key, [])
        lines = list(dict.fromkeys([*earlier, text]))
        _shown.clear()
        _shown[key] = earlier if passing else lines
        server = PromptServer.instance
        server.send_progress_text("\n".join(lines), context.node_id, server.client_id)


def notices(lines: Sequence[str]) -> dict[str, Any] | None:
    """Show the lines. Returns them as a node's `ui`, which puts them in the job's history."""
    if not lines:
        return None
    show("\n".join(lines))
    return {"text": list(lines)}


class Progress:
    """The running node's progress bar. Advancing it is also where a cancelled job stops."""

    def __init__(self, total: int) -> None:
        self._bar = comfy.utils.ProgressBar(total)

    def advance(self) -> None:
        self._bar.update(1)
