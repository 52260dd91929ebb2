"""A take: all that is needed to deliver a render again, or to edit it, in one file."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ..documents import validate
from ..errors import StemweaveError
from ..files import portable_name
from ..scene.reading import parse_scene
from ..scene.scene import Scene
from ..stems.material import Material
from ..tensor_files import Format, checksum, tensors_in

TAKE = Format("stemweave.take", 1, "take", "Save Take", "Copy it again.")

Latents = tuple[Tensor, Tensor]  # video, and audio with its lanes on the channel axis


@dataclass(frozen=True, eq=False)
class Take:
    scene: Scene
    formation: Latents
    integration: Latents | None
    masks: Mapping[str, Tensor]  # by source, on Scene Integration's grid
    seeds: Mapping[str, int]  # of each stage, and of each stem that was made again
    material: Material

    @property
    def result(self) -> Latents:
        return self.integration or self.formation

    def _comfy_cache_tensors(self) -> list[Tensor]:
        """By which a host that is short of memory weighs this value."""
        return [*self.formation, *(self.integration or ()), *self.material.recordings.values()]


def _tensors(take: Take) -> dict[str, Tensor]:
    """Sources go by their number, since a name may hold anything."""
    tensors: dict[str, Tensor] = {}
    number = take.scene.names.index
    for stage, latents in [("formation", take.formation), ("integration", take.integration)]:
        tensors |= {f"{stage}.{n}": latent for n, latent in enumerate(latents or ())}
    tensors |= {f"mask.{number(name)}": mask for name, mask in take.masks.items()}
    tensors |= {f"recording.{number(name)}": x for name, x in take.material.recordings.items()}
    if take.material.footage:
        tensors["footage"] = torch.frombuffer(bytearray(take.material.footage), dtype=torch.uint8)
    return {
        name: x.cpu().clone(memory_format=torch.contiguous_format) for name, x in tensors.items()
    }


def save_take(take: Take, folder: Path) -> Path:
    """Under the next number. Its name ends in a digest, so no other take can be written over."""
    tensors = _tensors(take)
    about = {"scene": json.dumps(take.scene.resolved()), "seeds": json.dumps(dict(take.seeds))}
    about["warnings"] = json.dumps(take.material.warnings)
    about["sha256"] = checksum(tensors)
    digest = hashlib.sha256(json.dumps(about).encode()).hexdigest()[:12]
    name = portable_name(take.scene.name)
    pattern = re.compile(rf"{re.escape(name)}_(\d+)_[a-z]+_(\w+)\.safetensors")
    earlier = [found for file in folder.glob("*") if (found := pattern.fullmatch(file.name))]
    if same := next((found for found in earlier if found[2] == digest), None):
        return folder / same[0]
    number = max((int(found[1]) for found in earlier), default=0) + 1
    stage = "final" if take.integration else "formed"
    path = folder / f"{name}_{number:03}_{stage}_{digest}.safetensors"
    TAKE.write(path, tensors, about)
    return path


def load_take(path: Path) -> Take:
    with TAKE.opened(path) as file:
        about, tensors = file.metadata(), tensors_in(file)
        if checksum(tensors) != about["sha256"]:
            raise StemweaveError("the file is damaged. Copy it again.")
        scene = parse_scene(about["scene"])

        def by_source(kind: str) -> dict[str, Tensor]:
            keys = {name: f"{kind}.{n}" for n, name in enumerate(scene.names)}
            return {name: tensors[key] for name, key in keys.items() if key in tensors}

        final = "integration.0" in tensors
        footage = tensors["footage"].numpy().tobytes() if "footage" in tensors else None
        return Take(
            scene,
            (tensors["formation.0"], tensors["formation.1"]),
            (tensors["integration.0"], tensors["integration.1"]) if final else None,
            by_source("mask"),
            validate(dict[str, int], json.loads(about["seeds"])),
            Material(by_source("recording"), footage, tuple(json.loads(about["warnings"]))),
        )
