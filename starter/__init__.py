"""The two starter models, and the scripts that build their data."""

from collections.abc import Collection
from pathlib import Path

from ..core.files import identity

NAME, VIDEO_NAME = "starter", "video-starter"
WEIGHTS = Path(__file__).with_name("starter.safetensors")
VIDEO_WEIGHTS = Path(__file__).with_name("video_starter.safetensors")


def shipped_identities(names: Collection[str]) -> list[tuple[str, str]]:
    """Of the starters that a workflow loads, given the names of its nodes and its texts."""
    files = {NAME: WEIGHTS, "StemweaveVideoStarterLoader": VIDEO_WEIGHTS}
    return [(name, identity(file)) for name, file in files.items() if name in names]
