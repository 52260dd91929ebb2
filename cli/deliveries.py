"""The output folder: which orders it already holds, and adding one whole or not at all."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..core.errors import StemweaveError
from ..core.files import numbered, portable_name, replacing, scratch_folder
from ..core.stems.manifest import MANIFEST, Manifest, missing_note, read_manifest, write_manifest
from .client import Client, History, listed
from .orders import Order

_TAKES = PurePosixPath("stemweave_takes")
_TAKE = "take.safetensors"
_INSIDE = re.compile(r"([^/\\:.]+/)?[^/\\:.]+\.\w+")


@dataclass(frozen=True)
class Delivered:
    path: Path
    manifest: Manifest

    @property
    def suspects(self) -> list[str]:
        flagged = (self.manifest["checks"] or {}).get("suspects", {})
        return [f"{name} ({', '.join(flags)})" for name, flags in flagged.items()]

    @property
    def missing(self) -> list[str]:
        return [missing_note(*each) for each in self.manifest.get("missing", {}).items()]


def already_in(out: Path) -> dict[str, Delivered]:
    """The renders that have all their files whole, by their orders' digests."""
    found = {}
    for path in sorted(out.glob(f"*/{MANIFEST}")):
        with contextlib.suppress(StemweaveError, KeyError, OSError):  # not ours, or not whole
            manifest = read_manifest(path)
            if (
                _sizes(path.parent, manifest["files"]) == manifest["bytes"]
                and not manifest["missing"]
            ):
                found[manifest["order"]] = Delivered(path, manifest)
    return found


def _sizes(folder: Path, files: Iterable[str]) -> dict[str, int]:
    return {file: (folder / file).stat().st_size for file in sorted(files)}


def last_take(history: History) -> str | None:
    takes = listed(history, "take")
    return max(takes, key=lambda name: name.split("_")[-2] == "final", default=None)


async def rescue(take: str, client: Client, out: Path) -> Path:
    """Download the take of a job that failed later, so that its sampling is not lost."""
    path = out / f"{portable_name(PurePosixPath(take).stem[-70:])}.safetensors"
    with replacing(path) as temporary:
        await client.download(_TAKES / take, temporary)
    return path


async def deliver(order: Order, history: History, client: Client, out: Path) -> Delivered:
    """Download a job's render into a new folder. Earlier renders stay as they are."""
    if len(saved := listed(history, "manifest")) != 1:
        raise StemweaveError("the job did not save one render")
    remote = PurePosixPath(saved[0]["subfolder"])
    with scratch_folder(out) as scratch:
        folder = scratch / "render"
        await client.download(remote / MANIFEST, scratch / "listing.json")
        manifest = read_manifest(scratch / "listing.json")
        if not all(map(_INSIDE.fullmatch, manifest["files"])):
            raise StemweaveError("the server's manifest names a file outside its folder")
        files = {file: remote / file for file in manifest["files"]}
        if take := last_take(history):
            files[_TAKE] = _TAKES / take
        for file, origin in files.items():
            await client.download(origin, folder / file)
        more = {
            "take": _TAKE if take else None,
            "order": order.digest,
            "bytes": _sizes(folder, files),
        }
        manifest = write_manifest(folder, manifest | more, files)
        taken = {entry.name.casefold() for entry in out.iterdir()}
        name = next(n for n in numbered(portable_name(order.name)) if n.casefold() not in taken)
        return Delivered(folder.rename(out / name) / MANIFEST, manifest)
