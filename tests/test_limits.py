"""What is within the stated limits is read. What is past them is refused, at little cost."""

import json
import subprocess
import sys

import pytest
from scipy.io import wavfile

from stemweave.core.errors import StemweaveError
from stemweave.core.scene.reading import scene_from_data
from stemweave.core.stems.audio import read_audio
from stemweave.tests.host import posix_only
from stemweave.tests.sonicweave.parts import tone

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from stemweave.cli.main import main
sys.exit(main())
"""


def scene(sources=1, **fields):
    return json.dumps(
        {"sources": [{"name": f"{n}", "prompt": "x"} | fields for n in range(sources)]}
    )


def doubling(form):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {form % (n, n)}\n" for n in range(90))


PAST = {
    "sources": (scene(40_000), "at most 64 items"),
    "windows": (scene(windows=[[0, 1]] * 200_000), "at most 1000 items"),
    "typed windows": (scene(windows="0-1," * 400_000), "at most 1000 items"),
    "points": (scene(points=[{"x": 0, "y": 0}] * 90_000), "at most 1000 items"),
    "faults": (scene(64, windows=[[2, 1]] * 1000), "and 63,980 more"),
    "length": ('{"seconds": 1e9, ' + scene()[1:], "from 1 to 15,000 frames"),
    "size": (" " * 2**26 + scene(), "longer than 2,000,000 characters"),
    "a long name": (json.dumps({"x" * 1_000_000: 1}), "unknown field"),
    "nested JSON": ('{"a":' * 40 + "1" + "}" * 40, "nested too deeply"),
    "deeply nested JSON": ('{"a":' + "[" * 1_000_000, "nested too deeply"),
    "deeply nested YAML": ("a: " + "[" * 1_000_000, "nested too deeply"),
    "long YAML": ("a:\n" + "- 1\n" * 490_000, "more than 200,000 values"),
    "aliases": (doubling("[*a%d, *a%d]"), "more than 200,000 values"),
    "merges": (doubling("{<<: [*a%d, *a%d]}"), "more than 200,000 values"),
    "a repeated text": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 10**4}]", "2,000,000 characters"),
}


@posix_only
@pytest.mark.parametrize("name", PAST)
def test_past_a_limit_the_refusal_is_short_and_needs_little_memory_or_work(tmp_path, name):
    text, message = PAST[name]
    (tmp_path / "scene").write_text(text)
    command = [sys.executable, "-c", CAPPED, "check", tmp_path / "scene"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr[-300:]
    assert message in result.stderr
    assert len(result.stderr) < 4000


def test_a_scene_at_all_its_limits_is_read():
    windows = [[n / 2, n / 2 + 0.25] for n in range(1000)]
    largest = scene_from_data(json.loads(scene(64, windows=windows)) | {"seconds": 600})
    assert (len(largest.sources), len(largest.sources[63].windows)) == (64, 1000)
    assert largest.clip.frames == 15_000


def test_audio_is_refused_once_it_passes_its_limit(tmp_path):
    wavfile.write(tmp_path / "long.wav", 100, tone(10, 120 * 60 + 1, 100))
    assert read_audio(tmp_path / "long.wav", 100, seconds=60).shape[1] < 120 * 100
    with pytest.raises(StemweaveError, match="longer than 120 minutes"):
        read_audio(tmp_path / "long.wav", 100)
