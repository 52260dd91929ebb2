"""The video starter's file, codecs, loader and template, and the command that trains it."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import comfy.model_base
import comfy.sd
import nodes as host_nodes
import pytest
import torch
from comfy.quant_ops import QuantizedTensor
from safetensors.torch import load_file

from stemweave.benchmarks.soundwich.lanterns import lantern_scene
from stemweave.cli.workflows import on_video_starter, shipped
from stemweave.core.errors import StemweaveError
from stemweave.core.miniature import sound_codec
from stemweave.core.miniature.checkpoint import load_codecs
from stemweave.core.miniature.picture_codec import POOL
from stemweave.core.scene.clip import Clip
from stemweave.core.stems.activity import active_spans
from stemweave.nodes import video_starter
from stemweave.nodes.host import miniature
from stemweave.nodes.host.values import pair
from stemweave.nodes.host.weights import identify
from stemweave.nodes.video_starter import INT8, VideoStarterLoader
from stemweave.starter import VIDEO_WEIGHTS
from stemweave.starter.video.painting import paint
from stemweave.starter.video.soundtrack import SoundBank
from stemweave.starter.video.transformer import training_options
from stemweave.starter.video.world import Shot, Sound
from stemweave.tests.graph import GivenNoise, distance, empty_latent, guider_of, sample


def train(folder, steps):
    command = [sys.executable, "-P", "-m", "stemweave.starter.video", folder]
    command += [f"--steps={steps}", "--chorus-steps=1", "--decoder-steps=2", "--tokens=600"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """What the command makes in three steps, in the place where the loader looks."""
    made = train(tmp_path_factory.mktemp("whole"), 3)
    with patch.object(video_starter, "VIDEO_WEIGHTS", made):
        yield made


@pytest.fixture(scope="module")
def loaded(file):
    return VideoStarterLoader.execute().args


def test_the_file_is_small_and_the_stock_loader_reads_it_as_ltx(file):
    assert file.stat().st_size < 15e6
    model = comfy.sd.load_diffusion_model(str(file))
    assert isinstance(model.model, comfy.model_base.LTXAV)


def test_in_int8_its_matrices_are_quantised_and_its_carriers_are_its_own(loaded):
    model = VideoStarterLoader.execute(INT8)[0]
    weight = model.model.diffusion_model.transformer_blocks[0].audio_attn1.to_q.weight
    assert isinstance(weight, QuantizedTensor)
    assert identify(model) != identify(loaded[0]) == identify(VideoStarterLoader.execute()[0])


def test_the_template_is_the_main_workflow_but_for_its_loaders_and_its_scene():
    def without_scene(graph, loader):
        nodes = {key: (node["class_type"], node["inputs"]) for key, node in graph.items()}
        del nodes["1"], nodes[loader]
        return json.dumps(nodes, sort_keys=True).replace(f'["{loader}",', '["loader",')

    main = on_video_starter("video_with_stems")
    assert without_scene(shipped("video_starter"), "2") == without_scene(main, "starter")


def test_the_stock_text_node_refuses_an_unknown_word(loaded):
    encode = host_nodes.CLIPTextEncode().encode
    assert encode(loaded[1], "a red lantern")[0][0][0].shape == (1, 12, 256)
    with pytest.raises(StemweaveError, match="does not know 'giraffe'"):
        encode(loaded[1], "a red giraffe")


def test_the_picture_comes_back_through_its_codec_and_its_upscaler():
    codec = load_codecs(VIDEO_WEIGHTS)[0]
    vae, upscaler = miniature.PictureVAE(codec), miniature.upscaler(codec)
    frames = lantern_scene(0).frames()[:41]
    half = torch.nn.functional.avg_pool2d(frames.movedim(-1, 1), 2).movedim(1, -1)
    latent = vae.encode(frames)
    assert latent.shape == (1, 128, 6, 4, 8)
    for back, least in ((latent, 30), (upscaler.model(vae.encode(half)), 27)):
        assert -10 * (vae.decode(back)[0] - frames).square().mean().log10() > least  # PSNR


def test_a_sound_keeps_its_time_on_ltxs_tokens(file):
    codec, clip = load_codecs(file)[1], Clip(256, 128, 75, Fraction(25))
    shot = Shot((), Sound("siren", ((1.0, 2.0),)))
    siren = SoundBank(1, seed=3).tracks([shot], clip.samples(sound_codec.RATE))[0, -1:]
    back = codec.decode(codec.encode(siren)[0, :, : clip.audio_tokens])
    assert len(back) == (4 * clip.audio_tokens - 3) * sound_codec.RATE // 100
    assert active_spans(back[None], sound_codec.RATE) == [pytest.approx((1, 2), abs=0.03)]


def test_a_coarse_painting_is_the_average_of_the_fine_one():
    world, glow = lantern_scene(1), torch.rand(1, 3, 9)
    clip = Clip(256, 128, 9, Fraction(25))
    fine, coarse = (paint([world.shot], glow, clip, pool)[0] for pool in (1, POOL))
    torch.testing.assert_close(torch.nn.functional.avg_pool2d(fine, POOL), coarse)


def test_it_is_trained_through_the_arithmetic_that_samples_it(loaded):
    model, clip = loaded[:2]
    scene = lantern_scene(0).scene
    source = scene.sources[0].model_copy(update={"prompt": "a red lantern sounds a bell"})
    picture = scene.picture.model_copy(update={"prompt": source.prompt})
    scene = scene.model_copy(update={"sources": (source,), "picture": picture})
    latent = empty_latent(scene)
    noise = [torch.randn_like(part) for part in latent["samples"].unbind()]
    guider = guider_of(model, scene, encoder=clip, video_cfg=1, audio_cfg=1)
    sampled = sample(guider, latent, torch.tensor([1.0, 0.0]), GivenNoise(pair(*noise)))

    net, sigma = model.model.diffusion_model, torch.ones(1)
    context = host_nodes.CLIPTextEncode().encode(clip, source.prompt)[0][0][0]
    velocities = net(
        noise, (sigma, sigma), context, transformer_options=training_options(net, True)
    )
    assert distance(sampled, [x - v for x, v in zip(noise, velocities, strict=True)]) < 1e-4


@pytest.mark.slow
def test_training_resumes_to_the_bit(file, tmp_path):
    # The first step's learning rate is the same in runs of both lengths.
    stopped = {name: weight.clone() for name, weight in load_file(train(tmp_path, 1)).items()}
    (tmp_path / "chorus.state").unlink()  # a run that was stopped would not have reached it
    resumed, whole = load_file(train(tmp_path, 3)), load_file(file)
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)
    assert not all(torch.equal(resumed[name], stopped[name]) for name in whole)
