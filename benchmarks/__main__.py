import argparse
import importlib
import json
import os
import sys
import tempfile

import torch

from ..core.errors import StemweaveError

NAMES = ("arithmetic", "batch", "blocks", "features", "sonicweave", "soundwich", "starter")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    name = next((word for word in sys.argv[1:] if word in NAMES), None) or parser.parse_args().name

    sys.path.insert(0, os.environ["COMFYUI_DIR"])
    from comfy.cli_args import args

    args.cpu = name != "blocks" or not torch.cuda.is_available()
    with tempfile.TemporaryDirectory() as args.base_directory, torch.inference_mode():
        benchmark = importlib.import_module(f".{name}", __package__)
        if hasattr(benchmark, "add_arguments"):
            benchmark.add_arguments(parser)
        options = vars(parser.parse_args())
        del options["name"]
        indent = None if options.pop("json") else 2
        try:
            print(json.dumps(benchmark.measure(**options), indent=indent))
        except StemweaveError as error:
            parser.exit(2, f"{error}\n")


main()
