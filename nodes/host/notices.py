"""Telling the user things that are not errors: on the running node, and in the log."""

import logging
from collections.abc import Sequence

import comfy.utils

_log = logging.getLogger("stemweave")


def show(text: str) -> None:
    from comfy_execution.utils import get_executing_context

    _log.info("Stemweave: %s", text)
    if context := get_executing_context():  # there is none outside a server
        from server import PromptServer

        server = PromptServer.instance
        server.send_progress_text(text, context.node_id, server.client_id)


def notices(lines: Sequence[str]) -> dict[str, list[str]] | None:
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
