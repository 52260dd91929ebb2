"""`run.py demo`: renders with the starter models, which need no download."""

import argparse
import sys

from ..starter import NAME, VIDEO_NAME
from .main import main
from .render import render


def demo(options: argparse.Namespace) -> int:
    """With no scene and no choice of model, each starter renders its template's own scene."""
    if options.scenes or options.workflow or options.model != NAME:
        return render(options)
    video = argparse.Namespace(**vars(options) | {"model": VIDEO_NAME})
    return render(video) or render(options)


if __name__ == "__main__":
    sys.exit(main(["render", f"--model={NAME}", "--out=demo", *sys.argv[1:]], demo))
