"""Arguments of the `stemweave` command. Only a command that needs torch imports it."""

import argparse
import importlib.util
import io
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.documents import faults_in
from ..core.errors import StemweaveError, printable
from ..core.scene.lines import check_lines
from ..core.scene.picture_files import with_picture_file
from ..core.scene.reading import read_scene
from ..core.scene.scene import Scene
from ..core.sonicweave.prose import to_caption, transcript
from ..core.soundwich.texts import scene_texts
from ..starter import NAME
from ..starter.limits import check_for
from .status import BAD_INPUT, INTERRUPTED
from .uploads import beside
from .workflows import BY_MODEL, LTX

Command = Callable[[argparse.Namespace], int]


def check(options: argparse.Namespace) -> int:
    """Validate scenes without models, and print each as one line of JSON."""
    status = 0
    for path in options.scenes:
        try:
            print(json.dumps(_checked(path, options.model).resolved()))
        except StemweaveError as error:
            print(printable(str(error)), file=sys.stderr)
            status = BAD_INPUT
    return status


def _checked(path: Path, model: str | None) -> Scene:
    scene = read_scene(path)
    with faults_in(path):
        if scene.picture.file:
            scene = with_picture_file(scene, beside(path.parent, scene.picture.file))
        check_lines(scene)
        if model and model != NAME:
            scene_texts(scene)
        check_for(model or "", scene)
    return scene


def render(options: argparse.Namespace) -> int:
    """Render scenes through ComfyUI, each into a folder. The same command resumes a batch."""
    from .render import render

    return render(options)


def caption(options: argparse.Namespace) -> int:
    """Turn English or Mandarin prose into a structured caption."""
    made = str((transcript if options.transcript else to_caption)(options.text))
    if not made:
        raise StemweaveError("The text is empty. Describe a sound, with any words in quotes.")
    print(made)
    return 0


def train(options: argparse.Namespace) -> int:
    """Train or fine-tune a SonicWeave model. The same command resumes a run that stopped."""
    if not importlib.util.find_spec("torch"):
        raise StemweaveError("Training needs torch and Accelerate: pip install accelerate")
    from .train import train

    return train(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="stemweave", description="Sound in layers for ComfyUI.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(run: Command) -> Callable[..., object]:
        subparser = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        return subparser.add_argument

    add = command(check)
    add("scenes", nargs="+", type=Path, metavar="SCENE")
    add("--model", choices=BY_MODEL, help="also what that model cannot do with the scene")

    add = command(render)
    add(
        "scenes",
        nargs="*",
        type=Path,
        metavar="SCENE",
        help="files or folders; default: the workflow's own",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="gets a folder for each scene")
    add("--model", choices=BY_MODEL, default=LTX, help="picks the shipped workflow")
    add("--workflow", type=Path, metavar="FILE", help="your own, from Export (API), in its place")
    add(
        "--server", action="append", default=[], metavar="URL", help="a running ComfyUI; repeatable"
    )
    add("--comfyui", type=Path, metavar="DIR", help="a ComfyUI to start; default: COMFYUI_DIR")
    add("--python", default=sys.executable, metavar="EXE", help="that ComfyUI's Python")
    add("--group", type=int, default=8, metavar="N", help="scenes that go through a phase together")
    add("--lufs", type=float, help="bring each mix to this loudness, such as -23")
    add("--timecode", metavar="HH:MM:SS:FF", help="where each render starts")
    add("--prores", action="store_true", help="also a ProRes MOV with a track for each stem")
    add("--submixes", action="store_true", help="also dialogue, music and effects submixes")
    add(
        "--allow-outside-files",
        action="store_true",
        help="send the server files that lie outside their scene's folder",
    )

    add = command(caption)
    add("text", metavar="TEXT", help="a description, with any spoken or sung words in quotes")
    add("--transcript", action="store_true", help="all of the text is spoken words")

    add = command(train)
    add("data", type=Path, metavar="DATA", help="a folder of captioned audio, or a JSONL manifest")
    add("--out", type=Path, required=True, metavar="DIR", help="the run's folder")
    add(
        "--preset",
        choices=["starter", "fine-tune", "paper"],
        help="the settings to start from; starter, or with --from, fine-tune",
    )
    add("--config", type=Path, metavar="FILE", help="JSON or YAML that changes the preset")
    add("--steps", type=int, help="the length of the whole run")
    add("--from", dest="parent", type=Path, metavar="FILE", help="a checkpoint, or `starter`")
    return parser


def main(arguments: Sequence[str] | None = None, run: Command | None = None) -> int:
    """`run` takes the place of the command's own function."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected, it is a file that others will read
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        return (run or options.run)(options)
    except StemweaveError as error:
        print(printable(str(error)), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
