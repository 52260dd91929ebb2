"""Where the pack reads and writes. All of it is inside the pack, or ComfyUI's own folders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import folder_paths

from ...core.errors import StemweaveError, suggest
from ...core.files import MEDIA_SUFFIXES, identities, portable_name
from ...core.soundwich.carrier_files import AUTHORS_INDEX, AUTHORS_VECTORS
from ...core.soundwich.sam2 import HUB_NAMES
from ...starter import NAME as STARTER
from ...starter import WEIGHTS, shipped_identities

CARRIERS = "stemweave_carriers"
CARRIER_CACHE = "stemweave_carrier_cache"
CHECKPOINTS = "sonicweave"
SAM2 = "sam2"
TAKES = "stemweave_takes"
TRAINING = "stemweave_training"


def register() -> None:
    """Each name can be given other places in extra_model_paths.yaml, which then come first."""
    for name in (CARRIERS, CARRIER_CACHE, CHECKPOINTS, SAM2):
        folder_paths.add_model_folder_path(name, str(Path(folder_paths.models_dir, name)))
    folder_paths.add_model_folder_path(CARRIERS, str(output(CARRIERS)))


def output(subfolder: str = "") -> Path:
    parts = (portable_name(part) for part in re.split(r"[/\\]", subfolder) if part.strip())
    return Path(folder_paths.get_output_directory(), *parts)


def temporary(name: str, suffix: str) -> Path:
    """ComfyUI empties this folder when it starts."""
    return Path(folder_paths.get_temp_directory(), "stemweave", portable_name(name) + suffix)


def carrier_caches() -> list[Path]:
    """All are read, and the first is written."""
    return [Path(folder) for folder in folder_paths.get_folder_paths(CARRIER_CACHE)]


def carrier_files() -> list[str]:
    """Our files, and the index file of each of the authors' folders."""
    return [
        name
        for name in folder_paths.get_filename_list(CARRIERS)
        if Path(name).name == AUTHORS_INDEX
        or (name.endswith(".safetensors") and Path(name).name != AUTHORS_VECTORS)
    ]


def carrier_file(name: str) -> Path:
    return Path(folder_paths.get_full_path_or_raise(CARRIERS, name))


def checkpoint_files() -> list[str]:
    """A whole training run may be put there, so its cache is passed over."""
    names = (Path(name) for name in folder_paths.get_filename_list(CHECKPOINTS))
    return [
        STARTER,
        *(str(n) for n in names if n.suffix == ".safetensors" and "cache" not in n.parts),
    ]


def checkpoint_file(name: str) -> Path:
    return (
        WEIGHTS if name == STARTER else Path(folder_paths.get_full_path_or_raise(CHECKPOINTS, name))
    )


def _sam2_folders() -> dict[str, Path]:
    roots = reversed(folder_paths.get_folder_paths(SAM2))
    return {f.parent.name: f.parent for root in roots for f in Path(root).glob("*/config.json")}


def sam2_models() -> list[str]:
    return [*HUB_NAMES, *sorted(_sam2_folders())]


def sam2_model(name: str) -> str:
    """A hub name or a folder's path. A workflow cannot name any other download or place."""
    if name not in sam2_models():
        raise StemweaveError(f"sam2: {name!r} is unknown. {suggest(name, sam2_models())}")
    return name if name in HUB_NAMES else str(_sam2_folders()[name])


def take_files() -> list[str]:
    files = output(TAKES).glob("*.safetensors")
    return [file.name for file in sorted(files, key=lambda file: -file.stat().st_mtime_ns)]


def take_file(name: str) -> Path:
    if name not in take_files():
        raise StemweaveError(f"There is no take called {name!r} in output/{TAKES}.")
    return output(TAKES) / name


def input_stamps(names: Sequence[str] | None) -> str:
    """Changes when one of these input files does, or with None, when any media file there does."""
    if names is None:
        files = sorted(in_input("").rglob("*"))
        return str([stamp(f) for f in files if f.suffix.lower() in MEDIA_SUFFIXES and f.is_file()])
    return str([stamp(path) if (path := in_input(name)).is_file() else None for name in names])


def loaded_files(names: Sequence[str]) -> list[tuple[str, str]]:
    """Which of a workflow's texts name a model or an input file, and each one's identity."""
    kinds = (kind for kind in folder_paths.folder_names_and_paths if kind != "custom_nodes")
    places = [Path(place) for kind in kinds for place in folder_paths.get_folder_paths(kind)]
    return identities(names, [in_input(""), *places]) + shipped_identities(names)


def in_input(path: str | Path) -> Path:
    """A path from ComfyUI's input folder. It cannot leave it, but for links that the user made."""
    root = Path(folder_paths.get_input_directory()).absolute()
    inside = Path(os.path.normpath(root / str(path).strip().replace("\\", "/")))
    if not inside.is_relative_to(root):
        raise StemweaveError(f"{path} is outside ComfyUI's input folder. Move or link it there.")
    return inside


def stamp(path: Path) -> str:
    """Changes when the file is replaced."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
