"""Arguments of the `stemweave` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import StemweaveError
from ..core.scene.reading import read_scene

BAD_INPUT = 2


def check(paths: Sequence[Path]) -> int:
    status = 0
    for path in paths:
        try:
            print(json.dumps(read_scene(path).resolved()))
        except StemweaveError as error:
            print(error, file=sys.stderr)
            status = BAD_INPUT
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="stemweave", description="Sound in layers for ComfyUI.")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "Validate scenes without models, and print each as one line of JSON."
    checker = commands.add_parser("check", help=about, description=about)
    checker.add_argument("scenes", nargs="+", type=Path, metavar="SCENE")
    return check(parser.parse_args(arguments).scenes)
