"""Tiny models with random weights, saved so that ComfyUI's stock loaders take them for LTX-2.5."""

import json

import comfy.ops
import torch
from comfy.ldm.lightricks.av_model import LTXAVModel
from comfy.ldm.lightricks.latent_upsampler import LatentUpsampler
from comfy.ldm.lightricks.vae.audio_vae import AudioVAE
from comfy.ldm.lightricks.vae.causal_video_autoencoder import VideoVAE
from safetensors.torch import save_file

from stemweave.core.soundwich.ltx_config import config_of
from stemweave.nodes.host.quantising import as_int8
from stemweave.tests.host import host_runs_ltx_25

PREFIX = "model.diffusion_model."
DEV = "ltx-2.5-22b-dev-transformer-comfy-int8-convrot.safetensors"
DISTILLED = "ltx-2.5-22b-distilled-transformer-comfy-int8-convrot.safetensors"
VIDEO_VAE = "ltx-2.5-video-vae-bf16.safetensors"
AUDIO_VAE = "ltx-2.5-audio-vae-bf16.safetensors"
UPSCALER = "ltx-2.5-latent-spatial-upscaler-x2-bf16-1.0.safetensors"
GROUP = 16  # of the INT8 rotation


def randomised(module, seed):
    generator, tensors = torch.Generator().manual_seed(seed), {}
    for name, empty in module.state_dict().items():
        noise = torch.randn(empty.shape, generator=generator)
        if name.endswith(".filter"):  # the vocoder's fixed low-pass filters
            tensors[name] = empty.clone()
        elif name.endswith("mel_basis"):
            tensors[name] = noise.abs() / empty.shape[1]
        elif name.endswith("std-of-means") or (name.endswith("weight") and empty.ndim == 1):
            tensors[name] = 1 + 0.1 * noise
        else:
            tensors[name] = noise * (empty[0].numel() ** -0.5 if empty.ndim > 1 else 0.05)
    return tensors


def save(tensors, config, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({k: v.contiguous() for k, v in tensors.items()}, path, {"config": json.dumps(config)})
    return path


def transformer(path, seed, int8=True, ltx_25=None, **changes):
    """Unless told otherwise, it has LTX-2.5's two novelties only where the host runs them."""
    config = config_of(blocks=2, heads=2, video_head=32, audio_head=16, connector_layers=1)
    if not (host_runs_ltx_25() if ltx_25 is None else ltx_25):
        del config["ff_bias"], config["use_keyframes_abs_pos_embedding"]
    config |= changes
    tensors = randomised(LTXAVModel(**config, operations=comfy.ops.disable_weight_init), seed)
    if config.get("ff_bias") is False:  # an old host builds these all the same
        tensors = {
            name: value
            for name, value in tensors.items()
            if not (name.startswith("transformer_blocks") and ".ff." in name and "bias" in name)
        }
    tensors = as_int8(tensors, GROUP) if int8 else tensors
    return save({PREFIX + k: v for k, v in tensors.items()}, {"transformer": config}, path)


def video_vae(path):
    squeeze = [["compress_all", {}]] * 3
    config = {
        "dims": 3,
        "latent_channels": 128,
        "patch_size": 4,
        "norm_layer": "pixel_norm",
        "latent_log_var": "uniform",
        "spatial_padding_mode": "zeros",
        "encoder_base_channels": 8,
        "decoder_base_channels": 8,
        "encoder_blocks": squeeze,
        "decoder_blocks": [*squeeze, ["res_x", {"num_layers": 1}]],
    }
    return save(randomised(VideoVAE(config=config), 3), {"vae": config}, path)


def audio_vae(path):
    def vocoder(rates):
        return {
            "resblock": "AMP1",
            "activation": "snakebeta",
            "upsample_initial_channel": 16,
            "upsample_rates": rates,
            "upsample_kernel_sizes": [2 * rate for rate in rates],
            "resblock_kernel_sizes": [3],
            "resblock_dilation_sizes": [[1, 3, 5]],
        }

    autoencoder = {
        "ch": 8,
        "ch_mult": [1, 1, 1],
        "num_res_blocks": 1,
        "attn_resolutions": [],
        "mid_block_add_attention": False,
        "in_channels": 2,
        "out_ch": 2,
        "z_channels": 8,
        "mel_bins": 64,
        "resolution": 256,
        "norm_type": "pixel",
        "causality_axis": "height",
    }
    extension = {"input_sampling_rate": 16000, "output_sampling_rate": 48000, "hop_length": 80}
    config = {
        "audio_vae": {"model": {"params": {"ddconfig": autoencoder}}},
        "vocoder": {
            "vocoder": vocoder([10, 4, 4]),
            "bwe": vocoder([10, 6, 4]) | extension | {"n_fft": 128, "num_mels": 64},
        },
    }
    tensors = randomised(AudioVAE({"config": config}), 4)
    for name in tensors:
        if name.endswith("conv_post.weight"):  # or the noise would be clipped flat
            tensors[name] *= 0.1
    return save(
        {k.replace("autoencoder.", "audio_vae."): v for k, v in tensors.items()}, config, path
    )


def upscaler(path):
    config = {"in_channels": 128, "mid_channels": 32, "dims": 3, "num_blocks_per_stage": 1}
    model = LatentUpsampler.from_config(config, comfy.ops.disable_weight_init)
    return save(randomised(model, 5), config, path)


def write_all(models):
    transformer(models / "diffusion_models" / DEV, seed=1)
    transformer(models / "diffusion_models" / DISTILLED, seed=2)
    video_vae(models / "vae" / VIDEO_VAE)
    audio_vae(models / "vae" / AUDIO_VAE)
    upscaler(models / "latent_upscale_models" / UPSCALER)
