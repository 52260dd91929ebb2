"""Recording, caching, saving and loading carriers."""

import json
import shutil

import comfy.sd
import folder_paths
import pytest
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from stemweave.core.errors import StemweaveError
from stemweave.core.scene.recipes import PRESETS, derived_recipe
from stemweave.core.soundwich.carrier_files import (
    load_authors_carrier,
    load_carriers,
    save_carriers,
)
from stemweave.core.soundwich.carriers import Carrier, Carriers
from stemweave.core.soundwich.stages import INTEGRATION
from stemweave.nodes.carriers import CarrierCapture, LoadCarriers, SaveCarriers
from stemweave.nodes.host import folders
from stemweave.nodes.host.weights import identify
from stemweave.nodes.mechanisms import CarrierReplay, SceneGather
from stemweave.tests.graph import (
    SIGMAS,
    capture,
    clear_carrier_cache,
    empty_latent,
    encode,
    guider_of,
    load_model,
    sample,
    sigmas_of,
    small_scene,
    with_lora,
)
from stemweave.tests.host import ROOT
from stemweave.tests.rehearsal import stand_ins
from stemweave.tests.rehearsal.packs.stand_in_nodes import TextEncoder
from stemweave.tests.rehearsal.stage import rehearsal_graph, shrunk, stand_in_server
from stemweave.tests.rehearsal.stand_ins import DEV, DISTILLED

AUTHORS = ROOT / "tests/vectors/carrier_file"


def recorded(model, scene, sigmas=SIGMAS, **inputs):
    """How many carriers the node had to record."""
    (line,) = (t for t in capture(model, scene, sigmas, **inputs).ui["text"] if "recorded:" in t)
    return int(line.split()[2].rstrip("."))


def same(first, second):
    pairs = [(carrier, second.by_name[name]) for name, carrier in first.by_name.items()]
    return len(pairs) == len(second.by_name) and all(
        torch.equal(a.unit, b.unit) and torch.equal(a.rms, b.rms) and a.weights == b.weights
        for a, b in pairs
    )


def test_presets_are_distinct_and_cover_speech():
    assert {"male_speech", "female_speech"} <= PRESETS.keys()
    assert len({recipe.prompt for recipe in PRESETS.values()}) == len(PRESETS) >= 12


def test_a_derived_recipe_follows_the_sound_but_not_its_words():
    assert derived_recipe('a man says "yes"') == derived_recipe("a man  says “no”.")
    assert derived_recipe('a man says "yes"') != derived_recipe('a woman says "yes"')


def test_only_timed_sources_need_carriers(model, scene):
    assert capture(model, scene, SIGMAS)[0].by_name.keys() == {"dog", "bell", None}
    assert capture(model, scene, SIGMAS, INTEGRATION)[0].by_name.keys() == {None}
    assert recorded(model, small_scene(sources=[{"name": "a", "prompt": "a"}])) == 0


def test_the_cache_gives_back_what_was_recorded(model, scene):
    assert same(capture(model, scene, SIGMAS)[0], capture(model, scene, SIGMAS)[0])


def test_a_new_seed_length_window_or_picture_records_nothing(models, scene):
    assert recorded(load_model(DEV), scene) == 3
    data = scene.model_dump(mode="json")
    data["seed"] = 9
    data["picture"] |= {"prompt": "a street", "frames": 49, "width": 256, "fps": 30}
    data["sources"][0] |= {"windows": [[1, 1.5]], "name": "hound"}
    assert recorded(load_model(DEV), small_scene(**data)) == 0


def test_other_weights_loras_steps_or_recipes_record_again(models, scene):
    model = load_model(DEV)
    assert recorded(model, scene) == 3
    assert recorded(load_model(DISTILLED), scene) == 3
    assert recorded(with_lora(model), scene) == 3
    assert recorded(with_lora(load_model(DEV)), scene) == 0
    assert recorded(model, scene, torch.tensor([1.0, 0.5, 0.0])) == 3
    assert recorded(model, small_scene(carriers={"dog": {"prompt": "a wolf"}})) == 1


def test_another_text_encoder_records_again(model, scene):
    class WithLora(TextEncoder):
        def encode_from_tokens_scheduled(self, text):
            return super().encode_from_tokens_scheduled(text.upper())

    assert [recorded(model, scene), recorded(model, scene)] == [3, 0]
    output = CarrierCapture.execute(model, SIGMAS, encode(scene, WithLora())[0], "Stem Formation")
    assert "Carriers recorded: 3." in output.ui["text"][0]


def test_a_full_disk_costs_the_cache_and_not_the_job(model, scene, monkeypatch, tmp_path):
    def full(*_):
        raise SafetensorError("No space left on device")

    monkeypatch.setattr("safetensors.torch.save_file", full)
    output = capture(model, scene, SIGMAS)
    assert "cache cannot be written" in output.ui["text"][1]
    with pytest.raises(StemweaveError, match=r"cannot be saved in .*: No space left"):
        save_carriers(output[0], tmp_path / "a.safetensors")


def test_weights_are_known_by_content_and_loras(model, float_file, tmp_path):
    renamed = shutil.copy(float_file, tmp_path / "renamed.safetensors")
    assert identify(
        comfy.sd.load_diffusion_model(str(renamed), {"dtype": torch.float32})
    ) == identify(model)
    others = [model, with_lora(model), with_lora(model, strength=0.5), with_lora(model, seed=1)]
    assert len({identify(other) for other in others}) == len(others)


def test_a_file_replaced_after_loading_does_not_lend_its_identity(models, tmp_path):
    path = shutil.copy(models / "diffusion_models" / DEV, tmp_path / "same_name.safetensors")
    loaded = comfy.sd.load_diffusion_model(str(path))
    before = identify(loaded)
    shutil.copy(models / "diffusion_models" / DISTILLED, path)
    assert identify(loaded) == before != identify(comfy.sd.load_diffusion_model(str(path)))


def test_another_packs_patch_never_spoils_the_plain_models_carriers(model, scene):
    def patched(patch):
        clone = model.clone()
        clone.set_model_patch_replace(patch, "dit", "double_block", 1)
        return clone

    with pytest.raises(StemweaveError, match="skips steps or blocks"):
        capture(patched(lambda arguments, _: {"img": arguments["img"]}), scene, SIGMAS)
    assert (
        recorded(patched(lambda arguments, extra: extra["original_block"](arguments)), scene) == 3
    )
    assert recorded(model, scene) == 3
    assert recorded(SceneGather.execute(model, scene)[0], scene) == 0


def test_weights_without_a_file_are_never_served_from_the_cache(model, scene):
    model.cached_patcher_init = None
    assert [recorded(model, scene), recorded(model, scene)] == [3, 3]
    assert "cannot be identified" in capture(model, scene, SIGMAS).ui["text"][-1]


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-4] + bytes(4)]
)
def test_a_damaged_cache_entry_is_recorded_again(model, scene, damage):
    first = capture(model, scene, SIGMAS)[0]
    entry = min(folders.carrier_caches()[0].iterdir())
    entry.write_bytes(damage(entry.read_bytes()))
    assert recorded(model, scene) == 1
    assert same(capture(model, scene, SIGMAS)[0], first)
    assert len(list(folders.carrier_caches()[0].iterdir())) == 3


def test_a_recipe_can_switch_attention_off_or_ask_for_the_distilled_model(model, models):
    def dog(sigmas=SIGMAS, inputs=(), **recipe):
        scene = small_scene(carriers={"dog": {"prompt": "a dog", **recipe}})
        return capture(model, scene, sigmas, **dict(inputs))[0].activation["dog"].unit

    variants = [dog(), dog(a2v=False), dog(v2a=False)]
    variants.append(dog(model="distilled", inputs={"distilled_model": load_model(DISTILLED)}))
    assert len({unit.numpy().tobytes() for unit in variants}) == 4
    with pytest.raises(StemweaveError, match=r"carriers\.dog\.model.*distilled_model"):
        dog(model="distilled")
    with pytest.raises(StemweaveError, match=r"carriers\.dog\.schedule"):
        dog(schedule="distilled")


def test_saved_carriers_load_and_spare_the_recording(model, scene):
    carriers = capture(model, scene, SIGMAS)[0]
    for _ in range(2):
        SaveCarriers.execute(carriers, "../yard")
    assert {"yard.safetensors", "yard_2.safetensors"} <= set(folders.carrier_files())
    loaded = LoadCarriers.execute("yard.safetensors")
    assert loaded.ui is None
    assert same(loaded[0], carriers)
    clear_carrier_cache()
    assert recorded(model, scene, carriers=Carriers(loaded[0].activation)) == 1


def test_a_carrier_from_other_weights_is_refused_by_file(models, scene):
    SaveCarriers.execute(capture(load_model(DEV), scene, SIGMAS)[0], "of_dev")
    carriers = LoadCarriers.execute("of_dev.safetensors")[0]
    with pytest.raises(
        StemweaveError, match=f"of_dev.safetensors.*{DEV}.*{DISTILLED}.*Carrier Capture"
    ):
        CarrierReplay.execute(load_model(DISTILLED), scene, carriers)
    with pytest.raises(StemweaveError, match="other weights"):
        CarrierReplay.execute(with_lora(load_model(DEV)), scene, carriers)


def test_a_carrier_of_other_steps_or_a_missing_one_is_refused_by_source(model, scene):
    def render(carriers):
        guider = guider_of(CarrierReplay.execute(model, scene, carriers)[0], scene)
        sample(guider, empty_latent(scene), sigmas_of(scene, steps=3))

    with pytest.raises(
        StemweaveError, match="source 'dog' was recorded with 2 steps, but the sampler has 3"
    ):
        render(capture(model, scene, SIGMAS)[0])
    with pytest.raises(StemweaveError, match="source 'dog', kind: Carrier Replay has no carrier"):
        render(Carriers())


def test_the_authors_folder_loads_with_a_warning_and_its_shape_is_checked(model, scene):
    place = folder_paths.get_folder_paths(folders.CARRIERS)[0]
    shutil.copytree(
        AUTHORS, f"{place}/quiet-0123456789ab", ignore=shutil.ignore_patterns("expected*")
    )
    (file,) = (name for name in folders.carrier_files() if name.startswith("quiet-"))
    loaded = LoadCarriers.execute(file)
    assert "cannot be checked" in loaded.ui["text"][0]
    with pytest.raises(
        StemweaveError, match=r"quiet-0123456789ab has 3 blocks of width 64, but the model has 2"
    ):
        CarrierReplay.execute(model, scene, loaded[0])


def test_an_authors_activation_carrier_serves_its_group_or_a_chosen_kind(tmp_path):
    folder = shutil.copytree(AUTHORS, tmp_path / "theirs")
    index = json.loads((folder / "carrier.json").read_text())
    (folder / "carrier.json").write_text(
        json.dumps(index | {"role": "activation", "group": "Old Dog"})
    )
    loaded = load_authors_carrier(folder)
    assert loaded.by_name.keys() == {"old_dog"}
    assert loaded.as_kind("Dog").by_name.keys() == {"dog"}

    del index["records"]["step_0003_block_01"]
    (folder / "carrier.json").write_text(json.dumps(index))
    with pytest.raises(StemweaveError, match="theirs: some steps or blocks have no record"):
        load_authors_carrier(folder)


def test_foreign_truncated_and_newer_files_are_refused_by_name(float_file, tmp_path):
    with pytest.raises(StemweaveError, match=r"float\.safetensors: this is not a carrier file"):
        load_carriers(float_file)
    path = tmp_path / "mine.safetensors"
    save_carriers(Carriers(quiet=Carrier(torch.ones(2, 2, 4).half(), torch.ones(2, 2))), path)
    with safe_open(path, "pt") as file:
        save_file(load_file(path), tmp_path / "new.safetensors", file.metadata() | {"version": "2"})
    with pytest.raises(StemweaveError, match=r"new\.safetensors: .*version 2.*Update Stemweave"):
        load_carriers(tmp_path / "new.safetensors")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(StemweaveError, match=r"mine\.safetensors: cannot be read"):
        load_carriers(path)


def test_two_servers_share_one_cache(tmp_path):
    scene, places = shrunk(small_scene()), {folders.CARRIER_CACHE: [tmp_path / "cache"]}
    for base in (tmp_path / "a", tmp_path / "b"):
        stand_ins.write_all(base / "models")

    def said(history):
        return " ".join(
            line for output in history["outputs"].values() for line in output.get("text", [])
        )

    with (
        stand_in_server(tmp_path / "a", tmp_path / "a/out", places=places) as a,
        stand_in_server(tmp_path / "b", tmp_path / "b/out", places=places) as b,
    ):
        jobs = [(server, server.submit(rehearsal_graph(scene))) for server in (a, b)]  # at once
        assert all("cannot be written" not in said(server.wait(job)) for server, job in jobs)
        data = scene.resolved()
        data["sources"][0]["kind"] = "cat"
        graph = rehearsal_graph(small_scene(**data))
        assert "recorded: 1. Found in the cache: 2" in said(a.wait(a.submit(graph)))
        assert "recorded: 0. Found in the cache: 3" in said(b.wait(b.submit(graph)))
    assert len([load_carriers(file) for file in (tmp_path / "cache").iterdir()]) == 5
