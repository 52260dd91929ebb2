"""The codec's own signal processing, against torchaudio's."""

import torch
from torch.testing import assert_close
from torchaudio.functional import griffinlim, melscale_fbanks

from stemweave.core.sonicweave.spectra import griffin_lim, mel_bank, stft
from stemweave.tests.sonicweave.parts import random


def test_the_mel_bank_is_slaneys():
    assert_close(
        mel_bank(1024, 128, 22_050),
        melscale_fbanks(513, 0, 11_025, 128, 22_050, "slaney", "slaney"),
    )


def test_griffin_lim_finds_the_same_sound():
    magnitudes = stft(random(8192), 1024, 256, "constant").abs()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        theirs = griffinlim(
            magnitudes, torch.hann_window(1024), 1024, 256, 1024, 1, 32, 0.9, 8192, True
        )
    assert (griffin_lim(magnitudes, 1024, 256, 8192) - theirs).norm() < 1e-3 * theirs.norm()
