"""Import of the Soundwich authors' scene YAML.

The records below describe their format, so that a fault is reported under the name it has there.
"""

import difflib
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Literal

from pydantic import Field

from ..documents import Record, validate
from ..errors import StemweaveError, suggest
from .lines import as_label_unless_in
from .method import Sigmas
from .prompts import squeeze
from .values import (
    Folded,
    FrameRate,
    Frames,
    Gain,
    GuidanceScale,
    Name,
    Pixels,
    Seconds,
    Seed,
    Steps,
    Strength,
    Text,
    Unit,
)


class _Open(Record):
    """A block in which the authors allow keys of any name. Near misses are still refused."""

    @classmethod
    def ignores(cls, key: str, data: Mapping[str, Any]) -> bool:
        if data[key] is None and " " in key:  # the rest of unquoted text with a comma in it
            return False
        absent = [name for name in cls.model_fields if name not in data]
        return not difflib.get_close_matches(key.strip().lower(), absent, cutoff=0.85)


class _Sampling(Record):
    seed: Seed = 42
    width: Pixels = 768
    height: Pixels = 448
    frames: Frames = 241
    frame_rate: FrameRate = Fraction(24)
    steps: Steps = Sigmas().steps
    video_cfg: GuidanceScale | None = None
    audio_cfg: GuidanceScale | None = None
    video_rescale: Unit | None = None
    audio_rescale: Unit | None = None


class _Generation(_Sampling, _Open):
    pass


class _Carrier(_Sampling):
    positive: Text
    negative: str = ""
    quantile: float | None = None
    schedule: Annotated[Literal["standard", "distilled"], Folded] = "standard"
    transformer: Annotated[Literal["transformer", "stage2_transformer"], Folded] = "transformer"
    a2v_enabled: bool = True
    v2a_enabled: bool = True


class _Group(_Open):
    carrier: _Carrier


class _Texts(_Open):
    positive: str = ""
    negative: str = ""


class _Visual(_Texts):
    positive: Text
    allowed_entities: tuple[str, ...] = ()


class _Point(_Open):
    x: Unit
    y: Unit
    label: Annotated[Literal["positive", "negative"], Folded] = "positive"


class _Identity(_Open):
    """What an entity says of itself, and a stem may override."""

    id: Name
    negative_source_audio: str = ""
    sam_prompt: str = ""
    sam_points: tuple[_Point, ...] = ()
    sam_point_frame: int | None = None


class _Entity(_Identity):
    group: Name
    visual_entity: str = ""


class _Window(_Open):
    start: Seconds
    end: Seconds
    text: str = ""


class _Activation(Record):
    activation_strength: Strength | None = None
    activation_peak_strength: Strength | None = None
    activation_peak_fraction: Unit | None = None


class _Stem(_Identity, _Activation):
    entity: Name
    positive: Text
    negative: str = ""
    volume: Gain = 1.0
    windows: tuple[_Window, ...] = ()
    scene_context_enabled: bool = True


class _Sam(_Open):
    """Its other keys set up the authors' tracker and may name programs. They are never read."""

    frame_stride: Frames | None = None
    max_frames: int | None = None
    prompt_frame_index: int | None = None
    score_threshold: Unit | None = None


class _Stage1(_Activation):
    value_scale: Strength | None = None
    outside_suppression: Unit | None = None
    outside_silence_blend: Unit | None = None
    window_feather: Unit = 0.02
    auto_negative: bool | None = None
    scene_coupling: bool = True
    scene_gather_fraction: Unit | None = None
    scene_gather_strength: Unit | None = None
    real_to_scene_strength: Strength | None = None
    scene_aggregation: Annotated[Literal["raw_sum", "rms_sum"], Folded] = "raw_sum"


class _Stage2(Record):
    start_sigma: float | None = None
    audio_cfg: GuidanceScale | None = None
    suppression: bool | None = None
    scene_coupling: bool = True
    scene_to_real_strength: Strength | None = None
    real_to_scene_strength: Strength | None = None
    a2v_hard_route: bool | None = None
    v2a_hard_route: bool | None = None
    a2v_active_gain: Strength | None = None
    mask_threshold: Unit | None = None


class _Settings(Record):
    stage1: _Stage1 = _Stage1()
    stage2: _Stage2 = _Stage2()


class _Scene(_Open):
    id: Name
    duration_seconds: Seconds = 10
    generation: _Generation = _Generation()
    visual: _Visual
    audio_globals: _Texts = _Texts()
    entity_groups: dict[Name, _Group] = Field(default_factory=dict)
    sound_entities: tuple[_Entity, ...]
    stems: tuple[_Stem, ...]
    sam: _Sam = _Sam()
    method_settings: _Settings = _Settings()


_GUIDANCE = ("video_cfg", "audio_cfg", "video_rescale", "audio_rescale")


def is_authors_scene(data: Any) -> bool:
    marks = {"stems", "sound_entities", "visual"}
    return isinstance(data, Mapping) and "sources" not in data and bool(marks & data.keys())


def import_scene(data: Mapping[str, Any]) -> dict[str, Any]:
    """The authors' parsed YAML as the data of one of our scenes."""
    scene = validate(_Scene, data)
    generation, visual = scene.generation, scene.visual
    entities = {entity.id: entity for entity in scene.sound_entities}
    if len(entities) < len(scene.sound_entities):
        raise StemweaveError("sound_entities: two entities have the same id. Rename one.")
    return {
        "name": scene.id,
        "seed": generation.seed,
        "picture": {
            "prompt": visual.positive,
            "negative": visual.negative,
            "entities": visual.allowed_entities,
            "fps": generation.frame_rate,
            **generation.model_dump(include={"width", "height", "frames"}),
        },
        "sound": {"prompt": scene.audio_globals.positive, "negative": scene.audio_globals.negative},
        "sources": [_source(stem, entities, scene.entity_groups) for stem in scene.stems],
        "carriers": {
            name: _recipe(name, group.carrier, generation.steps)
            for name, group in scene.entity_groups.items()
        },
        "method": _method(scene),
    }


def _pick(record: Record, *same: str, **renamed: str) -> dict[str, Any]:
    """The fields that the file gives, under our names: `ours="theirs"`."""
    given = record.given()
    names = {name: name for name in same} | renamed
    return {ours: given[theirs] for ours, theirs in names.items() if theirs in given}


def _source(
    stem: _Stem, entities: Mapping[str, _Entity], groups: Mapping[str, _Group]
) -> dict[str, Any]:
    if stem.entity not in entities:
        raise StemweaveError(
            f"stem {stem.id!r}, entity: {stem.entity!r} is not in sound_entities. "
            + suggest(stem.entity, entities)
        )
    entity = entities[stem.entity]
    if stem.windows and entity.group not in groups:  # a stem without windows needs no carrier
        raise StemweaveError(
            f"sound entity {entity.id!r}, group: {entity.group!r} is not in entity_groups. "
            + suggest(entity.group, groups)
        )
    seen = entity.model_copy(update=_pick(stem, "sam_prompt", "sam_points", "sam_point_frame"))
    if seen.sam_points and seen.sam_point_frame is None:
        raise StemweaveError(f"stem {stem.id!r}, sam_points: add the sam_point_frame they are on")
    # Their model reads only the prompt, and a window's text may merely describe its sound.
    texts = [as_label_unless_in(stem.positive, window.text) for window in stem.windows]
    return {
        "name": stem.id,
        "prompt": stem.positive,
        "kind": entity.group if entity.group in groups else "",
        "windows": [(window.start, window.end) for window in stem.windows],
        "window_texts": texts if any(texts) else [],
        "description": squeeze(stem.negative_source_audio) or squeeze(entity.negative_source_audio),
        "exclude": stem.negative,
        "visible": squeeze(seen.sam_prompt) or squeeze(entity.visual_entity),
        "points": [
            {"x": p.x, "y": p.y, "frame": seen.sam_point_frame, "positive": p.label == "positive"}
            for p in seen.sam_points
        ],
        "gain": stem.volume,
        "in_scene": stem.scene_context_enabled,
        **_pick(stem, *_Activation.model_fields),
    }


def _recipe(name: str, carrier: _Carrier, steps: int) -> dict[str, Any]:
    if carrier.given().get("steps", steps) != steps:
        raise StemweaveError(
            f"entity_groups.{name}.carrier.steps: a carrier needs the scene's {steps} steps, "
            f"not {carrier.steps}. Remove this field."
        )
    same = ("negative", "seed", "quantile", "schedule", "width", "height", "frames", *_GUIDANCE)
    return {
        "model": "dev" if carrier.transformer == "transformer" else "distilled",
        **_pick(
            carrier,
            *same,
            prompt="positive",
            fps="frame_rate",
            a2v="a2v_enabled",
            v2a="v2a_enabled",
        ),
    }


def _method(scene: _Scene) -> dict[str, Any]:
    generation = scene.generation
    first, second = scene.method_settings.stage1, scene.method_settings.stage2
    shaping = ("value_scale", "outside_suppression", "outside_silence_blend")
    gather = {"aggregation": first.scene_aggregation} | _pick(
        first,
        fraction="scene_gather_fraction",
        strength="scene_gather_strength",
        scene_update="real_to_scene_strength",
    )
    if not first.scene_coupling:
        gather |= {"fraction": 0, "scene_update": 0}
    blocks = {
        "sigmas": _pick(generation, "steps") | _pick(second, "start_sigma"),
        "formation": _pick(generation, *_GUIDANCE),
        "integration": _pick(second, "audio_cfg") | _pick(generation, "audio_rescale"),
        "replay": {"feather": first.window_feather * scene.duration_seconds}
        | _pick(first, *_Activation.model_fields, *shaping),
        "gather": gather,
        "broadcast": _pick(
            second, strength="scene_to_real_strength", scene_update="real_to_scene_strength"
        ),
        "router": _pick(
            second,
            a2v="a2v_hard_route",
            v2a="v2a_hard_route",
            a2v_gain="a2v_active_gain",
            threshold="mask_threshold",
        ),
        "tracking": _pick(
            scene.sam,
            "frame_stride",
            "max_frames",
            "score_threshold",
            prompt_frame="prompt_frame_index",
        ),
    }
    method: dict[str, Any] = {name: block for name, block in blocks.items() if block}
    if not second.scene_coupling:
        method["scene_lane"] = "formation" if first.scene_coupling else "off"
    method |= _pick(first, auto_exclude="auto_negative")
    return method | _pick(second, integration_suppression="suppression")
