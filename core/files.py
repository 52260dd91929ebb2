"""File names that work on every system, and files that are either whole or absent."""

import os
import re
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".wma"}
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_MAX_NAME_BYTES = 80


def portable_name(name: str) -> str:
    """`name` as one path component without dots. Letters of any script are kept."""
    kept = "".join(
        character if unicodedata.category(character)[0] in "LMN" or character == "-" else "_"
        for character in unicodedata.normalize("NFKC", name)
    )
    kept = kept.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip("_-") or "unnamed"
    return f"{kept}_" if _WINDOWS_DEVICES.fullmatch(kept) else kept


def numbered(name: str) -> Iterator[str]:
    """name, name_2, name_3 and so on."""
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def new_folder(parent: Path, name: str) -> Path:
    """Create a folder called after `name` that did not exist before."""
    parent.mkdir(parents=True, exist_ok=True)
    candidates = numbered(portable_name(name))
    while True:
        folder = parent / next(candidates)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def flush(path: Path) -> None:
    """Wait until the file would survive a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary path to write, which then takes the place of `path`.

    Unless `durable`, a power cut may leave it damaged. That is much quicker, and suits a cache.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        if durable:
            flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
