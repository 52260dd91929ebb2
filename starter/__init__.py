"""The two starter models, and the scripts that build their data."""

from pathlib import Path

NAME = "starter"
WEIGHTS = Path(__file__).with_name("starter.safetensors")
VIDEO_WEIGHTS = Path(__file__).with_name("video_starter.safetensors")
