"""The output folder: which orders it already holds, and adding one whole or not at all."""

import contextlib
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..core.errors import StemweaveError
from ..core.files import numbered, portable_name
from ..core.stems.manifest import MANIFEST, Manifest, read_manifest, write_manifest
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


def already_in(out: Path) -> dict[str, Delivered]:
    """The renders that still have all their files, by their orders' digests."""
    found = {}
    for path in sorted(out.glob(f"*/{MANIFEST}")):
        with contextlib.suppress(StemweaveError, KeyError):  # not one of ours
            manifest = read_manifest(path)
            if all((path.parent / file).is_file() for file in manifest["files"]):
                found[manifest["order"]] = Delivered(path, manifest)
    return found


async def deliver(order: Order, history: History, client: Client, out: Path) -> Delivered:
    """Download a job's render into a new folder. Earlier renders stay as they are."""
    if len(saved := listed(history, "manifest")) != 1:
        raise StemweaveError("the job did not save one render")
    remote = PurePosixPath(saved[0]["subfolder"])
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        folder = Path(scratch, "render")
        await client.download(remote / MANIFEST, Path(scratch, "listing.json"))
        manifest = read_manifest(Path(scratch, "listing.json"))
        if not all(map(_INSIDE.fullmatch, manifest["files"])):
            raise StemweaveError("the server's manifest names a file outside its folder")
        files = {file: remote / file for file in manifest["files"]}
        if takes := sorted(
            listed(history, "take"), key=lambda name: name.split("_")[-2] == "final"
        ):
            files[_TAKE] = _TAKES / takes[-1]
        for file, origin in files.items():
            await client.download(origin, folder / file)
        more = {"take": _TAKE if takes else None, "order": order.digest}
        manifest = write_manifest(folder, manifest | more, files)
        taken = {entry.name.casefold() for entry in out.iterdir()}
        name = next(n for n in numbered(portable_name(order.name)) if n.casefold() not in taken)
        return Delivered(folder.rename(out / name) / MANIFEST, manifest)
