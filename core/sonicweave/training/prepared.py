"""Prepared data: a folder of cached latents and text states, and an index of its examples."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from torch import Tensor

from ...errors import StemweaveError
from ...files import write_atomically
from ...stems.audio import read_audio
from ...tensor_files import Format, tensors_in
from ..caption import Caption
from ..checkpoint import Framing
from ..word_encoder import Text
from .sources import Report, Source

INDEX = "prepared.json"
_ENTRY = Format("stemweave.prepared", 1, "cache entry", "`stemweave train`", "Prepare it again.")
_SHORTEST_REMAINDER = 0.25  # of a segment; less at the end of a long recording is dropped


@dataclass(frozen=True)
class Encoding:
    """A pair of frozen encoders. Each identity changes whenever that encoder's output would."""

    framing: Framing  # `longest` is where recordings are cut
    audio_identity: str
    encode_audio: Callable[[Tensor], Tensor]  # (2, samples) to (frames, channels)
    text_identity: str
    encode_text: Callable[[Caption], Text]


class Example(BaseModel):
    latents: str  # the key of its recording's entry
    segment: int
    frames: int
    start: float
    text: str  # the key of its caption's entry
    caption: str


class Index(BaseModel):
    version: Literal[1] = 1
    framing: Framing
    channels: int
    text_width: int
    examples: list[Example]


@dataclass(frozen=True, eq=False)
class Prepared:
    folder: Path
    index: Index

    @classmethod
    def read(cls, folder: Path) -> "Prepared":
        try:
            return cls(folder, Index.model_validate_json((folder / INDEX).read_bytes()))
        except (OSError, ValidationError):
            raise StemweaveError(
                f"{folder / INDEX} is damaged, or from a newer Stemweave. Prepare the data again."
            ) from None

    @cached_property
    def identity(self) -> str:
        return _key([[e.frames, e.start, e.text] for e in self.index.examples])

    def load(self, example: Example) -> tuple[Tensor, Text]:
        with _ENTRY.opened(_path(self.folder, example.latents)) as file:
            latent = file.get_tensor(str(example.segment)).float()
        with _ENTRY.opened(_path(self.folder, example.text)) as file:
            text = tensors_in(file)
        return latent, Text(text["states"].float(), text.get("places"))


def prepare(
    sources: Sequence[Source],
    encoding: Encoding,
    folder: Path,
    report: Report,
    progress: Callable[[Sequence[Source], str], Iterable[Source]],
) -> Prepared:
    """Encode what the folder lacks. All the audio goes first, so each encoder is loaded once."""
    segments: dict[Source, tuple[str, list[list[int]]]] = {}
    for source in progress(sources, "Audio"):
        try:
            segments[source] = _latents(source, encoding, folder)
        except StemweaveError as error:
            report(f"Skipped {source.audio}: {error}")
    if not segments:
        raise StemweaveError("None of the audio could be read, so there is nothing to train on.")

    examples, framing = [], encoding.framing
    for source in progress([source for source in sources if source in segments], "Captions"):
        text, text_width = _text(source.caption, encoding, folder)
        latents, shapes = segments[source]
        examples += [
            Example(
                latents=latents,
                segment=number,
                frames=frames,
                start=source.start + framing.seconds(number * framing.longest),
                text=text,
                caption=str(source.caption),
            )
            for number, (frames, _) in enumerate(shapes)
        ]
    framing = framing.model_copy(update={"longest": max(example.frames for example in examples)})
    index = Index(framing=framing, channels=shapes[0][1], text_width=text_width, examples=examples)
    write_atomically(folder / INDEX, index.model_dump_json().encode())
    return Prepared(folder, index)


def _latents(source: Source, encoding: Encoding, folder: Path) -> tuple[str, list[list[int]]]:
    framing, size = encoding.framing, encoding.framing.longest * encoding.framing.hop
    try:
        status = source.audio.stat()
    except (OSError, ValueError):
        raise StemweaveError("there is no such file") from None

    def encode() -> dict[str, Tensor]:
        first, *rest = read_audio(source.audio, framing.rate).split(size, dim=1)
        if rest and source.caption.words:
            raise StemweaveError(
                f"it is longer than {framing.seconds(framing.longest):.1f} s, and its transcript "
                "cannot be cut with it. Split it, or raise max_frames."
            )
        parts = [first, *(part for part in rest if part.shape[1] >= size * _SHORTEST_REMAINDER)]
        return {str(number): encoding.encode_audio(part) for number, part in enumerate(parts)}

    file = [str(source.audio.resolve()), status.st_size, status.st_mtime_ns]
    key = _key([encoding.audio_identity, size, bool(source.caption.words), *file])
    shapes = _cached(_path(folder, key), encode)
    return key, [shapes[str(number)] for number in range(len(shapes))]


def _text(caption: Caption, encoding: Encoding, folder: Path) -> tuple[str, int]:
    def encode() -> dict[str, Tensor]:
        text = encoding.encode_text(caption)
        return {"states": text.states} | ({} if text.places is None else {"places": text.places})

    key = _key([encoding.text_identity, str(caption)])
    return key, _cached(_path(folder, key), encode)["states"][1]


def _cached(path: Path, encode: Callable[[], dict[str, Tensor]]) -> dict[str, list[int]]:
    """The shapes in an entry, which is made if it is absent or damaged."""
    try:
        with _ENTRY.opened(path) as file:
            return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    except StemweaveError:
        tensors = {name: tensor.cpu() for name, tensor in encode().items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise StemweaveError("the encoder gave non-finite values")
    _ENTRY.write(path, tensors, {}, durable=False)
    return {name: list(tensor.shape) for name, tensor in tensors.items()}


def _key(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _path(folder: Path, key: str) -> Path:
    return folder / key[:2] / f"{key}.safetensors"
