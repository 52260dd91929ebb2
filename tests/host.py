"""Makes the real ComfyUI in COMFYUI_DIR importable, with its folders somewhere of our own."""

import os
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[1]
HOST = Path(os.environ["COMFYUI_DIR"])

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or resource limits")


def import_host(base):
    sys.path.insert(0, str(HOST))
    from comfy.cli_args import args

    args.cpu = not torch.accelerator.is_available()
    args.base_directory = str(base)


def host_version():
    import comfyui_version

    return tuple(map(int, comfyui_version.__version__.split(".")[:2]))


def host_runs_ltx_25():
    return host_version() >= (0, 32)


def stock_v2a_reads_earlier_state():
    """From 0.31, ComfyUI's V2A sees the video after A2V, unlike Lightricks' and the authors'."""
    return host_version() < (0, 31)
