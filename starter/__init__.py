"""The two starter models, and the scripts that build their data."""

from pathlib import Path

from ..core.errors import StemweaveError

NAME = "starter"
WEIGHTS = Path(__file__).with_name("starter.safetensors")
VIDEO_WEIGHTS = Path(__file__).with_name("video_starter.safetensors")


def require_video_weights(file: Path = VIDEO_WEIGHTS) -> None:
    if not file.is_file():
        raise StemweaveError(
            "The video starter's weights do not ship yet. docs/video-starter.md says how to "
            "train them."
        )
