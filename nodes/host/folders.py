"""Where the pack reads and writes. All of it is inside ComfyUI's model and output folders."""

import re
from pathlib import Path

import folder_paths

from ...core.files import portable_name
from ...core.soundwich.carrier_files import AUTHORS_INDEX, AUTHORS_VECTORS

CARRIERS = "stemweave_carriers"
CARRIER_CACHE = "stemweave_carrier_cache"


def register() -> None:
    """Both names can be given other places in extra_model_paths.yaml, which then come first."""
    for name in (CARRIERS, CARRIER_CACHE):
        folder_paths.add_model_folder_path(name, str(Path(folder_paths.models_dir, name)))
    folder_paths.add_model_folder_path(CARRIERS, str(output(CARRIERS)))


def output(subfolder: str = "") -> Path:
    parts = (portable_name(part) for part in re.split(r"[/\\]", subfolder) if part.strip())
    return Path(folder_paths.get_output_directory(), *parts)


def carrier_cache() -> Path:
    return Path(folder_paths.get_folder_paths(CARRIER_CACHE)[0])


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
