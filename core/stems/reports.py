"""What Check Stems finds. It travels with the stems to the player and the manifest."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .activity import Span


@dataclass(frozen=True)
class StemCheck:
    """A measure is None for a stem without windows, or where it needs sound and finds none."""

    flags: tuple[str, ...]
    window_success: float | None
    off_window_share: float | None
    onset_error: float | None  # seconds
    temporal_iou: float | None
    activity: tuple[Span, ...]

    @property
    def summary(self) -> str:
        forms = {
            "windows kept {:.0%}": self.window_success,
            "off-window {:.0%}": self.off_window_share,
            "onset error {:.2f} s": self.onset_error,
            "IoU {:.2f}": self.temporal_iou,
        }
        return ", ".join(form.format(value) for form, value in forms.items() if value is not None)


@dataclass(frozen=True, eq=False)
class Checks:
    stems: Mapping[str, StemCheck]
    order_accuracy: float | None
    picture: np.ndarray  # bytes (rows, columns, 3)

    @property
    def suspects(self) -> dict[str, tuple[str, ...]]:
        return {name: check.flags for name, check in self.stems.items() if check.flags}
