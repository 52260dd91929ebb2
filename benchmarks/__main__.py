import argparse
import importlib
import json
import os
import sys
import tempfile

import torch

NAMES = ("arithmetic", "batch", "blocks", "features", "sonicweave", "starter")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py bench")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    arguments = parser.parse_args()

    sys.path.insert(0, os.environ["COMFYUI_DIR"])
    from comfy.cli_args import args

    args.cpu = arguments.name != "blocks" or not torch.cuda.is_available()
    with tempfile.TemporaryDirectory() as args.base_directory, torch.inference_mode():
        figures = importlib.import_module(f".{arguments.name}", __package__).measure()
    print(json.dumps(figures, indent=None if arguments.json else 2))


main()
