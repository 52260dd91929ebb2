"""Carriers on disk: our safetensors files, the authors' folders, and the cache."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from ..documents import parse_document, read_text, validate
from ..errors import StemweaveError
from ..scene.values import fold
from ..tensor_files import Format, checksum, tensors_in
from .carriers import Carrier, Carriers, Weights
from .recordings import Recording

VERSION = 1
AUTHORS_INDEX = "carrier.json"
AUTHORS_VECTORS = "carrier.safetensors"
_FORMAT = Format(
    "stemweave.carriers", VERSION, "carrier", "Save Carriers", "Record it or copy it again."
)


class _Entry(BaseModel):
    name: str | None  # None for the quiet carrier
    weights: Weights | None


def save_carriers(carriers: Carriers, path: Path) -> None:
    tensors: dict[str, Tensor] = {}
    entries = []
    for index, (name, carrier) in enumerate(carriers.by_name.items()):
        # Cloned, since two names may share one recording, which safetensors refuses.
        tensors |= {f"{index}.unit": carrier.unit.clone(), f"{index}.rms": carrier.rms.clone()}
        entries.append(_Entry(name=name, weights=carrier.weights).model_dump())
    listing = json.dumps({"entries": entries})
    _FORMAT.write(path, tensors, {"carriers": listing, "sha256": checksum(tensors)})


def load_carriers(path: Path) -> Carriers:
    with _FORMAT.opened(path) as file:
        metadata, tensors = file.metadata(), tensors_in(file)
        if checksum(tensors) != metadata["sha256"]:
            raise StemweaveError("the file is damaged. Record it or copy it again.")
        entries = validate(list[_Entry], json.loads(metadata["carriers"])["entries"])
        loaded = {
            entry.name: _checked(
                tensors[f"{n}.unit"], tensors[f"{n}.rms"], entry.weights, path.name
            )
            for n, entry in enumerate(entries)
        }
    return Carriers.of(loaded)


class _AuthorsRecord(BaseModel):
    step: int
    block: int
    rms: float


class _AuthorsIndex(BaseModel):
    format: Literal["ltx25_multistem_carrier_v1"]
    role: Literal["activation", "suppression"]
    group: str = ""
    records: dict[str, _AuthorsRecord] = Field(min_length=1)


def load_authors_carrier(folder: Path) -> Carriers:
    """The one carrier in a folder of the Soundwich authors'. It does not say its weights."""
    with _FORMAT.reading(folder.name):
        index = validate(_AuthorsIndex, parse_document(read_text(folder / AUTHORS_INDEX)))
        vectors = safetensors.torch.load_file(folder / AUTHORS_VECTORS)
        ordered = sorted((r.step, r.block, name, r.rms) for name, r in index.records.items())
        steps, blocks = ordered[-1][0] + 1, ordered[-1][1] + 1
        if (
            blocks < 1
            or len(ordered) != steps * blocks
            or any(record[:2] != divmod(n, blocks) for n, record in enumerate(ordered))
        ):
            raise StemweaveError("some steps or blocks have no record. Record it again.")
        unit = torch.stack([vectors[name].flatten() for _, _, name, _ in ordered])
        rms = torch.tensor([level for *_, level in ordered]).view(steps, blocks)
        carrier = _checked(unit.view(steps, blocks, -1), rms, None, folder.name)
    return Carriers.of({fold(index.group) if index.role == "activation" else None: carrier})


def _checked(unit: Tensor, rms: Tensor, weights: Weights | None, file: str) -> Carrier:
    finite = unit.isfinite().all() and rms.isfinite().all()
    if unit.ndim != 3 or unit.shape[:2] != rms.shape or not finite:
        raise StemweaveError("its vectors are damaged. Record it again.")
    return Carrier(unit.half(), rms.float(), weights, file)


@dataclass(frozen=True)
class CacheEntry:
    """Where one recording is kept. Servers may share the folder: entries appear whole."""

    paths: Sequence[Path]  # the first is written

    @classmethod
    def of(
        cls,
        folders: Sequence[Path],
        weights: Weights,
        recording: Recording,
        sigmas: Sequence[float],
        patches: Sequence[str],
        texts: Sequence[str],
    ) -> "CacheEntry":
        """`texts` are digests of the recipe's prompts, as they were encoded."""
        levels = [round(sigma, 6) for sigma in sigmas]
        recipe = recording.recipe.model_dump(mode="json")
        key = [VERSION, weights.digest, recipe, recording.loudest, levels, patches, texts]
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
        return cls([folder / f"{digest[:32]}.safetensors" for folder in folders])

    def read(self) -> Carrier | None:
        """The recording, unless it is absent or damaged."""
        for path in self.paths:
            with suppress(StemweaveError, KeyError):
                return replace(load_carriers(path).activation["cached"], file="")
        return None

    def write(self, carrier: Carrier) -> None:
        save_carriers(Carriers({"cached": carrier}), self.paths[0])
