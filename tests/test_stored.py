"""What a release saved opens, whole, in every later one. What a later one saved is refused."""

import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from stemweave.core.errors import StemweaveError
from stemweave.core.scene.reading import read_scene, scene_from_data
from stemweave.core.sonicweave.checkpoint import load_checkpoint
from stemweave.core.sonicweave.dit import Conditions
from stemweave.core.sonicweave.prose import to_caption
from stemweave.core.soundwich.carrier_files import load_carriers
from stemweave.core.soundwich.takes import load_take
from stemweave.core.stems.manifest import read_manifest
from stemweave.tests.stored import STORED

READERS = {"take": load_take, "carriers": load_carriers, "checkpoint": load_checkpoint}


def stored(name):
    return json.loads((STORED / name).read_text("utf-8"))


def holds(now, then):
    """Fields may be added. None may be lost or changed."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_a_scene_keeps_every_field():
    assert holds(read_scene(STORED / "scene.json").resolved(), stored("scene.json"))


def test_a_manifest_keeps_every_field_and_its_scene_opens():
    manifest = read_manifest(STORED / "manifest.json")
    assert holds(manifest, stored("manifest.json"))
    assert holds(scene_from_data(manifest["scene"]).resolved(), stored("scene.json"))


def test_a_take_keeps_its_scene_latents_masks_and_material():
    take, raw = load_take(STORED / "take.safetensors"), load_file(STORED / "take.safetensors")
    assert holds(take.scene.resolved(), stored("scene.json"))
    assert take.seeds == {"formation": 7, "integration": 7, "stem 雨": 9}
    footage = torch.tensor(list(take.material.footage), dtype=torch.uint8)
    found = [footage, *take.formation, *take.integration, take.masks["clerk"]]
    found.append(take.material.recordings["skipper"])
    assert len(found) == len(raw)
    assert all(map(torch.equal, found, (raw[name] for name in sorted(raw))))
    assert take.material.warnings == ("A warning.",)


def test_carriers_keep_their_vectors_and_their_weights_identity():
    carriers = load_carriers(STORED / "carriers.safetensors")
    raw = load_file(STORED / "carriers.safetensors")
    for number, carrier in enumerate([carriers.activation["dog"], carriers.quiet]):
        assert torch.equal(carrier.unit, raw[f"{number}.unit"])
        assert torch.equal(carrier.rms, raw[f"{number}.rms"])
        assert carrier.weights.digest == "0123abcd"


def test_a_checkpoint_predicts_and_encodes_what_it_did():
    checkpoint = load_checkpoint(STORED / "checkpoint.safetensors")
    then = load_file(STORED / "checkpoint_results.safetensors")
    text = checkpoint.encoders.words.encode(to_caption('A man says "hello" as bells ring.'))
    x = checkpoint.encoders.codec.encode(then["sound"])[None]
    real = torch.ones(1, len(text.states), dtype=torch.bool)
    given = Conditions(text.states[None], real, torch.zeros(1), text.places[None])
    velocity = checkpoint.model()(x, torch.tensor([0.5]), given).velocity
    torch.testing.assert_close(velocity, then["velocity"], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", READERS)
def test_a_newer_truncated_or_foreign_file_is_refused_by_name(tmp_path, kind):
    source, file = STORED / f"{kind}.safetensors", tmp_path / "mine.safetensors"
    with safe_open(source, "pt") as opened:
        save_file(load_file(source), file, opened.metadata() | {"version": "2"})
    whole, other = source.read_bytes(), STORED / f"{min(READERS.keys() - {kind})}.safetensors"
    for content, message in [
        (file.read_bytes(), "this is a version 2 .* Update Stemweave"),
        (other.read_bytes(), "this is not a"),
        *((whole[:size], "cannot be read") for size in (0, 7, 100, len(whole) - 1)),
        (b"<html>Not found</html>", "cannot be read"),
    ]:
        file.write_bytes(content)
        with pytest.raises(StemweaveError, match=rf"^mine\.safetensors: {message}"):
            READERS[kind](file)


@pytest.mark.parametrize(("name", "read"), [("scene", read_scene), ("manifest", read_manifest)])
def test_a_newer_document_is_refused(tmp_path, name, read):
    (tmp_path / "mine.json").write_text(json.dumps(stored(f"{name}.json") | {"version": 2}))
    with pytest.raises(StemweaveError, match=r"mine\.json: .* Update Stemweave"):
        read(tmp_path / "mine.json")


def sockets(node):
    """In order: a saved workflow holds widget values and links by position."""
    inputs = node.INPUT_TYPES()
    named = [
        [name, given[0]]
        for kind in ("required", "optional")
        for name, given in inputs.get(kind, {}).items()
    ]
    return {
        "inputs": named,
        "outputs": list(node.RETURN_TYPES),
        "required": list(inputs["required"]),
    }


def test_every_node_keeps_its_sockets_and_adds_only_optional_ones_after_them(nodes):
    for name, then in stored("nodes.json").items():
        now = sockets(nodes[name])
        assert now["required"] == then["required"], name
        for side in ("inputs", "outputs"):
            assert now[side][: len(then[side])] == then[side], name
