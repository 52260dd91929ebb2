from pathlib import Path

import folder_paths
import pytest
import torch

from stemweave.benchmarks.sound_parts import write_random_checkpoint
from stemweave.core.sonicweave.checkpoint import Encoders, Framing
from stemweave.nodes.host import folders
from stemweave.nodes.sound import CPEMoEDiTLoader


@pytest.fixture
def gradients():
    with torch.inference_mode(False), torch.enable_grad():
        yield


@pytest.fixture(scope="session")
def starter():
    """Its MODEL, CLIP and VAE."""
    return CPEMoEDiTLoader.execute("starter").args


@pytest.fixture
def checkpoints():
    folder = Path(folder_paths.get_folder_paths(folders.CHECKPOINTS)[0])
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def load_random(checkpoints):
    """Writes a checkpoint with no built-in encoders, and gives what the loader makes of it."""

    def load(config):
        write_random_checkpoint(checkpoints / "random.safetensors", config, Encoders(), Framing())
        return CPEMoEDiTLoader.execute("random.safetensors").args

    return load
