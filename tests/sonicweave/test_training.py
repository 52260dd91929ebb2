"""`stemweave train`, from files on disk to a checkpoint that ComfyUI samples."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import folder_paths
import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.io import wavfile
from torch.testing import assert_close

from stemweave.benchmarks.sound_parts import stable_audio_vae, t5_xxl
from stemweave.cli.main import main
from stemweave.core.errors import StemweaveError
from stemweave.core.sonicweave.checkpoint import load_checkpoint
from stemweave.core.sonicweave.training.prepared import Prepared
from stemweave.core.sonicweave.training.sources import read_sources
from stemweave.nodes.captions import CaptionEncode
from stemweave.nodes.host import folders
from stemweave.nodes.sound import APGGuider, CPEMoEDiTLoader
from stemweave.nodes.sound_latents import EmptySoundLatent
from stemweave.nodes.training import PrepareTrainingData
from stemweave.starter import WEIGHTS
from stemweave.tests.sonicweave.parts import SIZES, sample, spoken_words, tone, write_corpus

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus")


def arguments(data, out, *more, **settings):
    config = out.with_suffix(".json")
    sizes = {} if "--from" in more else {"model": SIZES | settings.pop("model", {})}
    config.write_text(json.dumps(sizes | {"steps": 4, "batch_size": 4, "ema_after": 2} | settings))
    return ["train", str(data), "--out", str(out), "--config", str(config), *more]


def train(*given, **settings):
    with torch.inference_mode(False), torch.enable_grad():
        return main(arguments(*given, **settings))


def state_of(out):
    return safetensors.torch.load_file(out / "training.state")


def test_a_folder_becomes_a_model_that_learns_and_that_comfyui_samples(corpus, checkpoints, capsys):
    out = checkpoints / "tones"
    assert (
        train(corpus, out, steps=60, learning_rate=0.02, sample_every=40, samples=["A bell"]) == 0
    )
    assert capsys.readouterr().out == f"{out / 'model.safetensors'}\n"
    table = np.genfromtxt(out / "losses.csv", delimiter=",", names=True)
    assert table["flow"][-10:].mean() < 0.7 * table["flow"][:5].mean()
    assert table["total"] == pytest.approx(
        table["flow"] + 0.1 * table["contrastive"] + 0.05 * table["balance"], rel=1e-4
    )
    assert (out / "losses.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(wav.parent.name for wav in out.glob("samples/*/1.wav")) == [
        "step_0000040",
        "step_0000060",
    ]

    name = str(Path("tones/model.safetensors"))
    assert [file for file in folders.checkpoint_files() if "tones" in file] == [name]
    model, clip, vae = CPEMoEDiTLoader.execute(name).args
    guider = APGGuider.execute(model, *CaptionEncode.execute(clip, "A bell rings").args)[0]
    assert vae.decode(sample(guider, EmptySoundLatent.execute(model, 0.5)[0])["samples"]).std() > 0


def test_the_checkpoint_is_the_average_of_the_weights(corpus, tmp_path):
    assert train(corpus, tmp_path / "a", steps=2, warmup=1, ema_decay=0.75) == 0
    before = state_of(tmp_path / "a")
    assert torch.equal(before["average.out.weight"], before["model.out.weight"])
    assert train(corpus, tmp_path / "a", steps=3, warmup=1, ema_decay=0.75) == 0
    expected = (
        0.75 * before["model.out.weight"] + 0.25 * state_of(tmp_path / "a")["model.out.weight"]
    )
    assert_close(
        load_checkpoint(tmp_path / "a/model.safetensors").weights["out.weight"], expected.half()
    )


def test_a_killed_run_resumes_to_exactly_the_same_state(corpus, tmp_path):
    def command(name):
        given = arguments(corpus, tmp_path / name, steps=60, save_every=7, accumulate=2)
        return [sys.executable, "-P", "-m", "stemweave.cli", *given]

    subprocess.run(command("whole"), env=ONE_THREAD, check=True)
    with subprocess.Popen(command("killed"), env=ONE_THREAD) as process:
        while not (tmp_path / "killed/losses.csv").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert 0 < len(state_of(tmp_path / "killed")["history"]) < 60
    subprocess.run(command("killed"), env=ONE_THREAD, check=True)
    assert_close(state_of(tmp_path / "killed"), state_of(tmp_path / "whole"), rtol=0, atol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_train_as_one_does_in_two_parts(corpus, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = ["torchrun", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    given = arguments(corpus, tmp_path / "two", optimizer="adamw", workers=1)
    variables = ONE_THREAD | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(
        [*launch, "-m", "stemweave.cli", *given], env=variables, cwd=tmp_path, check=True
    )
    assert train(corpus, tmp_path / "one", optimizer="adamw", accumulate=2) == 0
    two, one = state_of(tmp_path / "two"), state_of(tmp_path / "one")
    assert_close(two["history"], one["history"], rtol=1e-4, atol=1e-4)
    assert_close(two["model.out.weight"], one["model.out.weight"], rtol=1e-3, atol=1e-4)


def test_the_papers_precision_and_the_controls_train(corpus, tmp_path):
    for name, model in enumerate([{"routed_blocks": 0}, {"router": "token"}, {"fixed_gate": 0.5}]):
        out = tmp_path / str(name)
        assert train(corpus, out, steps=2, model=model, precision="bfloat16") == 0
        assert load_checkpoint(out / "model.safetensors").config.given().items() >= model.items()


def test_fine_tuning_starts_from_the_checkpoint_and_adds_its_new_words(corpus, tmp_path):
    (corpus / "0.txt").write_text('A man says "one zebra"')
    assert train(corpus, tmp_path / "tuned", "--from", "starter", steps=1, samples=["rain"]) == 0
    old, new = load_checkpoint(WEIGHTS), load_checkpoint(tmp_path / "tuned/model.safetensors")
    assert spoken_words(new.encoders.words) == sorted([*spoken_words(old.encoders.words), "zebra"])
    assert torch.equal(new.encoders.codec.basis, old.encoders.codec.basis)
    assert new.framing == old.framing
    assert 0 < (new.weights["out.weight"] - old.weights["out.weight"]).abs().max() < 2e-3


def test_another_run_or_a_checkpoint_is_never_overwritten(corpus, tmp_path, capsys):
    out = tmp_path / "run"
    assert train(corpus, out) == 0
    kept = (out / "model.safetensors").read_bytes()
    assert train(corpus, out, batch_size=2) == 2
    assert "differs in: batch_size" in capsys.readouterr().err
    (corpus / "0.txt").write_text("Thunder")
    assert train(corpus, out) == 2
    assert "differs in: data" in capsys.readouterr().err
    (out / "training.state").unlink()
    assert train(corpus, out) == 2
    assert (out / "model.safetensors").read_bytes() == kept


def test_a_run_inside_its_data_does_not_train_on_its_own_samples(corpus):
    assert train(corpus, corpus / "run", steps=1) == train(corpus, corpus / "run", steps=2) == 0
    assert len(Prepared.read(corpus / "run/cache").index.examples) == 6


def test_ordinary_files_are_used_and_unusable_ones_are_named(corpus, tmp_path, capsys):
    wavfile.write(corpus / "Stereo é.WAV", 48_000, np.tile(tone(440, 1, 48_000), (2, 1)).T)
    (corpus / "Stereo é.TXT").write_bytes(b"\xef\xbb\xbfA bell\r\nrings\r\n")
    for name, caption in [("long", "Rain"), ("speech", '"one two"'), ("blank", " ")]:
        wavfile.write(corpus / f"{name}.wav", 8000, tone(440, 5, 8000))
        (corpus / f"{name}.txt").write_text(caption)
    (corpus / "1.wav").write_bytes(b"RIFF but no more")
    (corpus / "2.txt").unlink()
    (corpus / "3.txt").write_bytes("雨".encode("utf-16"))
    (corpus / "._4.wav").write_bytes(b"a resource fork")
    assert train(corpus, tmp_path / "run", max_frames=43) == 0
    skipped = [line for line in capsys.readouterr().err.splitlines() if "Skipped" in line]
    reasons = {
        "1": "as audio",
        "2": "no caption",
        "3": "UTF-8",
        "blank": "empty",
        "speech": "longer",
    }
    assert len(skipped) == len(reasons)
    assert all(any(f"{n}.wav" in s and why in s for s in skipped) for n, why in reasons.items())
    examples = Prepared.read(tmp_path / "run/cache").index.examples
    assert [(e.frames, round(e.start)) for e in examples if "Rain" in e.caption] == [
        (43, 0),
        (43, 2),
        (22, 4),
    ]
    assert [e.frames for e in examples if e.caption.startswith("A bell rings")] == [18, 22]


def test_a_manifest_as_people_write_it(tmp_path):
    rows = [
        {"audio": "voices\\a b.wav", "caption": "Rain", "start": "1:30", "speaker": 7},
        {"audio": "b.flac", "caption": {"speech": "你好"}},
        {"audio": "c.wav"},
    ]
    lines = [*(json.dumps(row, ensure_ascii=False) for row in rows), "", "{oops"]
    (tmp_path / "list.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    said = []
    first, second = read_sources(tmp_path / "list.jsonl", said.append)
    assert (first.audio, first.start) == (tmp_path / "voices/a b.wav", 90)
    assert (second.caption.lang, second.caption.type) == ("zh", "speech")
    assert [line.split(":")[0] for line in said] == [
        f"Skipped list.jsonl, line {n}" for n in (3, 5)
    ]


def test_only_what_changed_is_encoded_again(corpus, tmp_path):
    def entries():
        assert train(corpus, tmp_path / "run", steps=1) == 0
        return {file: file.stat().st_mtime_ns for file in tmp_path.glob("run/cache/*/*")}

    before = entries()
    assert len(before) == 6 + 3
    damaged = min(before)
    damaged.write_bytes(b"cut")
    os.utime(corpus / "0.wav", (1, 1))
    after = entries()
    assert len([file for file in after if after[file] != before.get(file)]) == 2


def test_training_on_what_comfyuis_own_encoders_prepared(tmp_path, checkpoints):
    clip, vae = t5_xxl(d_model=24, d_ff=16, d_kv=6, num_heads=4), stable_audio_vae()
    data = write_corpus(Path(folder_paths.get_input_directory(), "my sounds"), clips=2)
    said = PrepareTrainingData.execute(clip, vae, "my sounds", "mine").ui["text"]
    folder = folders.output(folders.TRAINING) / "mine"
    assert said == [f"Prepared 2 clips. Give `stemweave train` this: {folder}"]
    assert [example.frames for example in Prepared.read(folder).index.examples] == [9, 11]
    assert train(folder, checkpoints / "theirs", steps=2) == 0
    assert list(checkpoints.glob("theirs/samples/*/1.latent"))

    model = CPEMoEDiTLoader.execute(str(Path("theirs/model.safetensors")))[0]
    guider = APGGuider.execute(model, *CaptionEncode.execute(clip, "A bell").args)[0]
    latent = sample(guider, EmptySoundLatent.execute(model, 0.1)[0])["samples"]
    assert vae.decode(latent).shape == (1, 3 * 2048, 2)

    (data / "list.jsonl").write_text(json.dumps({"audio": str(tmp_path / "x.wav"), "caption": "x"}))
    for outside in ("../output", str(tmp_path), "my sounds/list.jsonl"):
        with pytest.raises(StemweaveError, match="outside ComfyUI's input folder"):
            PrepareTrainingData.execute(clip, vae, outside)
