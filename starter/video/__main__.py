"""Train the video starter from nothing. The same command resumes a run that stopped."""

import argparse
import os
import sys
from pathlib import Path

import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the model and the training states")
    parser.add_argument("--steps", type=int, default=7000, help="of the transformer")
    parser.add_argument("--chorus-steps", type=int, default=700, help="that finish it")
    parser.add_argument("--decoder-steps", type=int, default=2000)
    parser.add_argument("--tokens", type=int, default=2600, help="in a batch")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    sys.path.insert(0, os.environ["COMFYUI_DIR"])
    from comfy.cli_args import args

    args.cpu = not torch.accelerator.is_available()
    args.use_pytorch_cross_attention = True
    from .training import train

    print(train(**vars(options)))


if __name__ == "__main__":
    main()
