"""Tracking with SAM 2.1, through transformers."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import StemweaveError
from ..scene.scene import Point
from .tracking import Clue, with_what_is_kept

HUB_NAMES = tuple(
    f"facebook/sam2.1-hiera-{size}" for size in ("small", "tiny", "base-plus", "large")
)


def _loaded(name: str, device: torch.device) -> tuple[Any, Any]:
    try:
        from transformers import Sam2VideoModel, Sam2VideoProcessor
    except ImportError:
        raise StemweaveError("SAM 2.1 needs transformers 4.56 or later. Update it.") from None
    try:
        model: Any = Sam2VideoModel.from_pretrained(name, use_safetensors=True)
        return model.to(device), Sam2VideoProcessor.from_pretrained(name)
    except OSError as error:
        raise StemweaveError(
            f"{name} cannot be loaded ({error}). Without a connection, put its folder in "
            "models/sam2, or choose no tracker."
        ) from None


@cache
def check_loadable(name: str) -> None:
    """Loads it once, which also downloads it."""
    _loaded(name, torch.device("cpu"))


def track(
    name: str,
    frames: Tensor,
    clues: Sequence[Clue],
    device: torch.device,
    advance: Callable[[], None],
) -> Tensor:
    """Masks (clues, frames, height, width). Every clue has an anchor."""
    model, processor = _loaded(name, device)
    count, height, width, _ = frames.shape
    pixels = (frames.cpu().nan_to_num().clamp(0, 1) * 255).round().byte()
    session = processor.init_video_session(
        video=pixels.numpy(),
        inference_device=device,
        processing_device="cpu",
        video_storage_device="cpu",
    )

    def prompt(number: int, frame: int, points: Sequence[Point]) -> None:
        """With the clicks, and unless one is positive, the source's box."""
        inputs: dict[str, Any] = {}
        if points:
            inputs["input_points"] = [[[[p.x * width, p.y * height] for p in points]]]
            inputs["input_labels"] = [[[int(p.positive) for p in points]]]
        if (box := clues[number].box) and not any(point.positive for point in points):
            edges = zip(box, (width, height) * 2, strict=True)
            inputs["input_boxes"] = [[[edge * side for edge, side in edges]]]
        processor.add_inputs_to_inference_session(session, frame, [number], **inputs)

    def found(frame: int, reverse: bool = False) -> Tensor:
        logits = model(session, frame_idx=frame, reverse=reverse).pred_masks
        return F.interpolate(logits, (height, width), mode="bilinear")[:, 0].cpu() > 0

    def follow(frame: int, reverse: bool) -> Tensor:
        masks = found(frame, reverse)
        for number, clue in enumerate(clues):
            if frame in clue.clicks and frame not in clue.anchors and masks[number].any():
                prompt(number, frame, with_what_is_kept(clue.clicks[frame], masks[number]))
                masks = found(frame, reverse)
        advance()
        return masks

    for number, clue in enumerate(clues):
        for frame in clue.anchors:
            prompt(number, frame, clue.clicks.get(frame, ()))
            found(frame)
    firsts = torch.tensor([clue.anchors[0] for clue in clues])
    masks = torch.zeros(len(clues), count, height, width, dtype=torch.bool)
    for frame in range(int(firsts.min()), count):
        masks[:, frame] = follow(frame, reverse=False)
    for frame in reversed(range(int(firsts.max()))):
        masks[firsts > frame, frame] = follow(frame, reverse=True)[firsts > frame]
    return masks
