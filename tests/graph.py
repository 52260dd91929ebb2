"""Running nodes in the test's own process, wired as a workflow would wire them."""

import nodes as host_nodes
from comfy_extras.nodes_custom_sampler import KSamplerSelect, RandomNoise, SamplerCustomAdvanced

from stemweave.core.scene.reading import scene_from_data
from stemweave.core.soundwich.stages import FORMATION
from stemweave.nodes.carriers import CarrierCapture
from stemweave.nodes.sampling import SceneSigmas, StemGuider
from stemweave.nodes.scene import EmptySceneLatent, EncodeScene
from stemweave.tests.rehearsal.packs.stand_in_nodes import TextEncoder


def small_scene(**changes):
    """Two timed, visible sources and one free and offscreen, over one second."""
    data = {
        "name": "yard",
        "picture": {"prompt": "a yard", "width": 128, "height": 64, "frames": 25},
        "sources": [
            {
                "name": "dog",
                "kind": "dog",
                "prompt": "barks",
                "windows": [[0.1, 0.4]],
                "box": [0, 0, 0.5, 1],
            },
            {
                "name": "bell",
                "kind": "bell",
                "prompt": "rings",
                "windows": [[0.5, 0.9]],
                "box": [0.5, 0, 0.75, 1],
            },
            {"name": "rain", "prompt": "rain", "in_scene": False, "gain": 0.5},
        ],
        "method": {"capture": {"width": 32, "height": 32, "frames": 9}},
    }
    return scene_from_data(data | changes)


def load_model(name):
    return host_nodes.UNETLoader().load_unet(name, "default")[0]


def encode(scene, encoder=None):
    """The encoded scene, the positive and the negative."""
    return EncodeScene.execute(encoder or TextEncoder(), scene).args


def sigmas_of(scene, schedule="standard", **values):
    return SceneSigmas.execute(scene, {"schedule": schedule, **values})[0]


def capture(model, scene, sigmas, stage=FORMATION, **inputs):
    return CarrierCapture.execute(model, sigmas, encode(scene)[0], stage, **inputs)


def guider_of(model, scene, stage=FORMATION, encoder=None, **settings):
    return StemGuider.execute(model, *encode(scene, encoder), {"stage": stage, **settings})[0]


def empty_latent(scene):
    return EmptySceneLatent.execute(scene)[0]


def sample(guider, latent, sigmas, noise=None, sampler="euler"):
    """The video and the audio that the stock SamplerCustomAdvanced gives."""
    noise = noise or RandomNoise.execute(1)[0]
    sampler = KSamplerSelect.execute(sampler)[0] if isinstance(sampler, str) else sampler
    output = SamplerCustomAdvanced.execute(noise, guider, sampler, sigmas, latent)[0]
    return output["samples"].unbind()


class GivenNoise:
    seed = 0

    def __init__(self, noise):
        self.noise = noise

    def generate_noise(self, latent):
        return self.noise
