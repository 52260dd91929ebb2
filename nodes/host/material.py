"""The user's own material in a LATENT: frozen for the model, and carried along for delivery."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

from ...core.documents import faults_in
from ...core.errors import StemweaveError
from ...core.scene.scene import Scene
from ...core.soundwich.plan import AUDIO_CHANNELS
from ...core.stems.audio import read_audio
from ...core.stems.channels import RATE, to_stereo
from ...core.stems.material import Material, as_heard, placed
from . import folders
from .values import (
    Audio,
    Latent,
    audio_rate,
    noise_masks,
    pair,
    scene_audio,
    waveforms,
)

MATERIAL = "stemweave_material"  # stock nodes copy a latent's other keys
_ENCODER_RATE = 44_100  # what ComfyUI's wrapper takes a waveform to be


def material_of(latent: Latent) -> Material:
    return latent.get(MATERIAL) or Material()


def read_recordings(scene: Scene, given: Mapping[str, Audio]) -> Material:
    """Each source's recording, from an AUDIO input or else from its file."""
    tracks, warnings = {}, []
    seconds = scene.clip.seconds + 1  # enough to tell that one is cut off
    for source in scene.sources:
        with faults_in(f"source {source.name!r}, recording"):
            if audio := given.get(source.name):
                rate = audio["sample_rate"]
                sound = to_stereo(waveforms(audio)[0, :, : math.ceil(seconds * rate)], rate)
            elif source.recording:
                with faults_in(source.recording):
                    sound = read_audio(folders.in_input(source.recording), RATE, seconds)
            else:
                continue
            tracks[source.name], notes = placed(sound, source, scene)
            warnings += notes
    return Material(tracks, warnings=tuple(warnings))


def with_recordings(
    latent: Latent, scene: Scene, vae: Any, material: Material, room_tone: bool
) -> Latent:
    if not material.recordings:
        return latent
    if vae is None:
        raise StemweaveError("The scene has a recording. Connect audio_vae, which encodes it.")
    audio_rate(vae)
    video, audio = (part.clone() for part in latent["samples"].unbind())
    rate, hop, tokens = _ENCODER_RATE, vae.spacial_compression_encode(), audio.shape[2]
    for name, track in material.recordings.items():
        # Long enough, and in whole blocks: the host would trim both ends, and so shift it.
        size = -(-(scene.clip.padded().samples(rate) + rate // 10) // hop) * hop
        whole = F.pad(track, (0, round(size * RATE / rate) - track.shape[1]))
        heard = to_stereo(as_heard(whole, room_tone), RATE, rate)
        lane = vae.encode(F.pad(heard, (0, size - heard.shape[1])).T[None])[:, :, :tokens]
        audio.narrow(1, scene.names.index(name) * AUDIO_CHANNELS, AUDIO_CHANNELS).copy_(lane)
    merged = replace(material, footage=material_of(latent).footage)
    return frozen(
        latent | {"samples": pair(video, audio), MATERIAL: merged}, scene, material.recordings
    )


def frozen(latent: Latent, scene: Scene, stems: Collection[str], picture: bool = False) -> Latent:
    """With those stems, and the picture if asked, held as they are, beside what already is."""
    samples = latent["samples"]
    if not samples.is_nested:
        raise StemweaveError("The latent needs video and audio together. Use Concat AV Latent.")
    video, audio = samples.unbind()[0], scene_audio(samples, scene, len(scene.sources))
    # The stock guide nodes take a video's mask only with one channel.
    video_mask, audio_mask = torch.ones_like(video[:, :1, :, :1, :1]), torch.ones_like(audio)
    if (given := latent.get("noise_mask")) is not None:
        video_mask = given.unbind()[0] if given.is_nested else given
        audio_mask = noise_masks(given, video, audio)[1].clone()
    for name in stems:
        first = scene.names.index(scene.source(name).name) * AUDIO_CHANNELS
        audio_mask[:, first : first + AUDIO_CHANNELS] = 0
    return latent | {"noise_mask": pair(video_mask * (not picture), audio_mask)}
