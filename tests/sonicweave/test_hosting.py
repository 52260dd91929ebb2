"""A checkpoint as a MODEL, a CLIP and a VAE, under ComfyUI's own nodes."""

import json
from itertools import pairwise
from types import SimpleNamespace

import comfy.model_patcher
import comfy.sd
import nodes as host_nodes
import pytest
import safetensors.torch
import torch
from comfy.cli_args import args
from comfy.text_encoders import z_image
from comfy_extras.nodes_audio import EmptyLatentAudio, VAEDecodeAudio, VAEEncodeAudio
from comfy_extras.nodes_custom_sampler import BasicGuider, CFGGuider, RandomNoise
from torch.testing import assert_close

from stemweave.benchmarks.sound_parts import randomised, t5_xxl
from stemweave.core.errors import StemweaveError
from stemweave.core.sonicweave.checkpoint import load_checkpoint
from stemweave.core.sonicweave.dit import Conditions
from stemweave.core.sonicweave.prose import to_caption
from stemweave.nodes.captions import CaptionEncode, ProseToCaption
from stemweave.nodes.sound import APGGuider, CPEMoEDiTLoader, RoutingPlot, SoundSigmas
from stemweave.nodes.sound_latents import EmptySoundLatent, InpaintSoundLatent, SpliceSound
from stemweave.starter import WEIGHTS
from stemweave.tests.sonicweave.parts import CONTROLS, EULER, TINY, random, sample, tone

PROSE = 'A woman says "Open the door" in the rain.'


@pytest.fixture(scope="module")
def t5():
    return t5_xxl(d_model=16, d_ff=16, d_kv=4, num_heads=4)


def empty(model, seconds=1, clips=1):
    return EmptySoundLatent.execute(model, seconds, clips)[0]


def audio_of(waveform, rate):
    return {
        "waveform": torch.as_tensor(waveform).view(1, -1, waveform.shape[-1]),
        "sample_rate": rate,
    }


def test_the_stock_sampler_integrates_the_papers_flow(starter):
    model, clip, _ = starter
    texts = CaptionEncode.execute(clip, PROSE, start=12.3).args
    hosted = sample(CFGGuider.execute(model, *texts, 2.0)[0], empty(model))["samples"]

    checkpoint = load_checkpoint(WEIGHTS)
    net, text = checkpoint.model(), checkpoint.encoders.words.encode(to_caption(PROSE))
    x = RandomNoise.execute(1)[0].generate_noise(empty(model)).mT
    for t, later in pairwise(torch.linspace(0, 1, 5)):
        given, without = (
            Conditions(
                text.states[None, :n],
                torch.ones(1, n).bool(),
                torch.tensor([12.3]),
                text.places[None, :n],
            )
            for n in (len(text.states), 0)
        )
        v = [net(x, t[None], each).velocity for each in (without, given)]
        x = x + (later - t) * torch.lerp(*v, 2.0)
    assert_close(hosted, x.mT, atol=2e-4, rtol=1e-3)


def test_stock_nodes_alone_drive_it(starter):
    model, clip, vae = starter
    positive, negative = (host_nodes.CLIPTextEncode().encode(clip, text)[0] for text in (PROSE, ""))
    zeroed = host_nodes.ConditioningZeroOut().zero_out(positive)[0]
    latent = EmptyLatentAudio.execute(2.0, 1)[0]
    results = [
        host_nodes.KSampler().sample(model, 1, 4, 3.0, "euler", "simple", positive, each, latent)[0]
        for each in (negative, zeroed)
    ]
    ours = CFGGuider.execute(model, *CaptionEncode.execute(clip, PROSE).args, 3.0)[0]
    for result in results:
        assert_close(result["samples"], sample(ours, latent)["samples"], atol=2e-4, rtol=1e-3)
    audio = VAEDecodeAudio.execute(vae, results[0])[0]
    assert audio["waveform"].shape[-1] / audio["sample_rate"] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_samples_in_bfloat16_as_a_recent_card_does(starter, monkeypatch, dynamic):
    def sampled(model):
        texts = CaptionEncode.execute(starter[1], PROSE).args
        return sample(CFGGuider.execute(model, *texts, 2.0)[0], empty(model))["samples"]

    expected = sampled(starter[0])
    monkeypatch.setattr(args, "bf16_unet", True)
    with monkeypatch.context() as loading:  # dynamic VRAM assigns weights, where a CPU copies them
        loading.setattr(comfy.model_patcher.ModelPatcher, "is_dynamic", lambda _: dynamic)
        model = CPEMoEDiTLoader.execute("starter")[0]
    for name, weight in model.model.diffusion_model.named_parameters():
        assert weight.dtype == (torch.float32 if ".router." in name else torch.bfloat16)
    assert 0 < (sampled(model) - expected).norm() / expected.norm() < 0.2


def test_a_clip_does_not_depend_on_its_batch(starter):
    model, clip, _ = starter
    guider = APGGuider.execute(model, *CaptionEncode.execute(clip, PROSE).args)[0]
    three = sample(guider, empty(model, clips=3))["samples"]
    assert_close(three[:1], sample(guider, empty(model))["samples"], atol=2e-4, rtol=1e-3)


def test_the_schedules():
    assert_close(SoundSigmas.execute()[0], torch.linspace(1, 0, 100))
    sway = SoundSigmas.execute(3, "sway")[0]
    assert_close(sway, torch.tensor([1, 3**0.5 / 2, 0.5, 0]))


def test_unknown_describing_words_are_named_and_left_out(starter):
    output = CaptionEncode.execute(starter[1], 'A man says "Open the door" as a zither plays')
    assert [line.rpartition(": ")[2] for line in output.ui["text"]] == ["zither."]
    assert CaptionEncode.execute(starter[1], PROSE).ui is None


def test_what_is_said_to_be_absent_is_not_asked_for(starter):
    def states(text):
        return CaptionEncode.execute(starter[1], text)[0][0][0]

    assert torch.equal(states("Rain, no thunder"), states("Rain"))
    assert not torch.equal(states("Rain, thunder"), states("Rain"))


@pytest.mark.parametrize("control", list(CONTROLS)[:-1])
def test_each_control_loads_and_samples_with_a_text_encoder_of_comfyuis(load_random, t5, control):
    model, clip, vae = load_random(TINY.model_copy(update=CONTROLS[control]))
    assert (clip, vae) == (None, None)
    results = [
        sample(APGGuider.execute(model, *CaptionEncode.execute(t5, text).args)[0], empty(model))
        for text in (PROSE, "Thunder.")
    ]
    assert results[0]["samples"].isfinite().all()
    assert not torch.equal(results[0]["samples"], results[1]["samples"])


def test_a_text_encoder_gets_the_caption_as_typed_and_unpadded(t5):
    text = 'A man says "wait (please:2)"'
    ((states, _),) = CaptionEncode.execute(t5, text)[0]
    tokens = getattr(t5.tokenizer, t5.tokenizer.clip).tokenizer(str(to_caption(text)))["input_ids"]
    assert states.shape == (1, len(tokens), 16)
    assert not CaptionEncode.execute(t5, " ")[0][0][0].any()


def test_misfits_are_named_before_sampling(starter, load_random, t5, model):
    sound, clip, _ = starter
    text, foreign = (CaptionEncode.execute(each, PROSE)[0] for each in (clip, t5))
    with pytest.raises(StemweaveError, match="width 16, but this model takes 256"):
        sample(BasicGuider.execute(sound, foreign)[0], empty(sound))
    with pytest.raises(StemweaveError, match="Empty Sound Latent"):
        sample(BasicGuider.execute(sound, text)[0], {"samples": torch.zeros(1, 4, 8, 8)})
    with pytest.raises(StemweaveError, match="not a SonicWeave model"):
        empty(model)
    with pytest.raises(StemweaveError, match="no built-in text encoder"):
        CaptionEncode.execute(load_random(TINY)[1], PROSE)
    with pytest.raises(StemweaveError, match="cannot write text"):
        ProseToCaption.execute(PROSE, language_model=t5)


def test_a_damaged_foreign_or_newer_checkpoint_is_refused_by_name(checkpoints):
    whole = WEIGHTS.read_bytes()
    for content, message in [
        (whole[: len(whole) // 2], "cannot be read"),
        (safetensors.torch.save({"x": torch.ones(1)}), "not a SonicWeave checkpoint"),
        (whole.replace(b'"version":"1"', b'"version":"2"', 1), "Update Stemweave"),
        (whole.replace(b'hidden\\":3', b'hidden\\":4', 1), "not those of its own config"),
    ]:
        (checkpoints / "bad.safetensors").write_bytes(content)
        with pytest.raises(StemweaveError, match=f"bad.safetensors: .*{message}"):
            CPEMoEDiTLoader.execute("bad.safetensors")


def test_a_lora_acts_and_offloaded_weights_give_the_same_result(starter):
    model, clip, _ = starter
    text, layer = (
        CaptionEncode.execute(clip, PROSE)[0],
        "diffusion_model.dit.blocks.5.feed.experts.0.up",
    )
    lora = {f"{layer}.lora_A.weight": random(2, 192), f"{layer}.lora_B.weight": random(384, 2)}
    patched = comfy.sd.load_lora_for_models(model, None, lora, 0.1, 0)[0]

    def run(each):
        return sample(BasicGuider.execute(each, text)[0], empty(each))["samples"]

    plain = run(model)
    assert not torch.equal(run(patched), plain)
    assert torch.equal(run(model), plain)
    model.partially_unload(model.offload_device, memory_to_free=model.model_size())
    assert_close(run(model), plain)


def test_a_language_model_in_comfyui_is_asked_and_its_nonsense_refused(monkeypatch):
    monkeypatch.setattr("stemweave.nodes.host.sound.text._LONGEST_ANSWER", 4)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3}
    sizes |= {"num_attention_heads": 1, "num_key_value_heads": 1}
    target = SimpleNamespace(params={}, clip=z_image.te(), tokenizer=z_image.ZImageTokenizer)
    clip = comfy.sd.CLIP(target, model_options={"qwen3_4b_model_config": sizes})
    randomised(clip.cond_stage_model)
    output = ProseToCaption.execute(PROSE, language_model=clip)
    assert output[0] == str(to_caption(PROSE))
    assert "holds no JSON object" in output.ui["text"][0]


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_codec_keeps_pitch_time_and_level(starter, rate):
    vae, sound = (
        starter[2],
        torch.nn.functional.pad(torch.from_numpy(tone(440, 1, rate)), (rate, 0)),
    )
    latent = VAEEncodeAudio.execute(vae, audio_of(sound.repeat(2, 1), rate))[0]
    first, again = (VAEDecodeAudio.execute(vae, latent)[0]["waveform"][0, 0] for _ in range(2))
    assert torch.equal(first, again)
    assert float(torch.fft.rfft(first).abs().argmax()) * 22_050 / len(first) == pytest.approx(
        440, rel=0.03
    )
    assert first[:20_000].abs().max() < 0.01 < first[24_000:].std() < 0.4


def test_inpainting_keeps_the_known_frames_and_hears_them(starter):
    model, clip, vae = starter
    texts = CaptionEncode.execute(clip, "A piano plays.").args
    guider = APGGuider.execute(model, *texts)[0]
    low, high = (audio_of(tone(hertz, 2, 44_100), 44_100) for hertz in (262, 660))
    latents = [InpaintSoundLatent.execute(audio, vae, "0.5-1", 0.75)[0] for audio in (low, high)]
    made = latents[0]["noise_mask"][0, 0].bool()
    assert made.nonzero()[:, 0].tolist() == [*range(10, 22), *range(43, 60)]

    heard, network = [], model.model.diffusion_model
    hook = network.register_forward_pre_hook(lambda *call: heard.append(call[2]), with_kwargs=True)
    results = [sample(guider, latent) for latent in latents]
    hook.remove()
    passes = heard[0]["transformer_options"]["cond_or_uncond"]
    assert torch.equal(heard[0]["reference"][passes.index(0)], latents[0]["samples"][0] * ~made)
    assert not heard[0]["reference"][passes.index(1)].any()
    assert_close(results[0]["samples"][..., ~made], latents[0]["samples"][..., ~made])
    assert not torch.equal(results[0]["samples"][..., made], results[1]["samples"][..., made])

    whole = SpliceSound.execute(low, VAEDecodeAudio.execute(vae, results[0])[0], results[0])[0]
    assert (whole["waveform"].shape, whole["sample_rate"]) == ((1, 1, 121_275), 44_100)
    changed = (whole["waveform"][0, 0, :88_200] != low["waveform"][0, 0]).nonzero()[:, 0] // 2048
    assert changed.unique().tolist() == [*range(10, 22), 43]


@pytest.mark.parametrize(
    ("windows", "message"),
    [("", "Nothing would change"), ("3-4", "starts after"), ("soon", "windows")],
)
def test_inpainting_refuses_windows_that_make_no_sense(starter, windows, message):
    with pytest.raises(StemweaveError, match=message):
        InpaintSoundLatent.execute(audio_of(tone(440, 1), 22_050), starter[2], windows)


def test_only_the_surroundings_of_a_change_to_a_long_recording_are_sampled(starter):
    vae, long = starter[2], audio_of(random(2, 60 * 8000) / 10, 8000)
    output = InpaintSoundLatent.execute(long, vae, "0:30-0:31", context=1)
    assert output.ui["text"] == ["The model hears 28.9 s to 32.0 s. Caption that part."]
    whole = SpliceSound.execute(long, VAEDecodeAudio.execute(vae, output[0])[0], output[0])[0]
    changed = (whole["waveform"] != long["waveform"]).nonzero()[:, 2] / 8000
    assert [float(changed.min()), float(changed.max())] == pytest.approx([30, 31], abs=0.047)


def test_the_routing_plot_samples_as_the_stock_sampler_does(starter):
    model, clip, vae = starter
    texts, latent = CaptionEncode.execute(clip, PROSE).args, empty(model, clips=2)
    run = EULER, SoundSigmas.execute(4)[0], latent, vae
    guider, noise = APGGuider.execute(model, *texts)[0], RandomNoise.execute(1)[0]
    output, images, text = RoutingPlot.execute(noise, guider, *run).args
    assert torch.equal(output["samples"], sample(guider, latent)["samples"])
    assert (len(images), images.shape[-1]) == (2, 3)
    assert not torch.equal(*images)
    figures = json.loads(text)
    assert sum(figures["expert_shares"]) == pytest.approx(1)
    assert list(figures["expert_shares_by_third"]) == ["early", "middle", "late"]

    # In a single step, the conditional pass routes alike with or without the other.
    run = EULER, SoundSigmas.execute(1)[0], latent, vae
    guided, alone = (
        json.loads(RoutingPlot.execute(noise, each, *run)[2])["expert_shares_by_block"]
        for each in (guider, BasicGuider.execute(model, texts[0])[0])
    )
    assert guided == alone
