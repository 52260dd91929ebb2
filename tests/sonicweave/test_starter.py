"""The starter's weights, its corpus and its page agree."""

import random
import re

import pytest

from stemweave.core.sonicweave.checkpoint import load_checkpoint
from stemweave.core.sonicweave.prose import to_caption
from stemweave.core.sonicweave.training.settings import PRESETS
from stemweave.core.sonicweave.vocabulary import notices
from stemweave.starter import WEIGHTS, clips, lines
from stemweave.starter.sounds import SOUNDS
from stemweave.tests.host import ROOT
from stemweave.tests.sonicweave.parts import spoken_words


@pytest.fixture(scope="module")
def checkpoint():
    return load_checkpoint(WEIGHTS)


def test_it_is_small_and_built_by_its_preset(checkpoint):
    assert WEIGHTS.stat().st_size < 20e6
    assert checkpoint.config.model_dump() == PRESETS["starter"].model.model_dump()


def test_it_knows_what_its_corpus_and_its_page_say(checkpoint):
    words, page = checkpoint.encoders.words, (ROOT / "docs/starter.md").read_text("utf-8")
    listed = re.search(r"```text\n(.*?)```", page, re.DOTALL)[1].split()
    assert listed == spoken_words(words) == sorted(word.lower() for word in lines.WORDS)
    for kind, sound in SOUNDS.items():
        assert kind in page
        assert notices(to_caption(", ".join([*sound.names, *sound.verbs])), words.vocabulary) == []


def test_the_text_encoder_still_gives_what_the_weights_were_trained_on(checkpoint):
    text = checkpoint.encoders.words.encode(to_caption('She says "Go home" as bells are ringing.'))
    assert text.places.tolist() == pytest.approx([0] * 5 + [3.27, 7.99, 13.94])
    assert text.states.sum(dim=1).tolist() == [-4, 2, -6, 18, 26, 12, -18, 0]


def test_the_benchmarks_lines_are_never_the_corpuss():
    rng = random.Random(0)
    trained, held_out = (
        {lines.line(rng, grammatical=n % 2, held_out=side) for n in range(3000)}
        for side in (False, True)
    )
    assert not trained & held_out


@pytest.mark.parametrize("kind", SOUNDS)
def test_each_sound_of_the_corpus_repeats_from_its_seed_and_does_not_clip(kind):
    def clip():
        rng = random.Random(1)
        return clips.mixed(rng, [clips.sound_layer(rng, kind, 0.8)], 0.8)[0]

    assert (clip() == clip()).all()
    assert 0.02 < abs(clip()).max() < 1
