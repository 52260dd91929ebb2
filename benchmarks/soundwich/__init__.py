"""The Soundwich paper's measures, on renders that a real ComfyUI delivers.

The video starter renders scenes that it never met. With `--model ltx-2.5 --server URL`, the real
weights render the scenes in scenes.yaml, for the timing measures alone.
"""

import argparse
import asyncio
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ...cli import server
from ...cli.client import Client
from ...core.errors import StemweaveError
from .running import Bench, describe
from .suites import SUITES
from .summary import summarise

_MOST_SERVERS = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", choices=SUITES, default="video-starter")
    add("--server", action="append", default=[], metavar="URL", help="a ComfyUI; repeatable")
    add("--scenes", type=int, metavar="N", help="default: 100, or for LTX-2.5, 12")
    add("--rows", nargs="+", metavar="ROW", help="default: all")
    add("--out", type=Path, metavar="DIR", help="keeps the renders, and lets a run be resumed")


def measure(
    model: str, server: list[str], scenes: int | None, rows: list[str] | None, out: Path | None
) -> dict[str, Any]:
    suite = SUITES[model]()
    if unknown := set(rows or ()) - set(suite.rows):
        raise StemweaveError(f"--rows: no {min(unknown)}. Choose from {', '.join(suite.rows)}.")
    if suite.needs_server and not server:
        raise StemweaveError(f"--model {model} needs --server, a ComfyUI that has its files.")
    chosen = [row for row in suite.rows if not rows or row in rows]
    with tempfile.TemporaryDirectory() as scratch, _clients(server, Path(scratch)) as clients:
        bench = Bench(suite, chosen, (out or Path(scratch)) / model)
        host = asyncio.run(describe(clients[0]))
        results = asyncio.run(bench.run(clients, scenes or suite.scenes))
    return {"model": model, **host, "rows": {row: summarise(results[row]) for row in chosen}}


@contextmanager
def _clients(urls: list[str], scratch: Path) -> Iterator[list[Client]]:
    """Without any address, a server on each core: a model this small gains little from threads."""
    with ExitStack() as servers:
        if not urls:
            print("Starting ComfyUI.", file=sys.stderr)
            os.environ["OMP_NUM_THREADS"] = "1"
            urls, places = [], {"stemweave_carrier_cache": [scratch / "carriers"]}
            for number in range(min(os.cpu_count() or 1, _MOST_SERVERS)):
                base = scratch / f"server{number}"
                command = server.command(Path(os.environ["COMFYUI_DIR"]), base, places)
                command += server.ON_CPU
                urls.append(servers.enter_context(server.started(command, base / "log"))[0])
        yield [Client(url) for url in urls]
