"""The node that finds who makes each sound."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from comfy_api.latest import io
from PIL import Image
from torch import Tensor

from ..core.errors import StemweaveError
from ..core.scene.scene import Scene
from ..core.soundwich.masks import box_mask, name_masks
from ..core.soundwich.overlays import contact_sheet, overlays
from ..core.soundwich.sam2 import check_loadable
from ..core.soundwich.tracking import (
    Clue,
    Tracks,
    corrected,
    dropouts,
    parse_corrections,
    watched_frames,
)
from ..core.stems.stems import trim_frames
from ..core.tensor_files import checksum
from ..core.wiring import names_in
from .host import folders
from .host.model import Model
from .host.notices import notices
from .host.panels import for_panel
from .host.trackers import Sam3, track_with_sam_2
from .sockets import TracksType, in_order, mask_inputs, scene_input, schema, verdict

NO_TRACKER = "none"


class TrackEntities(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sam3 = "From Load Checkpoint with SAM 3.1, which then takes the place of SAM 2.1."
        return schema(
            "Track Entities",
            "mechanisms",
            "Follows each visible source through the picture, for the Entity Router.",
            inputs=[
                io.Image.Input(
                    "frames", lazy=True, tooltip="Stem Formation's, without guides, or Footage's."
                ),
                scene_input(),
                io.Model.Input("sam3_model", optional=True, tooltip=sam3),
                io.Clip.Input("sam3_clip", optional=True, tooltip=f"{sam3} It reads `visible`."),
                io.Combo.Input(
                    "sam2",
                    options=[*folders.sam2_models(), NO_TRACKER],
                    tooltip="Follows points or a box. A hub name is downloaded once; a folder is "
                    f"in models/{folders.SAM2}. With none, boxes stay where they are.",
                ),
                io.String.Input(
                    "overrides",
                    default="{}",
                    multiline=True,
                    dynamic_prompts=False,
                    tooltip='By source, like {"dog": {"points": [{"x": 0.3, "y": 0.6, "frame": '
                    '40}]}}. Also "visible" and "box". Stem Formation is not repeated.',
                ),
                *mask_inputs("its source's tracking"),
            ],
            outputs=[
                TracksType.Output(display_name="tracks"),
                io.Image.Output(display_name="contact_sheet"),
            ],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, overrides: str | None, masks: object = None) -> bool | str:
        return verdict(lambda: parse_corrections(overrides or ""))

    @classmethod
    def check_lazy_status(
        cls, frames: Tensor | None, masks: Any = None, **inputs: Any
    ) -> list[str]:
        """Runs before the frames are made, so a source that cannot be found stops the job early."""
        # Here ComfyUI pairs each growing socket's value, or the empty input itself, with its key.
        given = {name: pair[0] for name, pair in masks.items()} if isinstance(masks, dict) else {}
        scene = _Plan(masks=given, **inputs).scene
        return ["frames"] if given or any(source.is_visible for source in scene.sources) else []

    @classmethod
    def execute(cls, frames: Tensor | None, **inputs: Any) -> io.NodeOutput:
        plan = _Plan(**inputs)
        scene = plan.scene
        if frames is None:
            frames = torch.zeros(1, scene.clip.height, scene.clip.width, 3)
        else:
            frames = trim_frames(frames, scene.clip)[watched_frames(scene)]
        masks = plan.masks(frames)
        tracks, tiles = Tracks.of(scene, masks), overlays(scene, frames, masks)
        shown = for_panel(partial(_write_frames, inputs["scene"], masks.keys(), tiles, frames))
        notes = plan.unused_clicks + dropouts(scene, masks)
        return io.NodeOutput(tracks, contact_sheet(tiles), ui=shown | (notices(notes) or {}))


def _write_frames(
    scene: Scene,
    visible: Collection[str],
    tiles: Sequence[Image.Image],
    picture: Tensor,
    folder: Path,
) -> dict[str, Any]:
    """For the panel, with the scene's own points, which its corrections start from."""
    frames = []
    for number, tile in zip(watched_frames(scene) if visible else (), tiles, strict=False):
        tile.save(folder / f"{number}.jpg", quality=90)
        frames.append({"frame": number, "file": f"{number}.jpg"})
    sources = [
        source.model_dump(mode="json", include={"name", "points"})
        | {"visible": source.name in visible}
        for source in scene.sources
    ]
    return {
        "frames": frames,
        "sources": sources,
        "aspect": scene.clip.width / scene.clip.height,
        "picture": checksum({"first": picture[0].cpu()})[:16],  # tells when clicks are of another
    }


class _Plan:
    """Where each visible source's mask will come from."""

    def __init__(
        self,
        scene: Scene,
        sam2: str = NO_TRACKER,
        sam3_model: Model | None = None,
        sam3_clip: Any = None,
        overrides: str = "",
        masks: dict[str, Tensor] | None = None,
        mask_names: str = "",
    ) -> None:
        self.scene = scene = corrected(scene, parse_corrections(overrides))
        self._given = name_masks(scene, list(in_order(masks).values()), names_in(mask_names))
        self._sam2 = None if sam2 == NO_TRACKER else folders.sam2_model(sam2)
        threshold = scene.method.tracking.score_threshold
        self._sam3 = None if sam3_model is None else Sam3(sam3_model, sam3_clip, threshold)
        sought = (s for s in scene.sources if s.is_visible and s.name not in self._given)
        self._clues = {source.name: Clue.of(source, scene) for source in sought}
        for name, clue in self._clues.items():
            by_text = self._sam3 and sam3_clip is not None and clue.text
            if not (by_text or (clue.anchors if self._sam3 or self._sam2 else clue.box)):
                raise StemweaveError(
                    f"source {name!r} is visible, but cannot be found. Text needs SAM 3.1's model "
                    "and clip, and a positive point needs either tracker. A `box` or a MASK will "
                    "always do."
                )
        if self._sam2 and self._clues and not self._sam3:
            check_loadable(self._sam2)

    @property
    def unused_clicks(self) -> list[str]:
        """Notices. Only a tracker reads clicks, and only for a source that has no MASK."""
        tracked = self._clues if self._sam2 or self._sam3 else ()
        return [
            f"Source {source.name!r}: its clicks are not used, since it "
            + ("has a MASK." if source.name in self._given else "has no tracker. Choose a sam2.")
            for source in self.scene.sources
            if source.points and source.name not in tracked
        ]

    def masks(self, frames: Tensor) -> dict[str, Tensor]:
        clues = list(self._clues.values())
        if self._sam3:
            found = [self._sam3.track(frames, clue) for clue in clues]
        elif self._sam2 and clues:
            found = track_with_sam_2(self._sam2, frames, clues)
        else:
            found = [box_mask(clue.box or (), self.scene.clip) for clue in clues]
        return dict(zip(self._clues, found, strict=True)) | self._given
