"""Masks drawn over the frames that they were tracked in."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageColor, ImageDraw, ImageFont
from torch import Tensor

from ..drawing import COLOURS
from ..scene.scene import Scene
from .tracking import at_watched_frames, watched_frames

_SHEET_COLUMNS, _SHEET_FRAMES, _TILE_WIDTH = 4, 12, 320


def overlays(scene: Scene, frames: Tensor, masks: Mapping[str, Tensor]) -> list[Image.Image]:
    """Each watched frame, with each mask named and in its source's colour."""
    size = (_TILE_WIDTH, max(round(_TILE_WIDTH * frames.shape[1] / frames.shape[2]), 1))
    ink = {"font": ImageFont.load_default(14), "stroke_width": 2, "stroke_fill": "black"}
    watched = {name: at_watched_frames(mask, scene) for name, mask in masks.items()}
    tiles = []
    for index, (frame, number) in enumerate(zip(frames, watched_frames(scene), strict=False)):
        pixels = (frame.cpu().nan_to_num().clamp(0, 1) * 255).byte().numpy()
        tiles.append(tile := Image.fromarray(pixels).resize(size))
        for name, mask in watched.items():
            colour = ImageColor.getrgb(COLOURS[scene.names.index(name) % len(COLOURS)])
            inside = F.interpolate(mask[index].cpu().float()[None, None], size[::-1])[0, 0]
            tile.paste(colour, mask=Image.fromarray((inside.clamp(0, 1) * 140).byte().numpy()))
            if inside.any():
                y, x = inside.nonzero().float().mean(dim=0).tolist()
                ImageDraw.Draw(tile).text((x, y), " ".join(name.split()), anchor="mm", **ink)  # type: ignore[arg-type]
        ImageDraw.Draw(tile).text((4, 2), f"frame {number}", **ink)  # type: ignore[arg-type]
    return tiles


def contact_sheet(tiles: Sequence[Image.Image]) -> Tensor:
    """(1, height, width, 3): some of the overlays, in rows."""
    shown = torch.linspace(0, len(tiles) - 1, min(len(tiles), _SHEET_FRAMES)).round().long()
    (width, height), rows = tiles[0].size, -(-len(shown) // _SHEET_COLUMNS)
    sheet = Image.new("RGB", (width * min(len(shown), _SHEET_COLUMNS), height * rows))
    for place, index in enumerate(shown.tolist()):
        row, column = divmod(place, _SHEET_COLUMNS)
        sheet.paste(tiles[index], (column * width, row * height))
    return torch.from_numpy(np.array(sheet))[None] / 255
