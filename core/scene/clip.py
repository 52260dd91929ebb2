"""A clip's length, size and rate, and how they sit on the model's grid."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

FRAMES_PER_LATENT = 8
PIXELS_PER_LATENT = 32
AUDIO_TOKENS_PER_SECOND = 25
_WORKING_PIXELS = 768 * 448


@dataclass(frozen=True)
class Clip:
    width: int
    height: int
    frames: int
    fps: Fraction

    @property
    def seconds(self) -> float:
        return float(self.frames / self.fps)

    def samples(self, rate: int) -> int:
        return round(self.frames / self.fps * rate)

    @property
    def audio_tokens(self) -> int:
        # In floating point, so that half a token rounds as it does in ComfyUI 0.33.
        return max(round(self.frames / float(self.fps) * AUDIO_TOKENS_PER_SECOND), 1)

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        """Frames, rows and columns of video tokens."""
        return (
            math.ceil((self.frames - 1) / FRAMES_PER_LATENT) + 1,
            math.ceil(self.height / PIXELS_PER_LATENT),
            math.ceil(self.width / PIXELS_PER_LATENT),
        )

    def padded(self) -> "Clip":
        """What the model renders: 8k+1 frames, and sides that are still on its grid when halved.

        The clip is the start of this in time, and its centre in space.
        """
        side = 2 * PIXELS_PER_LATENT
        return Clip(
            math.ceil(self.width / side) * side,
            math.ceil(self.height / side) * side,
            (self.latent_shape[0] - 1) * FRAMES_PER_LATENT + 1,
            self.fps,
        )

    def halved(self) -> "Clip":
        return replace(self, width=self.width // 2, height=self.height // 2)


def working_size(aspect: float, height: int | None = None) -> tuple[int, int]:
    """Width and height: at the given height, or else at the area of the paper's picture."""
    tall = height or math.sqrt(_WORKING_PIXELS / aspect)
    return max(4 * round(tall * aspect / 4), 32), max(4 * round(tall / 4), 32)
