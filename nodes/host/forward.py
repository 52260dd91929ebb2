"""One forward of the host's transformer, with the lane block in place of every block's body."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

from ...core.errors import StemweaveError
from ...core.soundwich.block import LaneBlock, Texts
from ...core.soundwich.plan import Plan
from ...core.soundwich.rewrites import Place
from .streams import streams

Arguments = dict[str, Any]


class Forward:
    """The patches that run a plan's passes as batch rows. Nothing is put on the model itself."""

    def __init__(self, net: Any, plan: Plan, contexts: Mapping[str, Tensor]) -> None:
        """A context is (1, tokens, width): its video channels, then its audio channels."""
        video = {name: context[..., : net.inner_dim] for name, context in contexts.items()}
        audio = {name: context[..., net.inner_dim :] for name, context in contexts.items()}
        texts = Texts.of(plan.video_texts, video), Texts.of(plan.audio_texts, audio)
        self._blocks, self._body = net.transformer_blocks, LaneBlock(plan, *texts)
        self.reached = False

    def patched(self, options: Mapping[str, Any], step: int) -> dict[str, Any]:
        """Transformer options with our body beneath any block patches that they have."""
        replacements = options.get("patches_replace", {})
        patches = dict(replacements.get("dit", {}))
        for index in range(len(self._blocks)):
            key = ("double_block", index)
            patches[key] = partial(self._patch, Place(step, index), patches.get(key))
        return {**options, "patches_replace": {**replacements, "dit": patches}}

    def _patch(
        self, place: Place, theirs: Callable[..., Any] | None, given: Arguments, extra: Arguments
    ) -> Any:
        body = partial(self._run, place, (given["v_context"], given["a_context"]))
        return theirs(given, {**extra, "original_block": body}) if theirs else body(given)

    def _run(self, place: Place, texts: tuple[Tensor, Tensor], arguments: Arguments) -> Arguments:
        if arguments["v_context"] is not texts[0] or arguments["a_context"] is not texts[1]:
            raise StemweaveError(
                f"Another node's patch changes the text of block {place.block}, where the Stem "
                "Guider gives each lane its own. Remove that node."
            )
        self.reached = True
        body, options = self._body, arguments["transformer_options"]
        if not options.get("a2v_cross_attn", True):
            body = replace(body, plan=replace(body.plan, a2v=None))
        if not options.get("v2a_cross_attn", True):
            body = replace(body, plan=replace(body.plan, v2a=None))
        (v, a), videos = arguments["img"], len(body.plan.video_texts)
        video, audio = streams(self._blocks[place.block], arguments, videos, body.plan.lanes)
        body(place, video, audio, v[:videos], a)
        return {"img": arguments["img"]}
