"""One forward of the host's transformer, with the lane block in place of every block's body."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import Tensor, nn

from ...core.errors import StemweaveError
from ...core.soundwich.block import LaneBlock, batch_texts
from ...core.soundwich.plan import Plan
from .streams import streams

Arguments = dict[str, Any]


def lane_block(plan: Plan, contexts: Mapping[str, Tensor], video_width: int) -> LaneBlock:
    """A context is (1, tokens, width): its video channels, then its audio channels."""
    video = {name: context[..., :video_width] for name, context in contexts.items()}
    audio = {name: context[..., video_width:] for name, context in contexts.items()}
    return LaneBlock(
        plan, batch_texts(plan.video_texts, video), batch_texts(plan.audio_texts, audio)
    )


@dataclass
class Forward:
    """The patches of one step. Nothing is put on the model itself."""

    blocks: nn.ModuleList
    body: LaneBlock
    step: int
    reached: bool = False

    def patched(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Transformer options with our body beneath any block patches that they have."""
        replacements = options.get("patches_replace", {})
        patches = dict(replacements.get("dit", {}))
        for index in range(len(self.blocks)):
            key = ("double_block", index)
            patches[key] = partial(self._patch, index, patches.get(key))
        return {**options, "patches_replace": {**replacements, "dit": patches}}

    def _patch(
        self, index: int, theirs: Callable[..., Any] | None, arguments: Arguments, extra: Arguments
    ) -> Any:
        body = partial(self._body, index, (arguments["v_context"], arguments["a_context"]))
        return theirs(arguments, {**extra, "original_block": body}) if theirs else body(arguments)

    def _body(self, index: int, texts: tuple[Tensor, Tensor], arguments: Arguments) -> Arguments:
        if arguments["v_context"] is not texts[0] or arguments["a_context"] is not texts[1]:
            raise StemweaveError(
                f"Another node's patch changes the text of block {index}, where the Stem Guider "
                "gives each lane its own. Remove that node."
            )
        self.reached = True
        body, options = self.body, arguments["transformer_options"]
        if not options.get("a2v_cross_attn", True):
            body = replace(body, plan=replace(body.plan, a2v=None))
        if not options.get("v2a_cross_attn", True):
            body = replace(body, plan=replace(body.plan, v2a=None))
        video, audio = streams(self.blocks[index], arguments, body.plan.lanes)
        body(self.step, index, video, audio, *arguments["img"])
        return {"img": arguments["img"]}
