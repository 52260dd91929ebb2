"""Safetensors files that say what they are, and in which version."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from .documents import faults_in
from .errors import StemweaveError
from .files import replacing


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    title: str  # what a message calls such a file
    maker: str  # what makes one
    remedy: str  # for a damaged one

    def write(
        self,
        path: Path,
        tensors: Mapping[str, Tensor],
        about: Mapping[str, str],
        durable: bool = True,
    ) -> None:
        metadata = {**about, "format": self.name, "version": str(self.version)}
        packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
        try:
            with replacing(path, durable) as temporary:
                temporary.touch()
                usual = temporary.stat().st_mode  # safetensors would hide it from all but its owner
                safetensors.torch.save_file(packed, temporary, metadata)
                temporary.chmod(usual)
        except (OSError, SafetensorError) as error:
            reason = getattr(error, "strerror", None) or error
            raise StemweaveError(
                f"The {self.title} cannot be saved in {path.parent}: {reason}. "
                "See that the disk has room, and that the folder can be written."
            ) from None

    @contextmanager
    def opened(self, path: Path) -> Iterator[Any]:
        """The open file. A fault, there or in what is done with it, is reported by its name."""
        with self.reading(path.name), safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != self.name:
                raise StemweaveError(
                    f"this is not a {self.title} file. Choose one made by {self.maker}."
                )
            if metadata["version"] != str(self.version):
                raise StemweaveError(
                    f"this is a version {metadata['version']} {self.title} file, and this "
                    f"Stemweave reads version {self.version}. Update Stemweave."
                )
            yield file

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        with faults_in(name):
            try:
                yield
            except (
                OSError,
                SafetensorError,
                KeyError,
                RuntimeError,
                json.JSONDecodeError,
            ) as error:
                raise StemweaveError(
                    f"cannot be read as a {self.title} ({error}). {self.remedy}"
                ) from None


def tensors_in(file: Any, prefix: str = "") -> dict[str, Tensor]:
    """Copied out of the mapped file, so that it can be replaced or deleted while they live."""
    names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
    return {name.removeprefix(prefix): file.get_tensor(name).clone() for name in names}


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def checksum(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for key in sorted(tensors):
        digest.update(tensors[key].flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
