"""Running nodes in the test's own process, wired as a workflow would wire them."""

import re

import comfy.sd
import nodes as host_nodes
import torch
from comfy_extras.nodes_custom_sampler import KSamplerSelect, RandomNoise, SamplerCustomAdvanced

from stemweave.core.scene.reading import scene_from_data
from stemweave.core.soundwich.stages import FORMATION, INTEGRATION
from stemweave.nodes.carriers import CarrierCapture
from stemweave.nodes.encoding import EncodeScene
from stemweave.nodes.host import folders
from stemweave.nodes.host.values import empty_pair
from stemweave.nodes.mechanisms import CarrierReplay, EntityRouter, SceneBroadcast, SceneGather
from stemweave.nodes.sampling import SceneSigmas, StemGuider
from stemweave.nodes.scene import EmptySceneLatent
from stemweave.tests.rehearsal.packs.stand_in_nodes import TextEncoder

SIGMAS = torch.tensor([1.0, 0.6, 0.0])


def clear_carrier_cache():
    for entry in folders.carrier_caches()[0].glob("*"):
        entry.unlink()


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


class CountingEncoder(TextEncoder):
    def __init__(self):
        super().__init__()
        self.seen = []

    def tokenize(self, text):
        self.seen.append(text)
        return text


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


def formation_guider(model, scene, sigmas, **settings):
    """Stem Formation with every mechanism."""
    model = CarrierReplay.execute(model, scene, capture(model, scene, sigmas)[0])[0]
    return guider_of(SceneGather.execute(model, scene)[0], scene, **settings)


def integration_guider(model, scene, **settings):
    """Scene Integration with every mechanism."""
    carriers = capture(model, scene, sigmas_of(scene, "distilled"), INTEGRATION)[0]
    model = SceneBroadcast.execute(CarrierReplay.execute(model, scene, carriers)[0], scene)[0]
    return guider_of(EntityRouter.execute(model, scene)[0], scene, INTEGRATION, **settings)


def full_size_latent(scene):
    return {
        "samples": RandomNoise.execute(5)[0].generate_noise(
            {"samples": empty_pair(scene.clip.padded(), scene.lanes)}
        )
    }


def both_stages(model, scene):
    """The video and audio of each stage, as four tensors."""
    sigmas = sigmas_of(scene, steps=2)
    formed = sample(formation_guider(model, scene, sigmas), empty_latent(scene), sigmas)
    refinement = sigmas_of(scene, "refinement")
    return [*formed, *sample(integration_guider(model, scene), full_size_latent(scene), refinement)]


def with_lora(model, strength=1.0, seed=0):
    """A LoRA on the layers that attend in groups, applied as the stock loader does."""
    generator, lora = torch.Generator().manual_seed(seed), {}
    for name, layer in model.model.named_modules():
        if re.search(r"transformer_blocks.*\.(attn2|audio_attn1|audio_attn2)\.to_[qv]$", name):
            lora[f"{name}.lora_A.weight"] = 0.2 * torch.randn(
                2, layer.in_features, generator=generator
            )
            lora[f"{name}.lora_B.weight"] = 0.2 * torch.randn(
                layer.out_features, 2, generator=generator
            )
    patched = comfy.sd.load_lora_for_models(model, None, lora, strength, 0)[0]
    assert patched.patches
    return patched


def distance(result, expected):
    """The largest relative error over two lists of tensors."""
    return max(float((a - b).norm() / b.norm()) for a, b in zip(result, expected, strict=True))
