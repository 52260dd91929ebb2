"""The two trackers: ComfyUI's own SAM 3.1, through its stock nodes, and SAM 2.1."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import comfy.model_management
import torch
from torch import Tensor

from ...core.errors import StemweaveError
from ...core.scene.scene import Point
from ...core.soundwich import sam2
from ...core.soundwich.tracking import Clue, with_what_is_kept
from .model import Model
from .notices import Progress
from .texts import encode_text

_SAM_2_MEMORY = 3 * 2**30


def track_with_sam_2(name: str, frames: Tensor, clues: Sequence[Clue]) -> list[Tensor]:
    device = comfy.model_management.get_torch_device()
    comfy.model_management.free_memory(_SAM_2_MEMORY, device)
    return list(sam2.track(name, frames, clues, device, Progress(len(frames)).advance))


@dataclass(frozen=True, eq=False)
class Sam3:
    model: Model
    clip: Any
    threshold: float

    def __post_init__(self) -> None:
        if not hasattr(self.model.model.diffusion_model, "forward_segment"):
            raise StemweaveError("sam3_model is not SAM 3. Load sam3.1_multiplex_fp16.")

    def track(self, frames: Tensor, clue: Clue) -> Tensor:
        """From the text, unless a click shows the source. Each later click starts it afresh."""
        clicked = any(point.positive for points in clue.clicks.values() for point in points)
        if clue.text and self.clip is not None and not clicked:
            # Commas would ask for several things.
            text = encode_text(self.clip, clue.text.replace(",", " ").replace(":", " "))
            masks, first = self._followed(frames, conditioning=text), -1
        else:
            first = clue.anchors[0]
            box = None if clicked else clue.box
            start = self._outlined(
                frames[first], clue.clicks.get(first, ()) if clicked else (), box
            )
            masks = self._followed(frames[first:], initial_mask=start)
            if first:
                before = self._followed(frames[: first + 1].flip(0), initial_mask=start)
                masks = torch.cat([before[1:].flip(0), masks])
        for frame, points in sorted(clue.clicks.items()):
            if frame == first and clicked:
                continue
            if frame not in clue.anchors or not clicked:
                if not masks[frame].any():
                    continue
                points = with_what_is_kept(points, masks[frame])
            end = min([f for f in clue.anchors if f > frame], default=len(frames))
            start = self._outlined(frames[frame], points, None)
            masks[frame:end] = self._followed(frames[frame:end], initial_mask=start)
        return masks

    def _outlined(
        self, frame: Tensor, points: Sequence[Point], box: Sequence[float] | None
    ) -> Tensor:
        from comfy_extras.nodes_sam3 import SAM3_Detect

        height, width, _ = frame.shape
        inputs: dict[str, Any] = {
            f"{name}_coords": json.dumps(
                [{"x": p.x * width, "y": p.y * height} for p in points if p.positive == positive]
            )
            for name, positive in [("positive", True), ("negative", False)]
        }
        if box:
            left, top, right, bottom = box
            inputs["bboxes"] = {"x": left * width, "y": top * height}
            inputs["bboxes"] |= {"width": (right - left) * width, "height": (bottom - top) * height}
        return SAM3_Detect.execute(self.model, frame[None], **inputs)[0]

    def _followed(self, frames: Tensor, **start: Any) -> Tensor:
        from comfy_extras.nodes_sam3 import SAM3_TrackToMask, SAM3_VideoTrack

        data = SAM3_VideoTrack.execute(
            frames, self.model, detection_threshold=self.threshold, **start
        )
        return SAM3_TrackToMask.execute(data[0])[0].cpu() > 0.5
