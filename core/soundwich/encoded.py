"""A scene with its encoded prompts, as a file that lasts from one job to the next."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from ..errors import StemweaveError
from ..scene.reading import parse_scene
from ..scene.scene import Scene
from ..tensor_files import Format, tensors_in

ENCODED = Format("stemweave.encoded", 1, "encoded scene", "Save Encoded Scene", "Save it again.")
_TENSOR = "stemweave tensor"

Prompts = Mapping[str, Any]  # by text: nests of lists, dicts, plain values and tensors


def save_encoded(scene: Scene, prompts: Prompts, path: Path) -> None:
    tensors: dict[str, Tensor] = {}

    def set_aside(value: object) -> dict[str, str]:
        if not isinstance(value, Tensor):
            raise StemweaveError(f"The prompts hold a {type(value).__name__}, which has no file.")
        tensors[key := str(len(tensors))] = value.cpu().clone()
        return {_TENSOR: key}

    about = {"prompts": json.dumps(list(prompts.items()), default=set_aside)}
    ENCODED.write(path, tensors, about | {"scene": json.dumps(scene.resolved())}, durable=False)


def load_encoded(path: Path) -> tuple[Scene, Prompts]:
    with ENCODED.opened(path) as file:
        about, tensors = file.metadata(), tensors_in(file)
        prompts = json.loads(
            about["prompts"], object_hook=lambda v: tensors[v[_TENSOR]] if _TENSOR in v else v
        )
        return parse_scene(about["scene"]), dict(prompts)
