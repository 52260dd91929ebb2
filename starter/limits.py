"""What each starter model cannot do with a scene. It needs no torch, and loads no weights."""

import json
from collections.abc import Callable, Iterator
from functools import cache

from safetensors import safe_open

from ..core.errors import StemweaveError
from ..core.miniature import limits
from ..core.scene.scene import Scene
from ..core.sonicweave import vocabulary
from . import NAME, VIDEO_NAME, WEIGHTS


@cache
def _vocabulary() -> vocabulary.Vocabulary:
    with safe_open(WEIGHTS, "numpy") as file:
        return frozenset(json.loads(file.metadata()["about"])["vocabulary"])


FAULTS: dict[str, Callable[[Scene], Iterator[str]]] = {
    NAME: lambda scene: vocabulary.scene_faults(scene, _vocabulary()),
    VIDEO_NAME: limits.scene_faults,
}


def check_for(model: str, scene: Scene) -> None:
    """Any model but the starters takes any scene."""
    if model in FAULTS and (faults := list(FAULTS[model](scene))):
        raise StemweaveError("\n".join(faults))
