"""A picture codec for lanterns, on LTX's video grid, where a token is 8 frames of 32 × 32 pixels.

The encoder is fixed. Like a television signal, it keeps colour apart from brightness:

    tint    the hue of whatever is vivid, however bright    4 × 4 places, once      48 channels
    light   the brightest primary                           2 × 2 places, 8 frames  32 channels
    sky     the darkest value of each primary               once                     3 channels

The tint has the highest gain. So the noise that starts Scene Integration leaves the layout as Stem
Formation drew it, and lets the glow be drawn again. A small network paints the frames back.
"""

import torch
import torch.nn.functional as F
from einops import rearrange, reduce
from torch import Tensor, nn

from ..scene.clip import FRAMES_PER_LATENT, PIXELS_PER_LATENT
from ..soundwich.plan import VIDEO_CHANNELS

POOL = 4  # pixels on a side of a coarse pixel, which is all that the encoder reads
_TINT_CELL, _LIGHT_CELL = 8, 16  # pixels on a side
_TINTS, _LIGHTS = PIXELS_PER_LATENT // _TINT_CELL, PIXELS_PER_LATENT // _LIGHT_CELL
_CHANNELS = (3 * _TINTS**2, FRAMES_PER_LATENT * _LIGHTS**2, 3)
LIGHT = slice(_CHANNELS[0], sum(_CHANNELS[:2]))
USED_CHANNELS = sum(_CHANNELS)  # of 128. The model neither reads nor writes the others.
_TINT_GAIN, _LIGHT_GAIN, _SKY_GAIN = 10, 6, 40
_DULL, _VIVID = 0.17, 0.34  # chroma at which a tint begins, and is full
_MEAN_LIGHT, _MEAN_SKY, _BRIGHTEST_SKY = 0.12, 0.06, 0.16
_WIDTH, _LAYERS = 64, 4
_FRAMES_AT_ONCE = 16


def encode_coarse(coarse: Tensor) -> Tensor:
    """(B, 8k+1, 3, H/4, W/4) to (B, 128, k+1, H/32, W/32). The first frame has its own token."""
    lead = coarse[:, :1].expand(-1, FRAMES_PER_LATENT - 1, -1, -1, -1)
    frames = torch.cat([lead, coarse], dim=1).unflatten(1, (-1, FRAMES_PER_LATENT))
    darkest, brightest = frames.amin(dim=3, keepdim=True), frames.amax(dim=3, keepdim=True)
    chroma = brightest - darkest
    vividness = ((chroma - _DULL) / (_VIVID - _DULL)).clamp(0, 1)
    tint = ((frames - darkest) * (vividness / chroma.clamp(min=_DULL))).mean(dim=2)
    light = brightest[:, :, :, 0] - _MEAN_LIGHT
    side = PIXELS_PER_LATENT // POOL
    sky = reduce(frames.amin(dim=2), "b f c (h y) (w x) -> b f c h w", "min", y=side, x=side)
    parts = [
        _TINT_GAIN * F.pixel_unshuffle(_resized(tint, POOL / _TINT_CELL), _TINTS),
        _LIGHT_GAIN * F.pixel_unshuffle(_resized(light, POOL / _LIGHT_CELL), _LIGHTS),
        _SKY_GAIN * (sky.clamp(max=_BRIGHTEST_SKY) - _MEAN_SKY),
    ]
    latent = torch.cat(parts, dim=2).transpose(1, 2)
    return F.pad(latent, (0, 0, 0, 0, 0, 0, 0, VIDEO_CHANNELS - USED_CHANNELS))


def _resized(maps: Tensor, scale: float) -> Tensor:
    """Maps (B, frames, channels, height, width)."""
    planes = maps.flatten(0, 1)
    planes = F.interpolate(planes, scale_factor=scale, mode="bilinear", antialias=scale < 1)
    return planes.unflatten(0, maps.shape[:2])


def unfolded(latent: Tensor) -> Tensor:
    """(B, 128, k+1, h, w) as each frame's tint, light and sky: (B, 8k+1, 7, 4h, 4w)."""
    tint, light, sky = latent[:, :USED_CHANNELS].transpose(1, 2).split(_CHANNELS, dim=2)
    tint = F.pixel_shuffle(tint / _TINT_GAIN, _TINTS)
    sky = _resized(sky / _SKY_GAIN + _MEAN_SKY, _TINTS)
    slow = rearrange(torch.cat([tint, sky], dim=2), "b f c y x -> b c f y x")
    slow = F.interpolate(slow, scale_factor=(FRAMES_PER_LATENT, 1, 1), mode="trilinear")
    light = F.pixel_shuffle(light / _LIGHT_GAIN + _MEAN_LIGHT, _LIGHTS)
    light = rearrange(_resized(light, _TINTS / _LIGHTS), "b f t y x -> b (f t) 1 y x")
    return torch.cat([slow.transpose(1, 2), light], dim=2)[:, FRAMES_PER_LATENT - 1 :]


class PictureCodec(nn.Module):
    """Frames are (8k+1, 3, H, W), from 0 to 1. A latent is (128, k+1, H/32, W/32)."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(10, _WIDTH, 3, padding=1, padding_mode="replicate")
        self.layers = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1) for _ in range(_LAYERS))
        self.last = nn.Conv2d(_WIDTH, 3 * _TINT_CELL**2, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """Paint frames from their `unfolded` maps, by sub-pixel convolution (Shi et al., 2016)."""
        tint, sky, light = maps.split([3, 3, 1], dim=1)
        h = self.first(2 * torch.cat([tint, 4 * sky, light, tint * light], dim=1))
        for layer in self.layers:
            h = h + layer(F.gelu(h))
        detail = F.pixel_shuffle(self.last(F.gelu(h)), _TINT_CELL)
        rough = F.interpolate(sky + tint * light, scale_factor=_TINT_CELL, mode="bilinear")
        return rough + detail / 4

    def encode(self, frames: Tensor) -> Tensor:
        return encode_coarse(F.avg_pool2d(frames, POOL)[None])[0]

    def decode(self, latent: Tensor) -> Tensor:
        maps = unfolded(latent[None])[0]
        return torch.cat([self(part) for part in maps.split(_FRAMES_AT_ONCE)]).clamp(0, 1)

    def upscale(self, latent: Tensor) -> Tensor:
        """The latent of the same picture at twice the size."""
        return encode_coarse(F.avg_pool2d(self.decode(latent), POOL // 2)[None])[0]
