"""Plain charts, drawn with Pillow."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

WIDTH = 1000
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#999999")
_BACKGROUND, _PANEL, _INK = "#16161a", "#25252b", "#e6e6e6"
_MARKED, _ALERT = "#3f4654", "#ff6b6b"
_LEFT, _RIGHT, _TITLE, _LINE = 64, 16, 26, 20


def peaks(samples: np.ndarray, count: int) -> np.ndarray:
    """The largest amplitude in each of `count` equal parts of samples (channels, length)."""
    starts = np.arange(count) * samples.shape[1] // count
    return np.maximum.reduceat(np.abs(samples), starts, axis=1).max(axis=0)


class Chart:
    """Panels and lines of text, from top to bottom. The panels share their horizontal axis."""

    def __init__(self) -> None:
        self._strips: list[Image.Image] = []
        self._font = ImageFont.load_default(14)

    def _strip(self, height: int) -> ImageDraw.ImageDraw:
        self._strips.append(Image.new("RGB", (WIDTH, height), _BACKGROUND))
        draw = ImageDraw.Draw(self._strips[-1])
        draw.font = self._font
        return draw

    def _panel(self, title: str, height: int, top: str, bottom: str) -> ImageDraw.ImageDraw:
        draw = self._strip(_TITLE + height)
        draw.text((_LEFT, 6), title, _INK)
        draw.rectangle((_LEFT, _TITLE, WIDTH - _RIGHT - 1, _TITLE + height), _PANEL)
        draw.text((_LEFT - 6, _TITLE), top, _INK, anchor="ra")
        draw.text((_LEFT - 6, _TITLE + height), bottom, _INK, anchor="rd")
        return draw

    def curve(self, title: str, values: Sequence[float], low: float, high: float) -> None:
        """Each value stands in the middle of its share of the width."""
        height = 130
        draw = self._panel(title, height, f"{high:.3g}", f"{low:.3g}")
        x = _LEFT + (np.arange(len(values)) + 0.5) / len(values) * (WIDTH - _LEFT - _RIGHT)
        level = np.clip((np.array(values) - low) / ((high - low) or 1), 0, 1)
        y = _TITLE + 1 + (1 - level) * (height - 3)
        draw.line(np.stack([x, y], axis=1).flatten().tolist(), COLOURS[1], 2)

    def waveform(
        self,
        title: str,
        samples: np.ndarray,
        marked: Sequence[tuple[float, float]],
        colour: str,
        alert: str,
    ) -> None:
        """Samples (channels, count) at the scale of their peak, over spans given from 0 to 1."""
        height, width = 64, WIDTH - _LEFT - _RIGHT
        levels = peaks(samples, width)
        draw = self._panel(title, height, f"{levels.max():.2g}", "")
        draw.text((WIDTH - _RIGHT, 6), alert, _ALERT, anchor="ra")
        for start, end in marked:
            left, right = (_LEFT + min(share, 1) * (width - 1) for share in (start, end))
            draw.rectangle((left, _TITLE, right, _TITLE + height), _MARKED)
        middle = _TITLE + height / 2
        for x, half in enumerate(levels / max(levels.max(), 0.01) * (height / 2 - 2), _LEFT):
            draw.line((x, middle - half, x, middle + half), colour)

    def picture(self, title: str, pixels: np.ndarray, height: int, top: str, bottom: str) -> None:
        """Bytes (rows, columns, 3), stretched over a panel."""
        self._panel(title, height, top, bottom)
        size = (WIDTH - _LEFT - _RIGHT, height)
        stretched = Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST)
        self._strips[-1].paste(stretched, (_LEFT, _TITLE))

    def axis(self, end: float, unit: str) -> None:
        draw = self._strip(_TITLE)
        for tick, anchor in enumerate(["la", "ma", "ma", "ma", "ra"]):
            x = _LEFT + tick / 4 * (WIDTH - _LEFT - _RIGHT)
            draw.text((x, 4), f"{end * tick / 4:.6g} {unit}", _INK, anchor=anchor)

    def legend(self, names: Sequence[str]) -> None:
        draw = self._strip(_TITLE)
        for index, name in enumerate(names[: len(COLOURS)]):
            draw.text((_LEFT + 110 * index, 4), name, COLOURS[index])

    def text(self, lines: Sequence[str]) -> None:
        draw = self._strip(_LINE * len(lines) + 10)
        for index, line in enumerate(lines):
            draw.text((_LEFT, 2 + _LINE * index), line, _INK)

    def pixels(self) -> np.ndarray:
        """Bytes (rows, WIDTH, 3)."""
        return np.concatenate([np.asarray(strip) for strip in self._strips])
