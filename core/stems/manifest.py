"""The file that says that a render's folder is complete, and what is in it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..documents import faults_in
from ..errors import StemweaveError
from ..files import flush, write_atomically

VERSION = 1
MANIFEST = "manifest.json"

Manifest = dict[str, Any]


def write_manifest(folder: Path, manifest: Manifest, files: Iterable[str]) -> Manifest:
    """Lists the files, and appears only once all of them are on the disk."""
    manifest = manifest | {"files": sorted(files)}
    for file in manifest["files"]:
        flush(folder / file)
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=2, ensure_ascii=False).encode())
    return manifest


def missing_note(title: str, reason: str) -> str:
    """For an entry of a manifest's `missing`."""
    return f"The {title} is missing, since it could not be saved: {reason}. The sound is kept."


def read_manifest(path: Path) -> Manifest:
    with faults_in(path.name):
        try:
            manifest = json.loads(path.read_bytes())
            version = manifest["version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StemweaveError(f"this is not a render's manifest ({error})") from None
        if version != VERSION:
            raise StemweaveError(
                f"this is a version {version} manifest, and this Stemweave reads version "
                f"{VERSION}. Update Stemweave."
            )
    return manifest
