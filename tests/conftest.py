"""Every test runs against the real ComfyUI in COMFYUI_DIR, which `run.py test` provides."""

import asyncio
import tempfile
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import stemweave
from stemweave.tests.host import import_host

_base = tempfile.TemporaryDirectory(prefix="stemweave-tests-")
import_host(Path(_base.name))
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    _base.cleanup()


@pytest.fixture(scope="session", autouse=True)
def pack():
    """The loaded pack. Like ComfyUI's executor, the tests run in inference mode."""
    import comfy.utils

    comfy.utils.set_progress_bar_enabled(False)
    extension = asyncio.run(stemweave.comfy_entrypoint())
    asyncio.run(extension.on_load())
    with torch.inference_mode():
        yield extension


@pytest.fixture(scope="session")
def nodes(pack):
    """By their ids."""
    return {node.GET_SCHEMA().node_id: node for node in asyncio.run(pack.get_node_list())}


@pytest.fixture(scope="session")
def models():
    """The host's model folder, with the stand-ins in it."""
    from stemweave.tests.rehearsal import stand_ins

    folder = Path(_base.name, "models")
    stand_ins.write_all(folder)
    return folder


@pytest.fixture(autouse=True)
def empty_carrier_cache():
    from stemweave.tests.graph import clear_carrier_cache

    clear_carrier_cache()


@pytest.fixture(scope="session")
def float_file(models):
    """The development stand-in before it was quantised."""
    from stemweave.tests.rehearsal import stand_ins

    return stand_ins.transformer(models / "diffusion_models/float.safetensors", seed=1, int8=False)


@pytest.fixture
def model(float_file):
    import comfy.sd

    return comfy.sd.load_diffusion_model(str(float_file), {"dtype": torch.float32})


@pytest.fixture
def scene():
    from stemweave.tests.graph import small_scene

    return small_scene()
