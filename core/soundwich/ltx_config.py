"""The settings of LTX-2.5's transformer, at its real size unless told otherwise."""

from typing import Any

BLOCKS = 48


def config_of(
    blocks: int = BLOCKS,
    heads: int = 32,
    video_head: int = 128,
    audio_head: int = 64,
    connector_layers: int = 8,
) -> dict[str, Any]:
    return {
        "num_layers": blocks,
        "num_attention_heads": heads,
        "attention_head_dim": video_head,
        "cross_attention_dim": heads * video_head,
        "audio_num_attention_heads": heads,
        "audio_attention_head_dim": audio_head,
        "audio_cross_attention_dim": heads * audio_head,
        "connector_num_layers": connector_layers,
        "connector_num_attention_heads": heads,
        "connector_attention_head_dim": video_head,
        "audio_connector_num_attention_heads": heads,
        "audio_connector_attention_head_dim": audio_head,
        "apply_gated_attention": True,
        "connector_apply_gated_attention": True,
        "cross_attention_adaln": True,
        "caption_proj_before_connector": True,
        "caption_projection_first_linear": False,
        "use_middle_indices_grid": True,
        "causal_temporal_positioning": True,
        "rope_type": "split",
        "frequencies_precision": "float64",
        "timestep_scale_multiplier": 1000,
        "av_ca_timestep_scale_multiplier": 1000,
        "ff_bias": False,
        "use_keyframes_abs_pos_embedding": True,
    }
