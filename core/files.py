"""File names that work on every system, and files that are either whole or absent."""

import hashlib
import os
import re
import shutil
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from filelock import FileLock

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".wma"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".mxf", ".mts", ".mpg"}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".avif"}
MEDIA_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES | IMAGE_SUFFIXES
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_MAX_NAME_BYTES = 80
_SCRATCH = ".partial-"
_SAMPLES, _SAMPLE_BYTES, _MAX_HEADER_BYTES = 1024, 4096, 2**24
_READ_WHOLE = 2**28  # bytes; a larger file is only sampled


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


def free_path(folder: Path, name: str, suffix: str) -> Path:
    """For a file called after `name`, where there is none yet."""
    paths = (folder / f"{each}{suffix}" for each in numbered(portable_name(name)))
    return next(path for path in paths if not path.exists())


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
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that lasts as long as the block. Any that a killed process left are removed.

    Each has a lock beside it, which the system frees when its process ends.
    """
    parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(parent)
    with _holding(parent / f"{_SCRATCH}{uuid.uuid4().hex}") as folder:
        folder.mkdir()
        yield folder


@cache  # a folder of prepared clips is too large to list at every save
def _clear_abandoned(parent: Path) -> None:
    for folder in (path for path in parent.glob(f"{_SCRATCH}*") if path.is_dir()):
        with suppress(OSError), _holding(folder):  # a lock that is held raises a TimeoutError
            pass


@contextmanager
def _holding(folder: Path) -> Iterator[Path]:
    lock = FileLock(folder.with_suffix(".lock"), timeout=0)
    lock.acquire()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary path to write, which then takes the place of `path`.

    Unless `durable`, a power cut may leave it damaged. That is much quicker, and suits a cache.
    """
    with scratch_folder(path.parent) as folder:
        temporary = folder / "file"
        yield temporary
        if durable:
            flush(temporary)
        temporary.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def sample_file(path: Path) -> Iterator[bytes]:
    """Of a file too large to read: its size, its safetensors header, and evenly spaced runs."""
    size = path.stat().st_size
    yield str(size).encode()
    with path.open("rb") as file:
        yield file.read(min(int.from_bytes(file.read(8), "little"), _MAX_HEADER_BYTES))
        for offset in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(offset)
            yield file.read(_SAMPLE_BYTES)


def identity(path: Path) -> str:
    """The same on any machine that has the file, and quick even for a model."""
    if path.stat().st_size <= _READ_WHOLE:
        return file_digest(path)
    return hashlib.sha256(b"".join(sample_file(path))).hexdigest()


def identities(names: Iterable[str], folders: Sequence[Path]) -> list[tuple[str, str]]:
    """Each name that is a file inside one of the folders, with that file's identity."""
    found = []
    for name in names:
        for folder in folders:
            path = Path(os.path.normpath(folder / name))
            with suppress(OSError, ValueError):  # most of a workflow's texts are not paths at all
                if path.is_relative_to(folder) and path.is_file():
                    found.append((name, identity(path)))
    return found
