"""Results for the nodes' panels in the browser, with their files in the temporary folder."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import folder_paths

from .notices import show

_FOLDER = "stemweave_panels"
_KEPT = 40  # ComfyUI empties the temporary folder only when it starts


def for_panel(write: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
    """A node's `ui`. `write` fills a new folder, and describes it."""
    root = Path(folder_paths.get_temp_directory())
    folder = root / _FOLDER / str(time.time_ns())
    for old in sorted(folder.parent.glob("*"))[:-_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        result = write(folder)
    except (OSError, ValueError, av.FFmpegError) as error:  # it must not cost the render
        show(f"There is no preview: {getattr(error, 'strerror', None) or error}")
        return {}
    return {"stemweave": [result | {"folder": folder.relative_to(root).as_posix()}]}
