import { element } from "./dom.js";
import { register } from "./host/extension.js";
import { MaskCorrector } from "./masks.js";
import { StemPlayer } from "./player/player.js";
import { TimelineEditor } from "./timeline/editor.js";

const href = new URL("./stemweave.css", import.meta.url).href;
document.head.append(element("link", { rel: "stylesheet", href }));

register({
  StemweaveScene: { Panel: TimelineEditor, input: "text", height: 440 },
  StemweaveStemMixer: { Panel: StemPlayer, input: "overrides", height: 220 },
  StemweaveTrackEntities: {
    Panel: MaskCorrector,
    input: "overrides",
    spare: "mask_names",
    height: 280,
  },
}, ["StemweaveSaveStems", "StemweaveSaveSound"]);
