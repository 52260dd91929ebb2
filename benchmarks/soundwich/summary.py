"""A row's figures: each measure's mean over the scenes, with a bootstrap interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .measures import Measures

_DRAWS = 5000  # as in the paper


def summarise(scenes: Sequence[Measures]) -> dict[str, Any]:
    names = dict.fromkeys(name for scene in scenes for name in scene)
    return {name: _figure([scene[name] for scene in scenes if name in scene]) for name in names}


def _figure(values: Sequence[float]) -> dict[str, Any]:
    means = np.random.default_rng(0).choice(values, (_DRAWS, len(values))).mean(axis=1)
    return {
        "mean": round(float(np.mean(values)), 3),
        "interval_95": np.quantile(means, [0.025, 0.975]).round(3).tolist(),
        "scenes": len(values),
    }
